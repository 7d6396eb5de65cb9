"""Outer-fold evaluation of pipelines, and the analyses that reports show."""
