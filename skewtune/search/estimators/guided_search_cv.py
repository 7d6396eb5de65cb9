"""``GuidedSearchCV``: ``RandomizedSearchCV`` with candidates from the guided optimiser."""

import re
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any, Literal, Self

import numpy as np
from joblib import parallel_config
from sklearn.model_selection import ParameterSampler, RandomizedSearchCV

from skewtune.algorithms.numerics.blas import limit_blas_threads
from skewtune.algorithms.optimisers.guided import GuidedMPA
from skewtune.algorithms.validation import check_choice, check_number, resolve_seed
from skewtune.errors import InputError
from skewtune.search.cluster import ray_session
from skewtune.search.spaces.distributions import convert_distributions

type Candidate = dict[str, Any]
type Results = dict[str, Any]

_ALL_FITS_FAILED = re.compile(r"\s*All the \d+ fits failed")
#: What `fit` entered for the search alone. It is no attribute, since workers receive ``self``.
_search_scope: ContextVar[ExitStack] = ContextVar("search_scope")


class GuidedSearchCV(RandomizedSearchCV):
    """Cross-validated search in which earlier scores guide the next candidates.

    It takes the parameters of ``sklearn.model_selection.RandomizedSearchCV``, with ``n_iter=50``
    by default, and has the same attributes and methods. With several metrics, the one that
    ``refit`` names guides the search, or else the first. ``best_score_`` is a tuning score, which
    overstates performance.

    Parameters
    ----------
    batch_size : int, default=2
        How many candidates are proposed together, after the initial 8. At most ``batch_size``
        times the number of folds fits run in parallel. Unlike ``n_jobs``, it changes the results.
    execution : {"local", "ray"}, default="local"
        Whether the fits run through joblib or as Ray tasks, with the same results. On Ray,
        ``n_jobs=None`` means every core.
    address : str, optional
        With ``execution="ray"``, a running cluster's ``HOST:PORT`` or ``"auto"``. By default the
        Ray that this process uses, or else a private one that ends with ``fit``.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> search = GuidedSearchCV(SVC(), {"C": loguniform(1e-3, 1e3)}, n_iter=10, random_state=0)
    >>> len(search.fit(*load_iris(return_X_y=True)).cv_results_["params"])
    10
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 50,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[Results], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: int | np.random.RandomState | None = None,
        error_score: float | Literal["raise"] = np.nan,
        return_train_score: bool = False,
        batch_size: int = 2,
        execution: Literal["local", "ray"] = "local",
        address: str | None = None,
    ) -> None:
        super().__init__(
            estimator,
            param_distributions,
            n_iter=n_iter,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            random_state=random_state,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.batch_size = batch_size
        self.execution = execution
        self.address = address

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Run the search, as ``RandomizedSearchCV.fit`` does. ``params`` may include ``groups``."""
        check_number("batch_size", self.batch_size, 1, integer=True)
        check_choice("execution", self.execution, ("local", "ray"))
        if self.address and self.execution != "ray":
            raise InputError(f"address={self.address!r} needs execution='ray'.")
        with ExitStack() as session, ExitStack() as scope, _search_scope.set(scope):
            if self.execution == "ray":
                from skewtune.search.execution.ray_backend import RayTaskBackend

                session.enter_context(ray_session(self.address))
                scope.enter_context(parallel_config(backend=RayTaskBackend()))
            return super().fit(X, y, **params)

    def _run_search(self, evaluate_candidates: Any, *, callback_ctx: Any = None) -> None:
        """Implement scikit-learn's hook for custom searches."""
        # The search's `Parallel` has its backend by now; the refit must not inherit it.
        _search_scope.get().close()
        sampler = ParameterSampler(self.param_distributions, self.n_iter + 1)
        seed = resolve_seed(self.random_state)
        if len(sampler) <= self.n_iter:  # The lists are small enough to try every combination.
            return super()._run_search(evaluate_candidates, callback_ctx=callback_ctx)
        space = convert_distributions(self.param_distributions, seed)
        if not space.dimension:
            return super()._run_search(evaluate_candidates, callback_ctx=callback_ctx)
        optimiser = GuidedMPA(
            space.dimension,
            budget=self.n_iter,
            seed=seed,
            synchronous=False,
            coordinates=list(space.parameters.values()),
            conditions=space.conditions,
        )
        context = callback_ctx.subcontext(task_name="search", max_subtasks=None)
        context.call_on_fit_task_begin(estimator=self)
        evaluator = _BatchEvaluator(self, evaluate_candidates, context)
        count = max(self.batch_size, optimiser.population_size)
        while not optimiser.finished:
            with limit_blas_threads():
                ids, points = optimiser.ask(count)
            candidates = [config["params"] for config in space.decode(points)]
            optimiser.tell(ids, -evaluator.score_batch(ids.tolist(), candidates))
            count = self.batch_size
        evaluator.add_failed_batches()
        context.call_on_fit_task_end(estimator=self)


