"""A finished comparison of format version 1, which is read from its files and never recomputed."""

from collections.abc import Mapping
from typing import Any

from skewtune.experiments.comparison.result import Comparison
from skewtune.experiments.comparison.verdict import Verdict
from skewtune.experiments.report_file import render_run_directory
from skewtune.storage.stored_run import StoredRun

_KEY_DTYPES = dict.fromkeys(("dataset", "method", "classifier", "against"), str)


class StoredComparison(Comparison):
    """The stored scores, verdicts and page. Version 1 had no ``report`` data."""

    def __init__(self, run: StoredRun) -> None:
        self._directory = self.path = run.path
        self.assessments, self.settings, self.metric = [], run.settings, run.settings["metric"]
        self.scores = run.read_frame("scores.csv", dtype=_KEY_DTYPES)
        self.differences = run.read_frame("differences.csv", dtype=_KEY_DTYPES)
        self.predictions = run.read_frame("predictions.parquet")
        self.verdicts = [_create_verdict(table) for table in (run.result or {})["tables"]]
        self.report = {}

    def to_html(self) -> str:
        return render_run_directory(self._directory)


def _create_verdict(table: Mapping[str, Any]) -> Verdict:
    return Verdict(
        table["dataset"],
        table["headline"],
        tuple(table["details"]),
        tuple(map(tuple, table["winners"])),
        table["choice"] and tuple(table["choice"]),
    )
