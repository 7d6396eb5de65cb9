"""Estimators that tune themselves."""
