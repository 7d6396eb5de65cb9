import json
import pkgutil
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skewtune import read_table, run_search
from skewtune.cli import main
from skewtune.search.spaces.space import unpack_mask

FIXTURES = Path(__file__).parents[1] / "fixtures" / "version1"
SETTINGS = {
    "spectral-smote": {"budget": 14, "population_size": 4},
    "bpso": {"budget": 20, "population_size": 3},
    "k-boosted": {"budget": 8, "population_size": 4},
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rng = np.random.default_rng(0)
    ill = np.arange(90) % 5 == 0
    frame = pd.DataFrame(
        {
            "sample_id": [f"{n:03}" for n in range(90)],
            "patient": [f"p{n // 2}" for n in range(90)],
            "<b>dose</b>": rng.normal(ill * 1.0).round(3),
            "age": np.where(np.arange(90) == 5, np.nan, rng.integers(20, 80, 90)),
            "smoker": rng.integers(0, 2, 90),
            "site": rng.choice(["north", "south", "east"], 90),
            "outcome": np.where(ill, "<i>Früh</i>", "None"),
        }
    )
    path = tmp_path_factory.mktemp("table") / "study.csv"
    frame.to_csv(path, index=False)
    return read_table(path, target="outcome", groups="patient")


def run_small_search(table, out, method="spectral-smote", execution="local", **options):
    options = SETTINGS[method] | options
    return run_search(table, method=method, out=out, execution=execution, seed=7, **options)


@pytest.fixture
def version_1_run(tmp_path, monkeypatch):
    """Copy a version 1 run in some state, or none, and return its resume command and directory."""
    monkeypatch.chdir(FIXTURES)

    def copy_run(name, state):
        out = tmp_path / "out"
        if state:
            shutil.copytree(f"runs/{name}-{state}", out)
        command = json.loads(Path("runs/commands.json").read_text())[name]
        return [*command, "--out", str(out), "--resume"], out

    return copy_run


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*")}


def read_text_csv(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.mark.usefixtures("ray_cluster")
@pytest.mark.parametrize(
    ("method", "execution", "workers", "options"),
    [
        ("spectral-smote", "trial", 2, {}),
        ("spectral-smote", "batch", 1, {}),
        ("bpso", "batch", 2, {}),
        ("k-boosted", "trial", 1, {}),
        ("k-boosted", "batch", 1, {}),
        ("spectral-smote", "trial", 1, {"searcher": "guided"}),
        ("bpso", "trial", 1, {"searcher": "random"}),
    ],
)
def test_ray_execution_matches_local_result(table, tmp_path, method, execution, workers, options):
    from ray.tune import ExperimentAnalysis

    local = run_small_search(table, tmp_path / "local", method, **options)
    result = run_small_search(
        table, tmp_path / "ray", method, execution, workers=workers, **options
    )
    saved = pd.read_parquet(result.out / "evaluations.parquet")
    assert_frame_equal(saved, local.evaluations, check_exact=True)
    assert_frame_equal(result.resampled, local.resampled, check_exact=True)
    assert len(saved) == SETTINGS[method]["budget"]
    analysis = ExperimentAnalysis(str(result.out / "tune"))
    assert analysis.dataframe()["score"].max() == local.best_score
    if execution == "trial":
        trials = result.result_grid.get_dataframe().sort_values(["config/swarm", "config/proposal"])
        assert trials["done"].all()
        # No worker is restarted between generations.
        assert trials["pid"].nunique() == workers
        expected = saved.sort_values(["swarm", "evaluation"])
        for column in saved.columns.drop(["evaluation", "swarm"]):
            assert trials[column].tolist() == expected[column].tolist()
    else:
        steps = result.result_grid[0].metrics_dataframe
        assert len(steps) > 1
        assert steps["evaluations"].iloc[-1] == len(saved)


@pytest.mark.usefixtures("ray_cluster")
def test_asynchronous_batch_uses_whole_budget(table, tmp_path):
    result = run_small_search(
        table, tmp_path, execution="batch", asynchronous=True, budget=60, workers=2
    )
    assert result.evaluations["score"].notna().sum() == 60


@pytest.mark.usefixtures("ray_cluster")
@pytest.mark.parametrize("execution", ["local", "trial", "batch"])
def test_classifier_error_reaches_caller(table, tmp_path, execution):
    class FailingClassifier(ClassifierMixin, BaseEstimator):
        def __init__(self, payload):
            self.payload = payload

        def fit(self, X, y):
            raise OverflowError("raised by fit")

    classifier = FailingClassifier(np.zeros(10**6))
    with pytest.raises(OverflowError, match="raised by fit"):
        run_small_search(table, tmp_path, execution=execution, workers=1, classifier=classifier)
    assert not (tmp_path / "summary.json").exists()
    # Tune's files hold no copy of the objective, which holds the table and the 8 MB payload.
    size = sum(path.stat().st_size for path in (tmp_path / "tune").rglob("*"))
    assert execution == "local" or 0 < size < 10**6


def test_synthetic_rows_lie_between_parents(table, tmp_path):
    run_small_search(table, tmp_path)
    rows = read_text_csv(tmp_path / "resampled.csv").set_index("sample_id")
    assert list(rows) == [*table.column_order[1:], "parent_1", "parent_2"]
    assert rows.index.is_unique
    assert list(rows.index[:90]) == [f"{n:03}" for n in range(90)]
    assert rows["outcome"].value_counts().to_dict() == {"None": 72, "<i>Früh</i>": 72}
    assert rows.loc["005", "age"] == ""
    assert set(rows["smoker"]) == {"0", "1"}
    for _, row in rows[90:].iterrows():
        parents = rows.loc[[row["parent_1"], row["parent_2"]]]
        low, high = sorted(parents["<b>dose</b>"].astype(float))
        assert low <= float(row["<b>dose</b>"]) <= high
        assert set(parents["outcome"]) == {row["outcome"]}
        assert row["site"] in set(parents["site"])
        assert row["patient"] == ""


def test_bpso_keeps_most_frequent_rows(table, tmp_path):
    result = run_small_search(table, tmp_path, "bpso")
    listed = read_text_csv(tmp_path / "row_frequencies.csv").astype({"frequency": float})
    kept = listed["kept"] == "True"
    assert read_text_csv(tmp_path / "resampled.csv")["sample_id"].tolist() == list(listed.id[kept])
    assert result.classes["None"] == {"before": 72, "after": 18}
    assert listed["frequency"][kept].min() >= listed["frequency"][~kept].max()
    assert 40 <= len(unpack_mask(result.evaluations["config/subset"][0])) <= 56


@pytest.mark.parametrize("method", SETTINGS)
def test_report_labels_tuning_score_and_escapes_text(table, tmp_path, method):
    result = run_small_search(table, tmp_path, method)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"Best tuning score: {result.best_score:.3f}" in page
    assert "<i>" not in page
    summary = json.loads((tmp_path / "summary.json").read_text(encoding="utf-8"))
    assert summary["data"] == {"study": table.fingerprint}
    assert summary["result"]["best_tuning_score"] == result.evaluations["score"].max()


def test_resuming_finished_search_changes_no_file(table, tmp_path):
    first = run_small_search(table, tmp_path)
    times = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*")}
    again = run_small_search(table, tmp_path, resume=True)
    assert again.best_params == first.best_params
    assert times == {path: path.stat().st_mtime_ns for path in times}


@pytest.mark.usefixtures("ray_cluster")
def test_resume_in_trial_execution_has_trial_per_evaluation(table, tmp_path):
    complete = run_small_search(table, tmp_path / "complete", "bpso")
    (tmp_path / "truncated").mkdir()
    shutil.copy(complete.out / "settings.json", tmp_path / "truncated")
    journal = (complete.out / "journal.jsonl").read_bytes()
    (tmp_path / "truncated" / "journal.jsonl").write_bytes(journal[: len(journal) // 2])
    resumed = run_small_search(
        table, tmp_path / "truncated", "bpso", "trial", resume=True, workers=2
    )
    assert_frame_equal(resumed.evaluations, complete.evaluations)
    assert sorted(resumed.result_grid.get_dataframe()["score"]) == sorted(
        complete.evaluations.score
    )


@pytest.mark.parametrize("damage", ["altered", "truncated", "missing"])
@pytest.mark.parametrize("version", [1, 2])
def test_damaged_journal_of_finished_run_is_an_error(version_1_run, tmp_path, version, damage):
    if version == 1:
        command, out = version_1_run("search-spectral-smote", "finished")
    else:
        command, out = version_1_run("search-spectral-smote", None)
        assert CliRunner().invoke(main, command).exit_code == 0
    path = out / "journal.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    if damage == "missing":
        path.unlink()
    elif damage == "truncated":
        path.write_bytes(b"".join(lines[:-1]))
    else:
        lines[1] = lines[1].replace(b'"scores":[', b'"scores":[-')
        path.write_bytes(b"".join(lines))
    before = read_files(out)
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 2
    assert "journal.jsonl is damaged" in result.stderr
    assert read_files(out) == before


def test_missing_journal_of_interrupted_run_is_an_error(version_1_run):
    command, out = version_1_run("search-spectral-smote", "interrupted")
    (out / "journal.jsonl").unlink()
    evaluations = (out / "evaluations.parquet").read_bytes()
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 2
    assert "the file is missing" in result.stderr
    assert (out / "evaluations.parquet").read_bytes() == evaluations


@pytest.mark.parametrize("name", ["search-spectral-smote", "search-bpso"])
def test_finished_version_1_run_is_read_unchanged(version_1_run, name):
    command, out = version_1_run(name, "finished")
    before = read_files(out)
    result = CliRunner().invoke(main, command)
    best_score = pd.read_parquet(out / "evaluations.parquet")["score"].max()
    assert f"Best tuning score: {best_score:.4f}" in result.stdout
    assert read_files(out) == before


def test_interrupted_version_1_bpso_run_is_archived_and_recomputed(version_1_run):
    # The committee's members now break ties differently, so the recorded scores do not hold.
    command, out = version_1_run("search-bpso", "interrupted")
    before = read_files(out)
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 0, result.output
    assert "now scores" in result.stderr
    assert read_files(out / "version-1") == before
    assert pd.read_parquet(out / "evaluations.parquet")["score"].count() == 36


def test_interrupted_version_1_run_continues(version_1_run):
    name = "search-spectral-smote"
    command, out = version_1_run(name, "interrupted")
    journal = (out / "journal.jsonl").read_bytes()
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 0, result.output
    assert "Resuming after" in result.stderr
    expected = pd.read_parquet(FIXTURES / "runs" / f"{name}-finished" / "evaluations.parquet")
    assert_frame_equal(pd.read_parquet(out / "evaluations.parquet"), expected)
    assert (out / "journal-version-1.jsonl").read_bytes() == journal
    assert CliRunner().invoke(main, command).exit_code == 0


@pytest.mark.parametrize(("field", "reason"), [("checksum", "checksum"), ("scores", "now scores")])
def test_stale_version_1_run_is_archived_and_recomputed(version_1_run, field, reason):
    command, out = version_1_run("search-spectral-smote", "interrupted")
    *lines, last = (out / "journal.jsonl").read_text().splitlines(keepends=True)
    entry = json.loads(last)
    entry[field] = np.add(entry[field], 1).tolist()
    (out / "journal.jsonl").write_text("".join(lines) + json.dumps(entry) + "\n")
    before = read_files(out)
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 0, result.output
    assert reason in result.stderr
    assert read_files(out / "version-1") == before
    scores = pd.read_parquet(out / "evaluations.parquet")["score"]
    assert len(scores) == 20
    assert scores.max() <= 1


@pytest.mark.parametrize(
    "path", ["tune_run._Relay", "trial_execution._trial_name", "trials._file_name"]
)
def test_paths_in_version_1_tune_files_resolve(path):
    assert callable(pkgutil.resolve_name(f"skewtune.search.{path}"))


def test_resume_accepts_classifier_holding_function(table, tmp_path):
    def create_classifier():
        return make_pipeline(FunctionTransformer(lambda X: X * 2), GaussianNB())

    classifiers = create_classifier(), create_classifier()
    first = run_small_search(table, tmp_path, classifier=classifiers[0])
    (tmp_path / "summary.json").unlink()
    resumed = run_small_search(table, tmp_path, classifier=classifiers[1], resume=True)
    assert_frame_equal(resumed.evaluations, first.evaluations)
