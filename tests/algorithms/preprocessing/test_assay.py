import numpy as np
import pandas as pd
import pytest

from skewtune import InputError, TablePreparer
from skewtune.algorithms.preprocessing.assay import detect_assay

SHAPE = ROW_COUNT, COLUMN_COUNT = 80, 1000


def simulate_tables():
    """Return each table by name, with its expected assay."""
    rng = np.random.default_rng(0)
    means = rng.lognormal(3, 1.8, COLUMN_COUNT) * rng.lognormal(0, 0.5, (ROW_COUNT, 1))
    counts = rng.negative_binomial(5, 5 / (5 + means))
    shares = counts / counts.sum(axis=1, keepdims=True)
    intensities = rng.lognormal(rng.normal(14, 2, COLUMN_COUNT), 0.6, SHAPE)
    is_detected = intensities > np.quantile(intensities, 0.2)
    laboratory_means = rng.lognormal(4, 1, COLUMN_COUNT)
    tables = {
        "counts": ("counts", counts),
        "scaled counts": ("counts", counts * rng.uniform(0.2, 5, (ROW_COUNT, 1))),
        "estimated counts": ("counts", counts * rng.choice([1, 1, 0.93], SHAPE)),
        "percentages": ("proportions", (100 * shares).round(4)),
        "fractions": ("proportions", rng.dirichlet(np.full(COLUMN_COUNT, 2.0), ROW_COUNT)),
        "intensities": ("intensities", intensities),
        "whole intensities": ("intensities", intensities.round() * is_detected),
        "incomplete intensities": ("intensities", np.where(is_detected, intensities, np.nan)),
        "background subtracted": ("intensities", intensities / 1e4 + rng.normal(0, 20, SHAPE)),
        "log counts": ("none", np.log2(1 + 1e6 * shares)),
        "log intensities": ("none", np.log2(intensities)),
        "genotypes": ("none", rng.binomial(2, 0.2, SHAPE)),
        "dosages": (
            "none",
            (rng.binomial(2, 0.02, SHAPE) + rng.exponential(0.01, SHAPE)).clip(0, 2),
        ),
        "scores": ("none", rng.integers(0, 101, SHAPE)),
        "methylation": ("none", rng.beta(rng.choice([0.5, 8], COLUMN_COUNT), 2, SHAPE)),
        "laboratory values": (
            "none",
            rng.normal(laboratory_means, laboratory_means / 6, SHAPE).round(),
        ),
        "noise": ("none", rng.normal(size=SHAPE)),
    }
    return {name: (kind, pd.DataFrame(X).add_prefix("f")) for name, (kind, X) in tables.items()}


TABLES = simulate_tables()
COUNTS = TABLES["counts"][1]


@pytest.mark.parametrize("name", TABLES)
def test_detects_simulated_assay(name):
    expected, frame = TABLES[name]
    transform = detect_assay(frame)
    assert transform.kind == expected
    assert len(transform.columns) == (0 if expected == "none" else COLUMN_COUNT)
    assert transform.describe().startswith(expected)


def test_detects_assays_of_the_suite(shared):
    index = pd.read_csv(shared("data/suite/index.csv"), index_col="name")
    # This table holds read counts of taxa; both assays give it the same transform.
    expected = index["transform"].to_dict() | {"ravel_vaginosis": "counts"}
    for name, kind in expected.items():
        frame = pd.read_parquet(shared(f"data/suite/{name}.parquet")).drop(columns="target")
        assert detect_assay(frame).kind == kind, name


@pytest.mark.parametrize("name", ["breast_cancer_wisconsin_original.csv", "wdbc.csv"])
def test_clinical_table_has_no_assay(shared, name):
    assert detect_assay(pd.read_csv(shared(f"data/{name}"))).kind == "none"


@pytest.mark.parametrize("name", ["counts", "percentages", "intensities"])
def test_clinical_columns_are_left_alone(name):
    rng, (kind, assay) = np.random.default_rng(1), TABLES[name]
    clinical = pd.DataFrame(
        {
            "a": rng.integers(30, 80, ROW_COUNT),
            "b": rng.integers(0, 2, ROW_COUNT),
            "c": rng.normal(26, 4, ROW_COUNT).round(1),
            "d": rng.normal(size=ROW_COUNT),
            "site": rng.choice(["lung", "liver"], ROW_COUNT),
        }
    )
    frame = pd.concat([clinical.iloc[:, :2], assay, clinical.iloc[:, 2:]], axis=1)
    transform = detect_assay(frame)
    assert transform.kind == kind
    pd.testing.assert_frame_equal(transform.transform(frame)[list(clinical)], clinical)
    expected = detect_assay(assay).transform(assay)
    pd.testing.assert_frame_equal(transform.transform(frame)[list(assay)], expected)


def test_covariates_and_clinical_names_are_not_assay_columns():
    frame = COUNTS.rename(columns={"f400": "Age (years)", "f401": "BMI1", "f402": "AGER"})
    columns = frame.columns[detect_assay(frame, covariates=["f5"]).columns]
    assert set(frame) - set(columns) == {"Age (years)", "f5"}


def test_counts_become_log_counts_per_million():
    frame = pd.DataFrame([[1, 999_999, 1_000_000], [0, 1, 3_999_999]])
    expected = np.log2(1 + np.array([[0.5, 499_999.5, 500_000], [0, 0.25, 999_999.75]]))
    np.testing.assert_allclose(detect_assay(frame, "counts").transform(frame), expected)


def test_undetected_intensity_is_imputed_as_half_the_minimum():
    frame = pd.DataFrame({"low": [1.5, 2.5, 3.5, 4.5], "high": [4096.5, np.nan, 0, 8192.5]})
    prepared = TablePreparer(scale=False, assay="intensities").fit_transform(frame)
    np.testing.assert_allclose(prepared[:, 1], [12, 11, 11, 13], atol=1e-3)


@pytest.mark.parametrize(("name", "required_count"), [("counts", 1000), ("percentages", 5)])
def test_only_library_size_requires_every_column(name, required_count):
    frame, y = TABLES[name][1], np.arange(ROW_COUNT) % 2
    preparer = TablePreparer(assay="auto", n_features=5)
    prepared = preparer.fit_transform(frame, y)
    required = frame.iloc[:, preparer.required_columns_[::-1]]
    assert required.shape[1] == required_count
    np.testing.assert_allclose(preparer.transform(required), prepared, atol=1e-12)
    expected = detect_assay(frame).transform(frame).iloc[:, preparer.required_columns_]
    pd.testing.assert_frame_equal(preparer.transform_assay(required), expected)
    with pytest.raises(InputError, match="lacks the columns"):
        preparer.transform(required.iloc[:, 1:])


def test_empty_library_gives_finite_values():
    assert np.isfinite(
        TablePreparer(assay="auto", n_features=None).fit(COUNTS).transform(0 * COUNTS)
    ).all()


def test_negative_counts_are_rejected():
    with pytest.raises(InputError, match=r"assay='counts'.*'f0' holds a negative"):
        detect_assay(TABLES["noise"][1], "counts")


def test_sporadically_missing_intensities_are_imputed_by_the_median():
    frame = TABLES["intensities"][1].mask(np.random.default_rng(0).random(SHAPE) < 0.04)
    prepared = TablePreparer(scale=False, n_features=None, assay="auto").fit_transform(frame)
    logged = detect_assay(frame).transform(frame)
    np.testing.assert_allclose(prepared, logged.fillna(logged.median()))
