"""``skewtune report`` and ``write_report``."""

import base64
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from skewtune import InputError, run_search, write_report
from skewtune.cli import main
from skewtune.experiments.tune_report.api import render_results
from skewtune.experiments.tune_report.content import describe_experiment
from skewtune.search.analysis.sources import load_experiment
from tests.tune_directories import write_experiment

FIXTURES = Path(__file__).parents[2] / "fixtures/version1"
MARKUP = "<b id=x>$\\a$\x07</b>"


def get_headings(page):
    return re.findall("<h2>(.*?)</h2>", page)


def describe(results, metric=None, mode=None):
    experiment = load_experiment(results)
    return describe_experiment(experiment, experiment.resolve_objectives(metric, mode))


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Twelve complete trials, one stopped with the lowest loss, one running and three failed."""
    trials = [
        {
            "config": {"x": x, MARKUP: [MARKUP, "plain"][x % 2]},
            "results": [{"loss": (x - 4) ** 2 + 3 - step, MARKUP: x} for step in range(3)],
        }
        for x in range(12)
    ]
    config = trials[0]["config"]
    trials += [
        {"config": config, "results": [{"loss": 0.5, MARKUP: 0}]},
        {"config": config, "results": [{"loss": 0.25, MARKUP: 0}], "status": "RUNNING"},
        {"config": config, "results": [{"loss": 0.1}], "error": f"OSError: {MARKUP} at 1.5 GB"},
        {"config": config, "results": [], "error": f"OSError: {MARKUP} at 20 GB"},
        {"config": config, "results": [{"loss": np.float32("nan")}] * 3},
    ]
    tune_config = tune.TuneConfig(metric="loss", mode="min", scheduler=ASHAScheduler(max_t=3))
    return write_experiment(tmp_path_factory.mktemp("experiment"), trials, tune_config=tune_config)


def test_only_complete_trial_is_best(directory):
    report = describe(directory)
    assert report["counts"] == {"complete": 12, "stopped early": 1, "failed": 3, "unfinished": 1}
    assert report["objectives"][0]["best_config"]["x"] == "4"
    assert [row["metrics"][0] for row in report["listing"]["rows"][:4]] == [1, 2, 2, 5]
    assert "0000000c had a better loss, 0.5" in report["notes"][0]
    assert report["seconds"][:2].tolist() == [3, 5]
    assert [(group["count"], group["message"][:9]) for group in report["failures"]] == [
        (2, "OSError: "),
        (1, "No finite"),
    ]


def test_pareto_front_follows_modes(directory):
    assert describe(directory, ["loss", MARKUP], "min")["front"].tolist() == [4, 3, 2, 1, 0]
    assert describe(directory, ["loss", MARKUP], ["min", "max"])["front"].tolist() == [
        *range(4, 12)
    ]


def test_page_is_offline_and_user_text_stays_text(directory):
    page = render_results(directory, ["loss", MARKUP], "min")
    assert get_headings(page) == [
        "Pareto front",
        "Best value against trials and time",
        "Parameter importances",
        "Each parameter against the score",
        "Learning curves",
        "Best configs",
        "Failures",
    ]
    assert "&lt;b id=x&gt;" in page
    assert not re.search('<b id|<script|(src|href)="(?!data:)', page)
    images = re.findall('src="data:image/svg.xml;base64,(.*?)"', page)
    texts = ["".join(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg in images]
    assert "<b id=x>$\\a$</b>" in texts[0]


def test_page_size_is_bounded(tmp_path):
    x, y = np.random.default_rng(0).random((2, 10_000))
    frame = pd.DataFrame({"config/x": x, "config/y": 10 ** (-4 * y), "a": x, "b": 1 - x})
    path = write_report(frame, tmp_path / "page.html", metric=["a", "b"], mode="min")
    assert "Trials on the Pareto front: 10,000" in path.read_text()
    assert path.stat().st_size < 3_000_000


@pytest.mark.parametrize(
    ("trials", "expected"),
    [
        ([], "No trial is complete yet"),
        ([{"config": {}, "results": [], "error": "KeyError: 'lr'"}], "KeyError: &#39;lr&#39;"),
        ([{"config": {"x": 1}, "results": [{"loss": 2}], "status": "RUNNING"}], "Leading trials"),
        ([{"config": {"x": 1}, "results": [{"loss": np.nan}]}], "No finite value of loss"),
        ([{"config": {"x": x}, "results": [{"loss": 2}]} for x in (1, 2)], "at least 8"),
    ],
)
def test_experiments_with_little_to_show(tmp_path, trials, expected):
    assert expected in render_results(write_experiment(tmp_path, trials), mode="min")


def test_command_never_overwrites_silently(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    experiment = write_experiment(Path("run"), [{"config": {}, "results": [{"a": 1, "b": 2}]}])
    (experiment / "summary.json").write_text("[]")
    files = sorted(experiment.rglob("*"))

    def invoke(*options):
        return CliRunner().invoke(main, ["report", "run", *options])

    result = invoke()
    assert (result.exit_code, list(Path().iterdir())) == (2, [experiment])
    assert "'a', 'b'" in result.output
    options = ["--metric=b", "--mode=max"]
    assert invoke(*options).output == "Report: skewtune-report/report.html\n"
    assert invoke(*options).output == "Report: skewtune-report-2/report.html\n"
    page = Path("skewtune-report/report.html")
    page.write_text("earlier")
    result = invoke(*options, "--out", page.parent)
    assert (result.exit_code, page.read_text()) == (2, "earlier")
    assert invoke(*options, "--out", page.parent, "--overwrite").exit_code == 0
    assert "Highest b: 2" in page.read_text()
    assert "Cannot write" in invoke(*options, "--out", page / "child").output
    assert sorted(experiment.rglob("*")) == files


@pytest.mark.parametrize("name", ["compare-finished", "reproduce-finished", "search-bpso-finished"])
def test_version_1_run_keeps_its_page(name):
    directory = FIXTURES / "runs" / name
    assert render_results(directory) == (directory / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("search-spectral-smote-finished", "Parameter importances"),
        ("search-bpso-interrupted", "The search is unfinished"),
        ("compare-interrupted", "2 of 2 trials so far are complete"),
    ],
)
def test_version_1_run_is_summarised(name, expected):
    assert expected in render_results(FIXTURES / "runs" / name)
    with pytest.raises(InputError, match="do not apply"):
        render_results(FIXTURES / "runs" / name, "auc")


@pytest.mark.parametrize("method", ["spectral-smote", "bpso"])
def test_search_run_is_rendered_finished_or_not(tmp_path, method):
    options = {"budget": 12, "population_size": 4, "execution": "local", "verbose": False}
    table = shutil.copy(FIXTURES / "tables/numbers.csv", tmp_path)
    result = run_search(table, target="status", method=method, out=tmp_path / "out", **options)
    headline = f"Highest score: {result.best_score:.4g}"
    page = render_results(result.out)
    assert (
        page == (result.out / "report.html").read_text() if method == "bpso" else headline in page
    )
    for name in ("summary.json", "evaluations.parquet"):
        (result.out / name).unlink()
    page = render_results(result.out)
    assert headline in page
    assert "12 evaluations are recorded" in page
