"""Samplers that follow imbalanced-learn's interface."""
