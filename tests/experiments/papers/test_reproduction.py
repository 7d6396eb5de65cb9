import zipfile

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.io import savemat

from skewtune.cli import main
from skewtune.experiments.papers import PAPERS, reproduce
from skewtune.experiments.papers.paper import Scope

NOT_DISTRIBUTED = {"GLI_85", "Breast cancer"}


@pytest.fixture(scope="module")
def data(shared):
    return shared("data")


def get_means(reproduction, metric):
    scores = reproduction.scores.query("metric == @metric")
    return scores.groupby("method")[["published", "paper_protocol", "leak_free"]].mean()


@pytest.mark.parametrize("paper", PAPERS.values(), ids=PAPERS)
def test_class_counts_match_papers(paper, data):
    for dataset in paper.datasets:
        if dataset.name not in NOT_DISTRIBUTED:
            assert tuple(np.bincount(dataset.load(data).y)[::-1]) == dataset.sizes, dataset.name


def test_qin_protocol_leaks_on_shuffled_labels(data, tmp_path):
    scope = Scope(repeats=1, budget=20, classifiers=("KNN",))
    result, _ = reproduce(
        "qin", data, out=tmp_path, datasets=["colon"], ablations=True, scope=scope
    )
    f1, auc = get_means(result, "f1"), get_means(result, "auc")
    assert f1.loc["Proposed", "published"] == 0.8995
    assert f1.loc["Proposed", "paper_protocol"] > f1.loc["Proposed", "leak_free"] > 0.65
    shuffled = auc.loc["Proposed (shuffled labels)"]
    assert shuffled["paper_protocol"] > 0.7 > shuffled["leak_free"]
    # Under the paper's protocol, the reported score is the tuning score.
    leaky = result.by_fold.query("column == 'paper_protocol' and method == 'Proposed'")
    by_metric = leaky.pivot(index="fold", columns="metric", values="value")
    np.testing.assert_allclose(by_metric["f1"], by_metric["tuning_score"])
    assert "This leaks." in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_yang_protocol_equals_leak_free(data, tmp_path):
    scope = Scope(repeats=1, budget=300)
    result, _ = reproduce(
        "yang", data, out=tmp_path, datasets=["Survival"], ablations=True, scope=scope
    )
    scores = result.scores
    assert scores["published"].count() == 4 * 10 * 3
    assert scores["paper_protocol"].tolist() == scores["leak_free"].tolist()
    auc = get_means(result, "auc")
    assert auc.loc["RU", "leak_free"] == pytest.approx(auc.loc["RU", "published"], abs=0.05)


def test_zhang_split_matches_r(data, tmp_path):
    scope = Scope(budget=4)
    result, _ = reproduce(
        "zhang", data, out=tmp_path, datasets=["Wbcd"], ablations=True, scope=scope
    )
    mcc = get_means(result, "mcc")
    assert mcc.loc["K-Boosted C5.0", "paper_protocol"] == pytest.approx(0.90, abs=0.01)
    assert mcc.loc["K-Boosted C5.0 (near rows)", "leak_free"] < 0.8 < mcc["leak_free"].median()
    balanced = (get_means(result, "sensitivity") + get_means(result, "specificity")) / 2
    np.testing.assert_allclose(
        get_means(result, "auc")["paper_protocol"], balanced["paper_protocol"]
    )


def invoke_reproduce(paper, directory, *options):
    arguments = ["--data", str(directory), "--out", str(directory / "out"), "--execution", "local"]
    return CliRunner().invoke(main, ["reproduce", paper, *arguments, *options])


def test_simulated_gli_85_runs_and_missing_files_are_named(tmp_path):
    y = np.repeat([1, 2], [12, 24])
    X = np.random.default_rng(0).normal(size=(36, 80)) + y[:, None]
    savemat(tmp_path / "GLI_85.mat", {"X": X, "Y": y[:, None]})
    result = invoke_reproduce(
        "qin", tmp_path, "--repeats", "1", "--budget", "4", "--classifiers", "LR"
    )
    assert result.exit_code == 0, result.output
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    for text in (result.output, page):
        assert "datasets/colon.mat and save it as colon.mat" in text
        assert "GLI_85 has 12 positive and 24 negative rows" in text
    scores = pd.read_csv(tmp_path / "out/scores.csv")
    assert list(scores)[-3:] == ["published", "paper_protocol", "leak_free"]
    assert scores.notna().all(axis=None)


def test_simulated_kdd_cup_2008_runs(tmp_path):
    y = np.where(np.arange(300) % 5, -1, 1)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 6)) + y[:, None])
    info = pd.DataFrame({0: y, 1: 0, 2: 0, 3: np.arange(300) // 5, 4: np.arange(300) // 10, 5: 1})
    with zipfile.ZipFile(tmp_path / "kddcup2008_training_data.zip", "w") as archive:
        for name, frame in {"Features.txt": X, "Info.txt": info}.items():
            archive.writestr(name, frame.to_csv(sep="\t", header=False, index=False))
    result, _ = reproduce("zhang", tmp_path, out=tmp_path / "out", datasets=["Breast cancer"])
    assert result.tables["Breast cancer"].groups.nunique() == 30
    mcc = get_means(result, "mcc")
    assert set(mcc.index) == {"K-Boosted C5.0", "K-SVM", "K-NB", "RUSBoost"}
    assert mcc["published"].isna().all()
    assert (mcc["leak_free"] > 0.6).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "holds none of the files"),
        (["--dataset", "AMD-CGA"], "is not public"),
        (["--classifiers", "knn"], "no classifier 'knn'"),
    ],
)
def test_invalid_options_exit_with_message(options, message, tmp_path):
    result = invoke_reproduce("yang", tmp_path, *options)
    assert result.exit_code == 2
    assert message in result.output
    assert not (tmp_path / "out").exists()
