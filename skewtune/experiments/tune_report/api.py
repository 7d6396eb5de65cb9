"""``skewtune report``: the page of a Tune experiment or a run directory."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from skewtune.errors import InputError
from skewtune.experiments.report_file import render_run_directory
from skewtune.experiments.tune_report.content import describe_experiment
from skewtune.experiments.tune_report.runs import read_folds, read_search
from skewtune.reports.search import render_search
from skewtune.reports.tuning import render_tuning
from skewtune.search.analysis.experiment import Names
from skewtune.search.analysis.sources import load_experiment
from skewtune.storage import claims
from skewtune.storage.stored_run import StoredRun, find_run

_PAGE_FILE = "report.html"
_TEXT = {"id": str, "class": str}


def write_report(
    results: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    metric: Names = None,
    mode: Names = None,
    overwrite: bool = False,
) -> Path:
    """Write one offline page about a Tune experiment or a skewtune run, and return its path.

    Parameters
    ----------
    results : ResultGrid, DataFrame or path
        A Tune experiment, its ``get_dataframe()``, its directory, or a skewtune run directory.
        The experiment may be finished, interrupted or running.
    path : path, optional
        An ``.html`` file, or a directory for ``report.html``; by default a new ``skewtune-report``.
    metric, mode : str or list of str, optional
        By default those that the experiment records. Several metrics give a Pareto front.
    overwrite : bool, default False
        Whether an existing page may be replaced.
    """
    with ExitStack() as stack:
        if path is None:
            path = stack.enter_context(claims.claim_default_directory("report"))
        path = Path(path).expanduser()
        if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
            path /= _PAGE_FILE
        if os.path.lexists(path) and not overwrite:
            raise InputError(
                f"{path} already exists. Choose another --out, or add --overwrite "
                "(in Python, overwrite=True)."
            )
        _write_page(path, render_results(results, metric, mode))
    return path


def render_results(results: Any, metric: Names = None, mode: Names = None) -> str:
    """Return the page that `write_report` writes."""
    run = _find_run(Path(results).expanduser()) if isinstance(results, str | os.PathLike) else None
    if run and (metric or mode):
        raise InputError(
            f"{results} is a skewtune {run.command} run, to which --metric and --mode do not apply."
        )
    if run is None:
        experiment = load_experiment(results)
    elif run.command == "search" and (run.result is None or run.result.get("best_params")):
        experiment = read_search(run)
    elif run.command == "search" and run.format_version > 1:
        return _render_row_search(run)
    elif run.finished:
        return render_run_directory(run.path)
    else:
        return render_tuning(describe_experiment(read_folds(run), []))
    # Before the first result there is no metric to ask for, but there may be failures to show.
    objectives = experiment.resolve_objectives(metric, mode) if experiment.list_metrics() else []
    return render_tuning(describe_experiment(experiment, objectives))


def _find_run(directory: Path) -> StoredRun | None:
    # Users keep their own summary.json or settings.json in Tune's experiment directories.
    is_tune = (directory / "tuner.pkl").exists() or any(directory.glob("experiment_state-*.json"))
    return None if is_tune else find_run(directory)


def _render_row_search(run: StoredRun) -> str:
    """Return the page of a finished search that selected rows, and so has no parameters."""
    frames = (
        run.read_frame("evaluations.parquet"),
        run.read_frame("row_frequencies.csv", dtype=_TEXT),
    )
    settings = run.settings | {"table": ", ".join(run.data)}
    return render_search(settings, run.result or {}, *frames, run.versions)


def _write_page(path: Path, page: str) -> None:
    partial_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial_path.write_text(page, encoding="utf-8", errors="replace")
            partial_path.replace(path)
        finally:
            partial_path.unlink(missing_ok=True)
    except OSError as error:
        raise claims.make_claim_error(str(path), error) from None
