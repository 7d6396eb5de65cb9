"""``report.json``: the plain data of a page, from which a run directory is rendered again."""

import json
from abc import ABC, abstractmethod
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from skewtune.errors import InputError
from skewtune.reports.summaries import Summary
from skewtune.reports.text import PlainData
from skewtune.storage.run_directory import RunDirectory
from skewtune.storage.stored_run import read_run

REPORT_FILE = "report.json"

_PAGE_FILE = "report.html"
_SUMMARY_KEYS = ("confounders", "subgroups", "permutation", "learning_curve", "overlap", "shift")


def render_report(report: PlainData) -> str:
    """Return the page of a ``compare``, ``fit`` or ``validate`` report."""
    # Deferred: Matplotlib takes half a second to import.
    from skewtune.reports.studies import RENDERERS

    return RENDERERS[report["command"]](report)


def write_report_files(report: PlainData, run_directory: RunDirectory) -> None:
    """Write ``report.json`` and the page. ``report`` must be JSON data already."""
    run_directory.write_text(REPORT_FILE, json.dumps(report, ensure_ascii=False) + "\n")
    run_directory.write_text(_PAGE_FILE, render_report(report))


def render_run_directory(directory: str | Path) -> str:
    """Return the page of a finished ``compare``, ``fit`` or ``validate`` run.

    It needs neither the table nor the model. Format version 1 stored no report data, so such a
    run's own page is returned as it is.
    """
    run = read_run(directory)
    if not run.finished:
        raise InputError(f"The run in {directory} is unfinished. Finish it with --resume.")
    path = run.path / (REPORT_FILE if (run.path / REPORT_FILE).exists() else _PAGE_FILE)
    if not path.exists():
        raise InputError(f"{directory} has no {REPORT_FILE}: its {run.command} run made no report.")
    try:
        text = path.read_text(encoding="utf-8")
        return render_report(json.loads(text)) if path.name == REPORT_FILE else text
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged. Restore it, or repeat the run.") from error


class ReportedResult(ABC):
    """The result of ``fit`` or ``validate``: CSV files, a plain summary and a page."""

    report: dict[str, Any]

    @abstractmethod
    def get_csv_files(self) -> dict[str, pd.DataFrame]:
        """Return each file's name and rows."""

    @abstractmethod
    def build_summary(self) -> Summary:
        """Return the sentences that open the page."""

    @property
    def summary(self) -> dict[str, Any]:
        """The conclusions and the figures that no CSV file holds, for ``summary.json``."""
        report, performance = self.report, self.report["performance"]
        covariates = report.get("covariates")
        return {
            **asdict(self.build_summary()),
            **{key: performance[key] for key in ("scores", "operating_points", "by_class")},
            **{key: report[key] for key in _SUMMARY_KEYS if key in report},
            "covariate_gain": covariates and covariates["differences"],
            "findings": report["dataset"]["findings"],
        }

    def to_html(self) -> str:
        """Return the report, a page that needs no other file."""
        return render_report(self.report)

    def write_files(self, run_directory: RunDirectory) -> None:
        """Write every file but ``summary.json``."""
        for name, frame in self.get_csv_files().items():
            run_directory.write_csv(name, frame)
        write_report_files(self.report, run_directory)

    def __repr__(self) -> str:
        return str(self.build_summary())
