"""A skewtune run directory as an `Experiment`: a search's evaluations, or the progress of folds."""

from dataclasses import replace

from skewtune.search.analysis.directory import is_experiment_directory, read_experiment_directory
from skewtune.search.analysis.experiment import Experiment, Objective, Trial
from skewtune.search.analysis.sources import convert_dataframe
from skewtune.search.execution.journal import Journal
from skewtune.search.execution.journal_version_1 import is_version_1
from skewtune.search.execution.resume import JOURNAL
from skewtune.storage.stored_run import StoredRun

_EVALUATIONS_FILE = "evaluations.parquet"


def read_search(run: StoredRun) -> Experiment:
    """Return a ``search`` run's evaluations, whichever execution it used."""
    trials, journal = [], Journal(run.path / JOURNAL)
    has_configs = not run.finished and not is_version_1(journal)
    if run.finished or (not has_configs and (run.path / _EVALUATIONS_FILE).exists()):
        evaluations = run.read_frame(_EVALUATIONS_FILE).drop(columns=["evaluation", "swarm"])
        trials = convert_dataframe(evaluations).trials if len(evaluations) else []
    elif has_configs:
        trials = [
            Trial(f"{record.swarm}-{proposal}", config, {"score": score})
            for record in journal.read_records()
            for proposal, config, score in zip(
                record.ids, record.configs, record.scores, strict=True
            )
        ]
    for trial in trials:
        trial.config.pop("subset", None)  # A packed mask of rows.
    notes = [
        "A tuning score overstates performance, because the same folds chose it. "
        "skewtune compare measures performance."
    ]
    if not run.finished:
        notes.append(f"The search is unfinished: {len(trials):,} evaluations are recorded so far.")
    name = f"{run.settings.get('method')} on {', '.join(run.data)}"
    objectives = [Objective("score", "max")]
    return Experiment(name, trials, objectives, searcher=run.settings.get("searcher"), notes=notes)


def read_folds(run: StoredRun) -> Experiment:
    """Return the jobs of an unfinished ``compare``, ``fit`` or ``reproduce`` run."""
    paths = sorted(run.path.glob("folds/*.parquet"))
    if is_experiment_directory(run.path / "tune"):
        jobs = read_experiment_directory(run.path / "tune").trials
        trials = [replace(job, config={"job": job.config.get("job")}) for job in jobs]
    else:  # The run is local, or Tune writes to --storage.
        trials = [Trial(path.stem, {}, {"timestamp": path.stat().st_mtime}) for path in paths]
        trials.sort(key=lambda trial: trial.metrics["timestamp"])
    note = (
        f"The run is unfinished. Fold results stored so far: {len(paths):,}. Its report is written "
        "when it ends; if it was interrupted, repeat the command with --resume."
    )
    return Experiment(f"{run.command} on {', '.join(run.data)}", trials, notes=[note])
