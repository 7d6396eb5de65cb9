"""Migration: Tune's files of a version 1 comparison refer to this function by its path."""

from skewtune.search.execution.tune_jobs import format_job_name as _file_name

__all__ = ["_file_name"]
