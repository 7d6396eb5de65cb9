"""Migration: Tune's files of a version 1 search refer to this function by its path."""

from skewtune.search.execution.trial import format_trial_name as _trial_name

__all__ = ["_trial_name"]
