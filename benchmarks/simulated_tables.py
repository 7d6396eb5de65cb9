"""Simulated tables with and without leaks, of random size, headers and noise, for the checks."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.tables import Table
from skewtune.tables.checks import run_checks
from skewtune.tables.checks.shift import FeatureProfile, check_shift

type Generator = np.random.Generator

HEADERS = ("USUBJID", "RID", "ptnum", "who", "Fall", "ref", "v17", "household")


@dataclass
class Scenario:
    """A table, and what the checks must do with it. With the defaults they must do nothing."""

    features: pd.DataFrame
    y: np.ndarray
    subjects: np.ndarray | None = None
    #: The columns that must not remain features.
    excluded: list[str] = field(default_factory=list)
    may_stop: bool = False
    sheet: pd.DataFrame = field(default_factory=pd.DataFrame)

    def is_handled(self) -> bool:
        """Run the checks, and return whether they did what is expected."""
        table = Table.from_data(self.features, self.y).evolve(sheet=self.sheet)
        try:
            table = run_checks(table)
        except InputError as error:
            return self.may_stop and all(name in str(error) for name in self.excluded)
        if set(self.features) - set(table.features) != set(self.excluded):
            return False
        if self.subjects is None or table.groups is None:
            return self.subjects is None and table.groups is None
        pairs = pd.DataFrame({"subject": self.subjects, "group": table.groups.to_numpy()})
        related, grouped, both = (
            (pairs.groupby(keys).size() - 1).sum()
            for keys in ("subject", "group", ["subject", "group"])
        )
        return both >= 0.9 * related and both >= 0.75 * grouped


def draw_size(rng: Generator, low: int, high: int) -> int:
    """Return a log-uniform integer."""
    return int(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_labels(rng: Generator, scores: np.ndarray) -> np.ndarray:
    """Return 1 for the highest 15% to 50% of ``scores``."""
    return (scores > np.quantile(scores, rng.uniform(0.5, 0.85))).astype(int)


def create_frame(values: np.ndarray) -> pd.DataFrame:
    """Return ``values`` with the columns m0, m1 and so on."""
    return pd.DataFrame(values).add_prefix("m")


def insert_column(rng: Generator, frame: pd.DataFrame, values: np.ndarray) -> str:
    """Insert ``values`` at a random position under a random header, and return the header."""
    name = str(rng.choice(HEADERS))
    frame.insert(int(rng.integers(frame.shape[1] + 1)), name, values)
    return name


def simulate_visits(rng: Generator, noise: float, column_count: int) -> Scenario:
    """Return 30 to 200 subjects, each with one random label and up to 8 visits."""
    subject_count, max_visits = draw_size(rng, 30, 200), rng.integers(2, 9)
    min_visits = rng.choice([min(2, max_visits - 1), max_visits])
    subjects = np.repeat(
        np.arange(subject_count), rng.integers(min_visits, max_visits + 1, subject_count)
    )
    if rng.random() < 0.5:
        subjects = rng.permutation(subjects)
    values = rng.normal(size=(subject_count, column_count))[subjects]
    values += noise * rng.normal(size=values.shape)
    values = np.exp(values) if rng.random() < 0.3 else values
    y = draw_labels(rng, rng.random(subject_count))[subjects]
    return Scenario(create_frame(values.round(3)), y, subjects)


def simulate_subject_column(rng: Generator) -> Scenario:
    """Subject ids, as text or numbers, in the table or the sheet."""
    scenario = simulate_visits(rng, rng.uniform(0.05, 1.5), draw_size(rng, 5, 200))
    subjects = np.asarray(scenario.subjects)
    ids = [
        np.char.add("S", subjects.astype(str)),
        subjects + 1,
        rng.choice(90_000, subjects.max() + 1, replace=False)[subjects],
    ][rng.integers(3)]
    if rng.random() < 0.3:
        scenario.sheet = pd.DataFrame({rng.choice(HEADERS): ids.astype(str)})
    else:
        scenario.excluded = [insert_column(rng, scenario.features, ids)]
    return scenario


def simulate_near_duplicates(rng: Generator) -> Scenario:
    """Visits without a subject column."""
    scenario = simulate_visits(rng, rng.uniform(0.02, 0.4), draw_size(rng, 8, 500))
    scenario.may_stop = True
    return scenario


def simulate_constant_columns(rng: Generator) -> Scenario:
    """Visits without a subject column, in which only some baseline columns repeat."""
    scenario = simulate_visits(rng, rng.uniform(0.5, 10), draw_size(rng, 2, 20))
    subjects = np.asarray(scenario.subjects)
    count, decimals = subjects.max() + 1, rng.integers(2)
    baseline = {
        "age": rng.integers(20, 85, count),
        "height": rng.normal(170, 10, count).round(decimals),
        "weight": rng.normal(78, 14, count).round(decimals),
        "sex": rng.choice(["f", "m"], count),
    }
    scenario.features = scenario.features.assign(**{k: v[subjects] for k, v in baseline.items()})
    scenario.may_stop = True
    return scenario


def simulate_copied_rows(rng: Generator) -> Scenario:
    """Exact copies of 2% to 100% of the rows."""
    row_count = draw_size(rng, 50, 1000)
    values = rng.normal(size=(row_count, draw_size(rng, 5, 100))).round(rng.integers(1, 4))
    copies = rng.integers(row_count, size=max(2, int(row_count * rng.uniform(0.02, 1))))
    rows = rng.permutation(np.concatenate([np.arange(row_count), copies]))
    return Scenario(create_frame(values[rows]), draw_labels(rng, rng.random(row_count))[rows], rows)


def simulate_label_copy(rng: Generator) -> Scenario:
    """A recoding, a finer diagnosis, or a column that is filled in only for cases."""
    row_count = draw_size(rng, 60, 2000)
    frame = create_frame(rng.normal(size=(row_count, draw_size(rng, 3, 500))))
    y = draw_labels(rng, rng.random(row_count))
    values = [
        2 - y,
        np.where(y ^ (rng.random(row_count) < 0.005), "treated", "untreated"),
        np.where(y, rng.choice(["adeno", "squamous", "small cell"], row_count), "healthy"),
        np.where(y, rng.exponential(30, row_count), np.nan),
    ][rng.integers(4)]
    return Scenario(frame, y, excluded=[insert_column(rng, frame, values)], may_stop=True)


def simulate_identifier(rng: Generator) -> Scenario:
    """Enrolment numbers with gaps, where the cases were enrolled first."""
    row_count = draw_size(rng, 50, 2000)
    frame = create_frame(rng.normal(size=(row_count, draw_size(rng, 3, 500))))
    ids = rng.choice([1, 1000, 7_000_000]) + np.cumsum(
        rng.integers(1, rng.integers(2, 7), row_count)
    )
    order = rng.permutation(row_count) if rng.random() < 0.5 else np.arange(row_count)
    name = insert_column(rng, frame, ids[order])
    return Scenario(frame, draw_labels(rng, -ids)[order], excluded=[name])


def simulate_clinical_frame(rng: Generator, row_count: int) -> pd.DataFrame:
    """Return rounded, skewed, derived and categorical columns that depend on age and sex."""
    age, is_male = rng.integers(20, 90, row_count), rng.random(row_count) < 0.5
    height = rng.normal(164 + 12 * is_male, 7).round()
    weight = rng.normal(height - 95, 12).round()
    is_smoker = rng.random(row_count) < 0.3
    return pd.DataFrame(
        {
            "age": age,
            "sex": np.where(is_male, "male", "female"),
            "height": height,
            "weight": weight,
            "bmi": (weight / height**2 * 1e4).round(1),
            "sbp": rng.normal(100 + 0.6 * age, 12).round(-1),
            "glucose": rng.lognormal(1.7, 0.2, row_count).round(1),
            "crp": rng.lognormal(1, 1.1, row_count).round(1),
            "platelets": rng.normal(250, 60, row_count).round() * 1000,
            "income": rng.lognormal(10.5, 0.6, row_count).round(),
            "smoker": np.where(is_smoker, "yes", "no"),
            "cigarettes": is_smoker * rng.integers(1, 40, row_count),
            "stage": rng.integers(1, 5, row_count),
        }
    )


def simulate_clinical(rng: Generator) -> Scenario:
    """Clinical columns with missing cells, and a signal from none to strong."""
    row_count = draw_size(rng, 30, 2000)
    frame = simulate_clinical_frame(rng, row_count)
    scores = frame["age"] / 20 + frame["glucose"] + rng.uniform(0.1, 4) * rng.normal(size=row_count)
    frame["crp"] = frame["crp"].mask(rng.random(row_count) < rng.uniform(0, 0.6))
    columns = rng.permutation(frame.columns)[: rng.integers(3, 14)]
    return Scenario(frame[columns], draw_labels(rng, scores.to_numpy()))


def simulate_batches(rng: Generator) -> Scenario:
    """2 to 20 batches or sites, under a neutral header, that shift features and prevalence."""
    level_count = rng.integers(2, 21)
    levels = rng.integers(level_count, size=level_count * draw_size(rng, 12, 60))
    values = rng.normal(size=(len(levels), draw_size(rng, 5, 300)))
    values += rng.uniform(0, 1.5) * rng.normal(size=(level_count, values.shape[1]))[levels]
    scores = rng.normal(size=level_count)[levels] * rng.random() + rng.normal(size=len(levels))
    scenario = Scenario(create_frame(values), draw_labels(rng, scores))
    scenario.features[rng.choice(["origin", "Zentrum", "v3"])] = np.char.add(
        "B", levels.astype(str)
    )
    return scenario


def simulate_omics(rng: Generator) -> Scenario:
    """Counts with latent factors and uneven depth, and genes that separate the classes."""
    row_count, column_count = draw_size(rng, 20, 200), draw_size(rng, 50, 2000)
    y = draw_labels(rng, rng.random(row_count))
    logs = rng.normal(size=(row_count, 4)) @ rng.normal(0, 0.4, (4, column_count))
    logs += rng.normal(2, 2.5, column_count) + rng.normal(0, 0.5, (row_count, 1))
    logs[:, :10] += y[:, None] * rng.uniform(0, 4)
    return Scenario(create_frame(rng.poisson(np.exp(logs) * rng.gamma(3, 1 / 3, logs.shape))), y)


def simulate_coarse(rng: Generator) -> Scenario:
    """A few dependent ordinal columns, in which many rows are equal by chance."""
    row_count, column_count = draw_size(rng, 50, 3000), rng.integers(3, 13)
    latent = rng.normal(size=(row_count, 1)) * rng.random() + rng.normal(
        size=(row_count, column_count)
    )
    values = (latent * rng.uniform(0.4, 2, column_count)).round().clip(0, None)
    scores = latent[:, :3].sum(axis=1) + rng.uniform(1, 4) * rng.normal(size=row_count)
    return Scenario(create_frame(values), draw_labels(rng, scores))


def simulate_strong_signal(rng: Generator) -> Scenario:
    """A perfect continuous marker, a nonlinear boundary, or compact clusters within the classes."""
    row_count = draw_size(rng, 40, 1500)
    values = rng.normal(size=(row_count, draw_size(rng, 2, 30)))
    clusters = rng.integers(6, size=row_count)
    kind = rng.integers(4)
    if kind == 3:
        values += 3 * rng.normal(size=(6, values.shape[1]))[clusters]
    scores = [values[:, 0], values[:, 0] * values[:, 1], (values**2).sum(axis=1), clusters < 2][
        kind
    ]
    y = scores.astype(int) if kind == 3 else draw_labels(rng, scores)
    return Scenario(create_frame(values.round(2)), y)


def simulate_informative_code(rng: Generator) -> Scenario:
    """A text code of 30 to 300 levels that carries the signal."""
    level_count = draw_size(rng, 30, 300)
    levels = rng.integers(level_count, size=level_count * rng.integers(4, 15))
    scores = rng.normal(size=level_count)[levels] * rng.uniform(1, 3) + rng.normal(size=len(levels))
    scenario = Scenario(create_frame(rng.normal(size=(len(levels), 4))), draw_labels(rng, scores))
    insert_column(rng, scenario.features, np.char.add("K", levels.astype(str)))
    return scenario


def is_shift_handled(rng: Generator, has_changed_unit: bool) -> bool:
    """Return whether an older, heavier second cohort stops if and only if a unit changed."""
    training = simulate_clinical_frame(rng, draw_size(rng, 50, 2000))
    new = simulate_clinical_frame(rng, draw_size(rng, 20 if has_changed_unit else 1, 2000))
    new[["age", "weight", "glucose", "crp"]] *= rng.uniform(0.85, 1.25, 4)
    if has_changed_unit:
        factors = {
            "glucose": 18,
            "weight": 2.2,
            "height": 2.54,
            "crp": 10,
            "platelets": 1000,
            "age": 12,
        }
        name = rng.choice(list(factors))
        (new if rng.random() < 0.5 else training)[name] *= factors[name]
    try:
        check_shift(FeatureProfile.from_features(training), new)
    except InputError:
        return has_changed_unit
    return not has_changed_unit


def _judge(simulate: Callable[[Generator], Scenario]) -> Callable[[Generator], bool]:
    return lambda rng: simulate(rng).is_handled()


#: For each kind of table, a function that draws one and returns whether the checks were right.
LEAKS = {
    "subject column": _judge(simulate_subject_column),
    "near-duplicates": _judge(simulate_near_duplicates),
    "constant columns": _judge(simulate_constant_columns),
    "copied rows": _judge(simulate_copied_rows),
    "label copy": _judge(simulate_label_copy),
    "identifier": _judge(simulate_identifier),
    "changed unit": lambda rng: is_shift_handled(rng, has_changed_unit=True),
}
CLEAN = {
    "clinical": _judge(simulate_clinical),
    "batches": _judge(simulate_batches),
    "omics": _judge(simulate_omics),
    "coarse columns": _judge(simulate_coarse),
    "strong signal": _judge(simulate_strong_signal),
    "informative code": _judge(simulate_informative_code),
    "second cohort": lambda rng: is_shift_handled(rng, has_changed_unit=False),
}
