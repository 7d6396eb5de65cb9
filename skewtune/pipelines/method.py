"""What defines a method of handling class imbalance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from skewtune.algorithms.learners import Classifier
from skewtune.pipelines.data import PreparedData
from skewtune.search.execution.search_config import SearchConfig
from skewtune.search.objective import Objective
from skewtune.search.objectives.sampler import SamplerObjective
from skewtune.search.spaces.space import Dimension


@dataclass(frozen=True, eq=False, repr=False)
class Method:
    """A method's resampler, classifier and tuning, for ``search``, ``compare`` and ``fit`` alike.

    Parameters
    ----------
    description : str
        Completes a sentence such as "We compared ...".
    name : str
        Set by the registry.
    sampler : callable, optional
        ``sampler(random_state=seed, **params)`` returns an object with ``fit_resample``, such as
        an imbalanced-learn sampler. ``params`` are the tuned parameters, if any.
    classifier : callable, optional
        Called like ``sampler``, for a method that brings its own classifier.
    estimator : callable, optional
        ``estimator(spec, seed)`` returns a classifier that is fitted to the raw table, in place of
        every other step but calibration and the decision rule.
    uses_class_weights : bool
        Whether the classifier is fitted with the same total weight for every class.
    tunes_threshold : bool
        Whether the method's own decision rule is the threshold with the best held-out F1.
    space : mapping of str to Dimension, optional
        The sampler's parameters to tune, for the classifier's F1 on inner folds.
    objective : callable, optional
        ``objective(data, classifier)`` returns an `Objective`, in place of the one for ``space``.
    search_config : SearchConfig
        The default searcher, budget and population.
    selects_rows : bool
        Whether the objective's ``select_rows`` chooses rows, once for all classifiers.
    score_metrics : tuple of str
        The metrics whose mean the tuning score is.
    optimiser : callable, optional
        ``optimiser(objective, search_config)`` returns the best parameters and their score, in
        place of skewtune's own search.
    """

    description: str
    name: str = ""
    sampler: Callable[..., Any] | None = None
    classifier: Callable[..., Any] | None = None
    estimator: Callable[[Any, int], Any] | None = None
    uses_class_weights: bool = False
    tunes_threshold: bool = False
    space: Mapping[str, Dimension] | None = None
    objective: Callable[[PreparedData, Classifier | None], Objective] | None = None
    search_config: SearchConfig = SearchConfig("prmpa", budget=60, seed=0, population_size=10)  # noqa: RUF009
    selects_rows: bool = False
    score_metrics: tuple[str, ...] = ("f1",)
    optimiser: Callable[[Objective, SearchConfig], tuple[dict[str, Any], float]] | None = None

    def __repr__(self) -> str:
        return f"<Method {self.name!r}: {self.description}>"

    @property
    def takes_classifier(self) -> bool:
        """False when the method brings a classifier of its own."""
        return self.classifier is None and self.estimator is None

    @property
    def runs_search(self) -> bool:
        return self.space is not None or self.objective is not None

    @property
    def tuned_for(self) -> tuple[str, ...]:
        """The metrics whose mean tuning maximises; empty if the method tunes nothing."""
        return self.score_metrics if self.runs_search or self.tunes_threshold else ()

    def create_objective(self, data: PreparedData, classifier: Classifier | None) -> Objective:
        """Return the objective on the inner folds of ``data``."""
        if self.objective is not None:
            return self.objective(data, classifier)
        assert self.sampler is not None and self.space is not None
        return SamplerObjective(self.sampler, self.space, data.folds, classifier, data.seed)
