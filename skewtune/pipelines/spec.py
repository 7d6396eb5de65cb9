"""The description of a pipeline that ``compare`` scores and ``fit`` ships."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from skewtune.algorithms.classifiers.registry import get_classifier
from skewtune.algorithms.learners import Classifier, make_classifier
from skewtune.algorithms.preprocessing.preparer import TablePreparer
from skewtune.algorithms.validation import check_choice, check_number, describe_estimator
from skewtune.errors import InputError
from skewtune.pipelines.options import ASSAYS, FEATURE_KEYWORDS, RULES
from skewtune.pipelines.registry import get_method

#: The classifier's name in results, for a method that brings its own.
BUILT_IN = "built-in"


def format_label(method: str, classifier: str) -> str:
    """Return a pipeline's name, from the ``method`` and ``classifier`` columns of results."""
    return method if classifier == BUILT_IN else f"{method} + {classifier}"


@dataclass(frozen=True, eq=False)
class PipelineSpec:
    """Every setting of a pipeline: preprocessing, method, classifier, calibration and rule.

    Parameters
    ----------
    method : str or Method, default="none"
        A name is replaced by its `Method`.
    classifier : str or estimator, default="logistic"
        A name is replaced by its definition. Ignored by methods that bring their own.
    rule : {"mcc", "balanced", "method"}, default="mcc"
        From calibrated risk to a class: the threshold with the best expected MCC, the prevalence,
        or the method's own uncalibrated call.
    sensitivity, specificity : float, optional
        In place of ``rule``, the threshold that reaches this value on held-out training rows.
    n_features : int, "auto", "all" or "minimal", default="auto"
        How many features are selected. "auto" is all for ``auto``, ``ridge`` and ``elastic-net``,
        and otherwise 50 of a wide table. "minimal" is the smallest panel within one standard
        error of the best size, on inner folds.
    assay : {"auto", "counts", "proportions", "intensities", "none"}, default="auto"
        The per-sample transform.
    covariates : sequence of str
        Columns that are always in the model, besides ``n_features`` others.
    budget : int, optional
        Evaluations for a self-tuning method; by default, the method's own.
    selector : {"auto", "mrmr", "forward"}, default="auto"
        "auto" becomes forward selection for "minimal", ``auto``, ``ridge`` and ``elastic-net``, and
        otherwise mRMR.
    scale, informative_missing, calibrate : bool, default=True
        False reproduces a paper that omits the step. Without calibration, ``rule`` is "method".
    classifier_name : str, optional
        The classifier's name in results.
    """

    method: Any = "none"
    classifier: Classifier = "logistic"
    rule: str = "mcc"
    sensitivity: float | None = None
    specificity: float | None = None
    n_features: int | str | None = "auto"
    assay: str = "auto"
    covariates: Sequence[str] = ()
    budget: int | None = None
    selector: str = "auto"
    scale: bool = True
    informative_missing: bool = True
    calibrate: bool = True
    classifier_name: str = ""

    def __post_init__(self) -> None:
        method = get_method(self.method) if isinstance(self.method, str) else self.method
        classifier = self.classifier
        # A definition, unlike a name registered at run time, is valid in a worker process too.
        classifier = get_classifier(classifier) if isinstance(classifier, str) else classifier
        make_classifier(classifier)
        name = self.classifier_name or describe_estimator(self.classifier)
        covariates = [self.covariates] if isinstance(self.covariates, str) else self.covariates
        normalised = {
            "method": method,
            "classifier": classifier,
            "classifier_name": name if method.takes_classifier else BUILT_IN,
            "n_features": "all" if self.n_features is None else self.n_features,
            "covariates": tuple(covariates),
        }
        for field, value in normalised.items():
            object.__setattr__(self, field, value)
        if self.selector == "auto":
            is_forward = self.n_features == "minimal" or self._uses_all_features or method.estimator
            object.__setattr__(self, "selector", "forward" if is_forward else "mrmr")
        self._validate_options()

    def _validate_options(self) -> None:
        check_choice("rule", self.rule, RULES)
        check_choice("assay", self.assay, ASSAYS)
        if isinstance(self.n_features, str):
            check_choice("n_features", self.n_features, FEATURE_KEYWORDS)
        else:
            check_number("n_features", self.n_features, 1, integer=True)
        if self.budget is not None:
            check_number("budget", self.budget, 1, integer=True)
        targets = [
            name for name in ("sensitivity", "specificity") if getattr(self, name) is not None
        ]
        for name in targets:
            check_number(name, getattr(self, name), 0.01, 1)
        if len(targets) + (self.rule != "mcc") > 1:
            raise InputError("Give only one of --rule, --sensitivity and --specificity.")

    def validate_class_count(self, class_count: int) -> None:
        """Raise `InputError` if the decision rule does not apply to this many classes."""
        if class_count > 2 and (self.sensitivity or self.specificity):
            raise InputError(
                f"--sensitivity and --specificity need 2 classes, and the table has {class_count}. "
                "Name one with --positive, or use --rule."
            )

    @property
    def method_name(self) -> str:
        return self.method.name

    @property
    def key(self) -> tuple[str, str]:
        """The ``method`` and ``classifier`` columns of results."""
        return self.method_name, self.classifier_name

    @property
    def label(self) -> str:
        return format_label(*self.key)

    def create_preparer(self) -> TablePreparer:
        """Return the unfitted preprocessing step. ``n_features`` must not be "minimal"."""
        n_features: Any = self.n_features
        if n_features == "all" or (n_features == "auto" and self._uses_all_features):
            n_features = None
        return TablePreparer(
            scale=self.scale,
            n_features=n_features,
            selector=self.selector,
            assay=self.assay,
            covariates=self.covariates,
            informative_missing=self.informative_missing,
        )

    @property
    def _uses_all_features(self) -> bool:
        return self.method.takes_classifier and getattr(self.classifier, "uses_all_features", False)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as JSON data, from which a spec of registered names is rebuilt."""
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        return settings | {
            "method": self.method_name,
            "classifier": describe_estimator(self.classifier),
            "covariates": list(self.covariates),
        }
