"""The mathematics: optimisers, samplers, feature selection, classifiers and metrics."""
