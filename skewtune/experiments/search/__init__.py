"""Tuning one resampling method on one table: ``skewtune search``."""

from skewtune.experiments.search.run import SearchResult, run_search

__all__ = ["SearchResult", "run_search"]
