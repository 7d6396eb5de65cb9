"""The estimator: its parameters, where its search runs, and what it reports."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from skewtune.algorithms.decision import fit_mcc_rule
from skewtune.algorithms.preprocessing.assay import AssayTransform
from skewtune.algorithms.preprocessing.preparer import TablePreparer, convert_to_frame
from skewtune.algorithms.validation import (
    align_by_index,
    check_groups,
    check_labels,
    check_number,
    resolve_seed,
)
from skewtune.errors import InputError
from skewtune.pipelines.auto.candidates import (
    PORTFOLIO_SIZE,
    Candidate,
    create_portfolio,
)
from skewtune.pipelines.auto.ensemble import WeightedEnsemble, select_members
from skewtune.pipelines.auto.explanation import explain_model
from skewtune.pipelines.auto.members import Member
from skewtune.pipelines.auto.search import (
    CandidateSpace,
    PipelineObjective,
    choose_finalists,
    search_candidates,
)
from skewtune.pipelines.auto.validation import (
    CrossValidator,
    PreparedSample,
    Sample,
    limit_threads,
    make_inner_splits,
)
from skewtune.search.execution.config import ExecutionConfig
from skewtune.search.execution.search_config import SEARCHERS
from skewtune.stored_types import register_stored_type

_MAX_SEARCH_ROWS = 3000


@register_stored_type(
    "auto_classifier",
    (
        *("assay", "n_features", "covariates", "budget", "searcher", "repeats", "max_rows"),
        *("execution", "address", "n_jobs", "random_state", "verbose"),
        *("classes_", "class_counts_", "ensemble_", "decision_rule_", "feature_importances_"),
        *("evaluation_records_", "member_records_", "best_params_", "best_score_"),
        *("n_folds_", "n_repeats_", "n_rows_searched_", "n_rows_fitted_", "untested_classes_"),
    ),
)
class AutoClassifier(ClassifierMixin, BaseEstimator):
    """A calibrated ensemble for a raw, imbalanced table.

    Six pipelines that suit the table's shape are cross-validated, weighted and calibrated. A larger
    ``budget`` also searches the registered classifiers and resamplers, and adds a pipeline only if
    it clearly lowers the held-out loss. ``predict`` uses the threshold with the highest expected
    MCC, so it may call a class whose probability is under 0.5.

    Raw counts, missing cells, text columns, tens of thousands of features and several classes need
    no preparation.

    Parameters
    ----------
    assay : {"auto", "counts", "proportions", "intensities", "none"}, default="auto"
        The per-sample transform; ``"auto"`` recognises it from the values.
    n_features : int, optional
        How many columns forward selection keeps, refitted in each inner fold. By default, all.
    covariates : sequence of column labels, default=()
        Columns that are always kept, do not count towards ``n_features`` and get no assay
        transform.
    budget : int, default=6
        The number of pipelines to try. The first six are the portfolio.
    searcher : {"guided", "prmpa", "mpa", "random"}, default="guided"
    repeats : int, optional
        How many times the inner folds are drawn. By default twice up to 100 rows, and else once.
    max_rows : int, default=30_000
        The most rows that the model learns from. The largest classes are subsampled to fit,
        and the probabilities corrected for that. The search uses at most 3,000.
    execution : {"local", "batch", "trial"}, default="local"
        Where the search runs: in this process, or on Ray, as one Tune trial that spreads the
        pipelines over the workers or as a trial for each pipeline. The model is the same.
    address : str, optional
        The Ray cluster to join. By default a running Ray is used, or a private one started.
    n_jobs : int, optional
        Threads, by default 1; on Ray, workers, by default all. -1 means every core.
    random_state : int, RandomState or None, default=None
    verbose : bool, optional
        Whether a search shows its progress. By default only a long one does.

    Attributes
    ----------
    classes_ : ndarray
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each input column's share in the members' coefficients and split gains.
    best_params_ : dict
        The best single pipeline: ``classifier``, ``features``, ``resampling`` and ``settings``.
    best_score_ : float
        Its tuning score. That is optimistic, and no estimate of performance.
    decision_rule_ : DecisionRule
    held_out_probabilities_ : ndarray of shape (n_samples, n_classes)
        Calibrated out-of-fold probabilities of the training rows; NaN if a row was not held out.
        A model file omits them.
    n_folds_, n_repeats_ : int
        A class with fewer than five rows or groups lowers the number of folds.
    untested_classes_ : ndarray
        Those of several classes that have just one row or group, and so were never held out.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = AutoClassifier(budget=3, random_state=0).fit(X, y)
    >>> model.evaluations_["classifier"].tolist()
    ['ridge', 'extra-trees', 'boosting']
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        assay: str = "auto",
        n_features: int | None = None,
        covariates: Sequence[Any] = (),
        budget: int = PORTFOLIO_SIZE,
        searcher: str = "guided",
        repeats: int | None = None,
        max_rows: int = 30_000,
        execution: str = "local",
        address: str | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.assay = assay
        self.n_features = n_features
        self.covariates = covariates
        self.budget = budget
        self.searcher = searcher
        self.repeats = repeats
        self.max_rows = max_rows
        self.execution = execution
        self.address = address
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Cross-validate, weight and calibrate. ``groups`` stay whole in every inner fold."""
        self._check_parameters()
        seed, (classes, whole) = resolve_seed(self.random_state), _check_sample(X, y, groups)
        if np.bincount(whole.y).min() < 2 or groups is not None:
            # Splitting on the labels refuses a class that is too small for folds by its name.
            make_inner_splits(classes[whole.y], 2, whole.groups, seed)
        rows = whole.choose_rows(self.max_rows, seed)
        sample = whole if len(rows) == len(whole.y) else whole.take(rows)
        with limit_threads():
            validator = self._create_validator(sample, seed)
            training = validator.prepared.training
            portfolio = create_portfolio(*training.matrices.softened.shape)
            portfolio = dict([*portfolio.items()][: self.budget])
            searched = self._run_search(validator, sample, seed)
            finalists = choose_finalists(searched)
            scores = {
                candidate: validator.compute_score(candidate)
                for candidate in [*portfolio, *finalists]
            }
            candidates, stack = select_members(validator, portfolio, finalists, len(searched))
            members = validator.map_in_threads(
                lambda candidate: Member.fit(candidate, training)[0], candidates
            )

        counts, factors = np.bincount(whole.y), stack.weights * stack.scales
        # Sampling a class at a rate r multiplies its odds by r and changes nothing else.
        class_weights = counts / np.bincount(sample.y)
        intercepts = stack.calibration.intercepts + np.log(class_weights)
        calibration = replace(stack.calibration, intercepts=intercepts)
        margins = np.tensordot(factors, [*map(validator.compute_margins, candidates)], axes=1)
        probabilities = calibration.probabilities(margins)
        priors = counts / counts.sum()
        self.decision_rule_ = fit_mcc_rule(probabilities, priors, class_weights[validator.y])
        means = pd.DataFrame(probabilities).groupby(rows[validator.rows]).mean()
        self.held_out_probabilities_ = means.reindex(range(len(whole.y))).to_numpy(copy=True)

        prepared = validator.prepared
        self.ensemble_ = WeightedEnsemble(
            prepared.preparer, prepared.scaler, members, factors, calibration
        )
        self.feature_importances_ = self.ensemble_.compute_importances(stack.weights)
        evaluations = [*((candidate, scores[candidate]) for candidate in portfolio), *searched]
        self.evaluation_records_ = [
            candidate.to_dict() | {"score": score} for candidate, score in evaluations
        ]
        self.member_records_ = [
            candidate.to_dict() | {"score": scores[candidate], "weight": float(weight)}
            for candidate, weight in zip(candidates, stack.weights, strict=True)
        ]
        best = max(scores, key=scores.__getitem__)
        self.best_params_, self.best_score_ = best.to_dict(), scores[best]
        self.classes_, self.class_counts_ = classes, counts
        self.n_folds_, self.n_repeats_ = validator.n_folds, validator.repeats
        self.n_rows_fitted_ = len(rows)
        self.n_rows_searched_ = min(len(rows), _MAX_SEARCH_ROWS) if searched else 0
        self.untested_classes_ = np.delete(classes, validator.y)
        return self

    def refit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Return a copy whose members are fitted once to other rows or columns, with no folds.

        The copy keeps the weights, calibration and threshold, so use it only to rank rows. It
        follows the present ``assay``, ``n_features`` and ``covariates``.
        """
        check_is_fitted(self)
        seed, (classes, sample) = resolve_seed(self.random_state), _check_sample(X, y, groups)
        if len(classes) != len(self.classes_):
            raise InputError(f"y has {len(classes)} classes; refit needs {len(self.classes_)}.")
        if len(sample.y) > self.max_rows:
            sample = sample.take(sample.choose_rows(self.max_rows, seed))
        with limit_threads():
            prepared = PreparedSample.fit(self._create_preparer(), sample, seed)
            candidates = map(Candidate.from_dict, self.member_records_)
            members = [Member.fit(candidate, prepared.training)[0] for candidate in candidates]
        model = copy(self)
        model.ensemble_ = replace(
            self.ensemble_, preparer=prepared.preparer, scaler=prepared.scaler, members=members
        )
        weights = np.array([record["weight"] for record in self.member_records_])
        model.feature_importances_ = model.ensemble_.compute_importances(weights)
        return model

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return probabilities that hold at the class frequencies of the training table."""
        check_is_fitted(self)
        return self.ensemble_.predict_proba(convert_to_frame(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each row's class, by the rule with the highest expected MCC."""
        probabilities = self.predict_proba(X)
        return self.classes_[self.decision_rule_.predict(probabilities)]

    def transform_assay(self, X: ArrayLike) -> pd.DataFrame:
        """Return the required columns after the assay transform alone, in training order."""
        check_is_fitted(self)
        return self.preparer_.transform_assay(X)

    def explain(self) -> str:
        """Say in words what was chosen, and why."""
        check_is_fitted(self)
        return explain_model(self)

    @property
    def preparer_(self) -> TablePreparer:
        """The fitted preparer."""
        return self.ensemble_.preparer

    @property
    def assay_(self) -> AssayTransform:
        """The assay's ``kind``, and its transform, which ``describe()`` states in one line."""
        return self.preparer_.assay_

    @property
    def n_features_in_(self) -> int:
        """The number of input columns."""
        return self.preparer_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the input columns, if they are all strings."""
        return self.preparer_.feature_names_in_

    @property
    def required_columns_(self) -> np.ndarray:
        """The sorted indices of the input columns that prediction reads."""
        return self.preparer_.required_columns_

    @property
    def sources_(self) -> np.ndarray:
        """The sorted indices of the input columns that reach a member."""
        return np.unique(
            np.concatenate([*map(self.ensemble_.find_sources, self.ensemble_.members)])
        )

    # The tables are built on access, since a model file cannot hold a DataFrame.
    @property
    def evaluations_(self) -> pd.DataFrame:
        """One row for each pipeline tried, in order."""
        return pd.DataFrame(self.evaluation_records_).rename_axis("evaluation").reset_index()

    @property
    def members_(self) -> pd.DataFrame:
        """The pipelines in the ensemble, with their tuning scores and weights."""
        return pd.DataFrame(self.member_records_)

    @property
    def threshold_(self) -> float | None:
        """With two classes, the probability of ``classes_[1]`` above which it is predicted."""
        return self.decision_rule_.threshold

    def _check_parameters(self) -> None:
        check_number("budget", self.budget, 1, integer=True)
        check_number("max_rows", self.max_rows, 1000, integer=True)
        for name in "repeats", "n_features":
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 1, integer=True)
        if self.n_jobs not in (None, -1):
            check_number("n_jobs", self.n_jobs, 1, integer=True)
        choices = {
            "searcher": [name for name in SEARCHERS if name != "bpso"],
            "execution": ["local", "batch", "trial"],
        }
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                raise InputError(f"{name} must be one of {', '.join(allowed)}; got {value!r}.")
        if self.address and self.execution == "local":
            raise InputError("execution='local' does not use Ray's address; pass 'batch'.")

    def _create_preparer(self) -> TablePreparer:
        return TablePreparer(
            n_features=self.n_features,
            selector="forward",
            assay=self.assay,
            covariates=self.covariates,
            informative_missing=True,
        )

    def _create_validator(self, sample: Sample, seed: int) -> CrossValidator:
        return CrossValidator(
            self._create_preparer(),
            sample,
            seed=seed,
            n_splits=5 if len(sample.y) <= _MAX_SEARCH_ROWS else 3,
            repeats=self.repeats or (2 if len(sample.y) <= 100 else 1),
            n_jobs=effective_n_jobs(self.n_jobs) if self.execution == "local" else 1,
        )

    def _run_search(
        self, validator: CrossValidator, sample: Sample, seed: int
    ) -> list[tuple[Candidate, float]]:
        """Return the candidates that the budget allows beyond the portfolio, with their scores."""
        if self.budget <= PORTFOLIO_SIZE:
            return []
        if len(sample.y) > _MAX_SEARCH_ROWS:
            rows = sample.choose_rows(_MAX_SEARCH_ROWS, seed)
            validator = self._create_validator(sample.take(rows), seed)
        execution = None
        if self.execution != "local":
            worker_count = None if self.n_jobs == -1 else self.n_jobs
            execution = ExecutionConfig(self.execution, worker_count, self.address)
        objective = PipelineObjective(validator, CandidateSpace(len(sample.y)))
        budget = self.budget - PORTFOLIO_SIZE
        return search_candidates(objective, self.searcher, budget, seed, execution, self.verbose)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _check_sample(X: Any, y: Any, groups: Any) -> tuple[np.ndarray, Sample]:
    """Return the sorted classes, and the rows with their class and group codes."""
    table = convert_to_frame(X)
    classes, codes = check_labels(align_by_index(table, y), len(table))
    group_codes = check_groups(align_by_index(table, groups, "groups"), len(table))
    return classes, Sample(table, codes, group_codes)
