"""Assay transforms, encoding, imputation, scaling and feature selection."""
