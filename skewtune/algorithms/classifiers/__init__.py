"""Classifiers that follow scikit-learn's conventions."""
