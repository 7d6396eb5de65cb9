"""Running outer folds as jobs, and storing each finished one for ``--resume``."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from skewtune.experiments.evaluation.study import Study, get_cached_training_data
from skewtune.search.execution.config import ExecutionConfig
from skewtune.search.execution.jobs import run_jobs
from skewtune.search.execution.progress import Progress
from skewtune.storage.run_directory import RunDirectory

type JobConfig = dict[str, Any]


def run_stored_jobs(
    job: Callable[[Any, JobConfig], tuple[dict[str, Any], pd.DataFrame]],
    configs: Mapping[str, JobConfig | list[JobConfig]],
    *,
    shared: Any,
    execution_config: ExecutionConfig,
    run_directory: RunDirectory | None,
    label: str,
    unit: str = "folds",
    verbose: bool | None = None,
) -> dict[str, pd.DataFrame]:
    """Return each name's frame, running only those that ``run_directory`` does not hold.

    A name with a list of configs runs as that many jobs, whose frames are stored as one.
    """
    paths = {name: run_directory.path / _get_file_name(name) for name in configs if run_directory}
    frames = {name: pd.read_parquet(path) for name, path in paths.items() if path.exists()}
    job_configs: dict[str, JobConfig] = {}
    owners: dict[str, str] = {}
    pending: dict[str, dict[str, pd.DataFrame | None]] = defaultdict(dict)
    for name, config in configs.items():
        parts = [] if name in frames else config if isinstance(config, list) else [config]
        for number, part in enumerate(parts, 1):
            job_name = f"{name} part {number}" if len(parts) > 1 else name
            job_configs[job_name], owners[job_name], pending[name][job_name] = part, name, None

    def store_result(job_name: str, frame: pd.DataFrame) -> None:
        name = owners[job_name]
        pending[name][job_name] = frame
        if all(part is not None for part in pending[name].values()):
            whole = pd.concat(pending.pop(name).values(), ignore_index=True)
            if run_directory:
                run_directory.write_parquet(_get_file_name(name), whole)
            frames[name] = whole
            progress.show(len(frames))

    if job_configs:
        progress = Progress(len(configs), label=label, unit=unit, done=len(frames), verbose=verbose)
        try:
            with progress:
                run_jobs(
                    job,
                    job_configs,
                    shared=shared,
                    on_done=store_result,
                    execution_config=execution_config,
                    directory=run_directory.path if run_directory else None,
                )
        except KeyboardInterrupt:
            hint = run_directory and f"To continue, repeat with --resume --out {run_directory.path}"
            message = f"{len(frames)} of {len(configs)} {unit} done. {hint or ''}"
            raise KeyboardInterrupt(message) from None
        finally:
            get_cached_training_data.cache_clear()
    return {name: frames[name] for name in configs}


def run_studies(
    studies: Sequence[Study],
    execution_config: ExecutionConfig,
    run_directory: RunDirectory | None,
    verbose: bool | None = None,
) -> list[pd.DataFrame]:
    """Return each study's rows of ``Study.run_fold``, in the order of its folds."""
    configs: dict[str, list[JobConfig]] = {}
    study_indices = []
    for index, study in enumerate(studies):
        parts = _partition_specs(study, per_spec=execution_config.address is not None)
        prefix = f"{study.name} {study.table.fingerprint[:12]}"
        for repeat, splits in enumerate(study.splits):
            for fold in range(len(splits)):
                name = f"{prefix} repeat {repeat + 1} fold {fold + 1}"
                config = {"study": index, "repeat": repeat, "fold": fold}
                configs[name] = [config | {"specs": part} for part in parts]
                study_indices.append(index)
    frames = run_stored_jobs(
        _run_fold,
        configs,
        shared=studies,
        execution_config=execution_config,
        run_directory=run_directory,
        label="Comparing",
        verbose=verbose,
    )
    by_study = defaultdict(list)
    for index, frame in zip(study_indices, frames.values(), strict=True):
        by_study[index].append(frame)
    return [pd.concat(folds, ignore_index=True) for folds in by_study.values()]


def _partition_specs(study: Study, per_spec: bool) -> list[list[int]]:
    """Group the indices of a fold's specs into jobs, with the slow ones first.

    Specs of one job share preprocessing and embeddings. ``per_spec`` gives that up for smaller
    jobs, to keep a cluster's workers busy.
    """
    parts: dict[object, list[int]] = defaultdict(list)
    for index, spec in enumerate(study.specs):
        method = spec.method
        if per_spec and not method.selects_rows:
            parts[index].append(index)
        else:
            is_slow = method.runs_search or not method.takes_classifier
            parts[method.name if is_slow else None].append(index)
    return sorted(parts.values(), key=lambda part: not study.specs[part[0]].method.runs_search)


def _run_fold(studies: Sequence[Study], config: JobConfig) -> tuple[dict[str, Any], pd.DataFrame]:
    fits = studies[config["study"]].run_fold(config["repeat"], config["fold"], config["specs"])
    failure_count = int((fits["error"] != "").sum())
    return {"cpu_seconds": float(fits["cpu_seconds"].sum()), "failures": failure_count}, fits


def _get_file_name(name: str) -> str:
    # A table's name may hold any character, so it stays out of the path.
    return f"folds/{hashlib.sha256(name.encode()).hexdigest()[:20]}.parquet"
