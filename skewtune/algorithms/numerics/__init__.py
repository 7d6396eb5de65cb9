"""Eigenvectors, embeddings, k-means, rounding and thread limits."""
