"""A calibrated ensemble that needs no preparation of the table and no tuning."""

from skewtune.pipelines.auto.classifier import AutoClassifier

__all__ = ["AutoClassifier"]