class _FixedSplits:
    """A splitter's first splits. A shuffling splitter would give each batch other folds."""

    def __init__(self, cv: Any) -> None:
        self._cv = cv
        self._splits: list[Any] = []

    def split(self, *arguments: Any, **params: Any) -> list[Any]:
        self._splits = self._splits or list(self._cv.split(*arguments, **params))
        return self._splits


class _BatchEvaluator:
    """Calls ``evaluate_candidates``, which raises and records nothing if all its fits fail."""

    def __init__(self, search: GuidedSearchCV, evaluate_candidates: Any, context: Any) -> None:
        self._search, self._evaluate_candidates, self._context = (
            search,
            evaluate_candidates,
            context,
        )
        self._cv = _FixedSplits(search.cv) if hasattr(search.cv, "split") else None
        self._results: Results = {}
        self._recorded_ids: list[int] = []
        self._failed: dict[int, Candidate] = {}

    def score_batch(self, ids: list[int], candidates: list[Candidate]) -> np.ndarray:
        """Return each candidate's mean test score, or NaN if all its fits failed."""
        try:
            with warnings.catch_warnings():
                if ids[-1] < self._search.n_iter - 1:  # The warning covers all earlier batches too.
                    warnings.filterwarnings("ignore", "One or more of the .* are non-finite")
                self._evaluate(ids, candidates)
        except ValueError as error:
            if self._search.error_score == "raise" or not _ALL_FITS_FAILED.match(str(error)):
                raise
            self._failed.update(zip(ids, candidates, strict=True))
            return np.full(len(ids), np.nan)
        keys = [key for key in self._results if key.startswith("mean_test_")]
        key = next((key for key in keys if key == f"mean_test_{self._search.refit}"), keys[0])
        # A numeric error_score, such as 0 beside negative scores, must not attract the search.
        return np.where(self._find_fitted(), self._results[key], np.nan)[-len(ids) :]

    def add_failed_batches(self) -> None:
        """Record the failed batches by repeating them beside a candidate that is known to fit."""
        if not self._failed:
            return
        ids, candidates = list(self._failed), list(self._failed.values())
        if self._results:
            times = np.where(self._find_fitted(), self._results["mean_fit_time"], np.inf)
            ids.append(-1)
            candidates.append(self._results["params"][times.argmin()])
        self._evaluate(ids, candidates)
        # `fit` keeps this very dict as cv_results_. Drop the repeat, and restore the order.
        rows = [row for row in np.argsort(self._recorded_ids) if self._recorded_ids[row] >= 0]
        for key, column in self._results.items():
            if key.startswith("rank_") and ids[-1] < 0:
                column -= column > column[-1]
            self._results[key] = [column[row] for row in rows] if key == "params" else column[rows]

    def _evaluate(self, ids: list[int], candidates: list[Candidate]) -> None:
        context = self._context.subcontext(
            task_name="batch",
            max_subtasks=len(ids) * self._search.n_splits_,
            sequential_subtasks=False,
        ).call_on_fit_task_begin(estimator=self._search)
        try:
            self._results = self._evaluate_candidates(candidates, cv=self._cv, callback_ctx=context)
        finally:
            context.call_on_fit_task_end(estimator=self._search)
        self._recorded_ids += ids

    def _find_fitted(self) -> np.ndarray:
        """Return which candidates had a successful fit: a failed one has a score time of 0."""
        return self._results["mean_score_time"] > 0
