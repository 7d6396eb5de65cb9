"""The classifier registry: the one definition of each classifier name.

A built-in classifier's module is imported on first use, so listing the names is cheap.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from skewtune.errors import InputError

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


class ParameterRange(NamedTuple):
    """The inclusive bounds of a hyperparameter, and the value that a search tries first."""

    low: float
    high: float
    default: float
    log: bool = False
    integer: bool = False


@dataclass(frozen=True)
class ClassifierDefinition:
    """What a classifier name means in every command and estimator.

    A definition pickles, so it can be sent to a worker process in which it is not registered.

    Parameters
    ----------
    name : str
    make_estimator : callable
        Takes a seed or None, and returns an unfitted scikit-learn classifier.
    make_learner : callable, optional
        Takes a ``Task`` and returns a ``Learner``: the same model, compiled for many fits on
        subsets of the rows. If it is absent or returns None, the estimator is used.
    make_augmented_learner : callable, optional
        Takes a ``Task`` and returns an ``AugmentedLearner``: the same model, compiled for many
        fits on all rows plus synthetic ones. If it is absent or returns None, the learner is used.
    search_space : mapping of str to ParameterRange, optional
        The hyperparameters worth tuning, by their names in the estimator's ``set_params``.
    uses_all_features : bool, default=False
        Whether a pipeline skips feature selection by default.
    max_tuning_rows : int, optional
        The most training rows, after resampling, that a search over resamplers accepts.
    """

    name: str
    make_estimator: Callable[[int | None], BaseEstimator]
    make_learner: Callable[..., Any] | None = None
    make_augmented_learner: Callable[..., Any] | None = None
    search_space: Mapping[str, ParameterRange] = field(default_factory=dict)
    uses_all_features: bool = False
    max_tuning_rows: int | None = None


#: Each name's definition, or its location in this package as ``module:attribute``.
_DEFINITIONS: dict[str, ClassifierDefinition | str] = {
    "knn": "knn:KNN",
    "nb": "naive_bayes:NAIVE_BAYES",
    "logistic": "logistic:LOGISTIC",
    "ridge": "ridge:RIDGE",
    "elastic-net": "elastic_net:ELASTIC_NET",
    "tree": "forest:TREE",
    "forest": "forest:FOREST",
    "svm": "svm:SVM",
    "c50": "c50:C50",
    "lda": "lda:LDA",
    "extra-trees": "tree_ensembles:EXTRA_TREES",
    "boosting": "tree_ensembles:BOOSTING",
}
#: The classifiers of Yang et al. (2009), with Weka's settings. Help texts do not list them.
_WEKA_DEFINITIONS = {
    "J48": "forest:WEKA_J48",
    "3NN": "knn:WEKA_3NN",
    "NB": "naive_bayes:WEKA_NAIVE_BAYES",
    "RF5": "forest:WEKA_RF5",
    "LOG": "logistic:WEKA_LOGISTIC",
    "1NN": "knn:WEKA_1NN",
    "7NN": "knn:WEKA_7NN",
    "SMO": "svm:WEKA_SMO",
    "RF10": "forest:WEKA_RF10",
    "RBFNet": "rbf_network:WEKA_RBF_NETWORK",
}
#: The ten classifiers that evaluate the samplers in that paper.
YANG_CLASSIFIERS = tuple(_WEKA_DEFINITIONS)
#: The five of them that score a subset.
YANG_COMMITTEE = YANG_CLASSIFIERS[:5]


def register_classifier(definition: ClassifierDefinition) -> ClassifierDefinition:
    """Make ``definition.name`` available in this process, and return the definition."""
    if definition.name in _DEFINITIONS or definition.name in _WEKA_DEFINITIONS:
        raise InputError(f"Classifier {definition.name!r} is already registered; use another name.")
    _DEFINITIONS[definition.name] = definition
    return definition


def unregister_classifier(name: str) -> None:
    """Remove a classifier that `register_classifier` added."""
    del _DEFINITIONS[name]


def get_classifier_names() -> tuple[str, ...]:
    """Return the registered names, apart from `YANG_CLASSIFIERS`."""
    return tuple(_DEFINITIONS)


def get_classifier(name: str) -> ClassifierDefinition:
    """Return the definition of ``name``."""
    entry = _DEFINITIONS.get(name) or _WEKA_DEFINITIONS.get(name)
    if entry is None:
        raise make_unknown_classifier_error(name)
    if isinstance(entry, ClassifierDefinition):
        return entry
    module, attribute = entry.split(":")
    return getattr(import_module(f"{__package__}.{module}"), attribute)


def make_unknown_classifier_error(classifier: object) -> InputError:
    """Return the error for a value that is neither a registered name nor an estimator."""
    return InputError(
        f"Unknown classifier {classifier!r}. "
        f"Choose from {', '.join(_DEFINITIONS)}, or pass a scikit-learn classifier."
    )
