"""Scores from held-out predictions, their uncertainty, and tests across tables."""
