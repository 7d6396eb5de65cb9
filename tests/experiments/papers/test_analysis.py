"""Hand-worked cases: three methods on three of Yang's tables, with two classifiers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from skewtune.experiments.papers import PAPERS, analysis
from skewtune.experiments.papers.paper import Ablation, Scope
from skewtune.experiments.papers.result import Reproduction
from skewtune.tables import Table

AUCS = {
    "Blood": {"PSO": 0.8, "RU": 0.7, "RO": 0.6},
    "Survival": {"PSO": 0.7, "RU": 0.5, "RO": 0.6},
    "Diabetes": {"PSO": 0.6, "RU": 0.75, "RO": 0.45},
}
# Both offsets have mean 0, and only PSO's score varies between folds.
CLASSIFIER_OFFSETS = {"NB": 0.02, "LOG": -0.02}
FOLD_OFFSETS = (-0.03, 0.0, 0.03)


@pytest.fixture(scope="module")
def reproduction():
    rows = [
        (
            dataset,
            method,
            classifier,
            "auc",
            column,
            1,
            fold,
            auc + shift + offset * (method == "PSO"),
        )
        for dataset, aucs in AUCS.items()
        for method, auc in aucs.items()
        for classifier, shift in CLASSIFIER_OFFSETS.items()
        for column in ("paper_protocol", "leak_free")
        for fold, offset in enumerate(FOLD_OFFSETS, 1)
    ]
    columns = ["dataset", "method", "classifier", "metric", "column", "repeat", "fold", "value"]
    table = Table.from_data(np.arange(300.0)[:, None], np.arange(300) % 3 == 0)
    paper = replace(PAPERS["yang"], ranked=["PSO", "RU", "RO"])
    by_fold = pd.DataFrame(rows, columns=columns)
    return Reproduction(
        paper, Scope(), dict.fromkeys(AUCS, table), by_fold, [], [], pd.DataFrame(), 0
    )


def test_gain_is_over_best_mean_baseline(reproduction):
    gain = analysis.compute_gains(reproduction).loc["leak_free"]
    assert (gain["proposed"], gain["baseline"], gain["score"]) == (
        pytest.approx(0.7),
        "RU",
        pytest.approx(0.65),
    )


def test_lead_is_over_mean_of_baselines(reproduction):
    lead = analysis.compute_lead(reproduction)["leak_free"].to_dict()
    assert lead == pytest.approx({"Blood": 0.15, "Survival": 0.15, "Diabetes": 0.0})


def test_rankings_match_friedman_by_hand(reproduction):
    ranking = analysis.compute_rankings(reproduction, "auc", None)["leak_free"]
    # Ranks by table: PSO 1, 1, 2; RU 2, 3, 1; RO 3, 2, 3.
    assert ranking.mean_ranks.to_dict() == pytest.approx({"PSO": 4 / 3, "RU": 2, "RO": 8 / 3})
    # Chi-squared is 3 * (16/9 + 4 + 64/9 - 12) = 8/3, with 2 degrees of freedom.
    assert ranking.p == pytest.approx(np.exp(-4 / 3))


def test_ablation_interval_matches_corrected_t_test(reproduction):
    table = analysis.compute_ablation(reproduction, Ablation("?", "PSO", ("RU",)))
    row = table.set_index(["method", "dataset"]).loc["RU", "Blood"]
    # The differences have standard deviation 0.03; t(2) at 97.5% is 4.3027.
    half_width = 4.3027 * 0.03 * np.sqrt(1 / 3 + 1 / 2)
    expected = [0.7, -0.1, -0.1 - half_width, -0.1 + half_width]
    assert row[["value", "difference", "low", "high"]].tolist() == pytest.approx(expected, abs=1e-4)


def test_ablation_without_its_reference_is_empty(reproduction):
    assert analysis.compute_ablation(reproduction, Ablation("?", "Cluster", ("RU", "RO"))).empty
