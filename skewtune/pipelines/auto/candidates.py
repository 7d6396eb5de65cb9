"""A pipeline that may join the ensemble, and the portfolio that is always tried."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from skewtune.algorithms.classifiers.registry import (
    ClassifierDefinition,
    get_classifier,
)
from skewtune.pipelines.registry import get_method

PORTFOLIO_SIZE = 6

# Fewer rows cannot support deep interactions.
_MIN_DEEP_ROWS = 1500


@dataclass(frozen=True)
class Candidate:
    """One pipeline: a view of the table, a treatment of its imbalance, and a classifier."""

    classifier: str
    features: str
    resampling: str
    settings: tuple[tuple[str, float], ...]
    definition: ClassifierDefinition = field(compare=False)
    sampler: Callable[..., Any] | None = field(default=None, compare=False)

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        """Invert `to_dict`, looking the names up in the registries."""
        name, resampling = record["classifier"], record["resampling"]
        sampler = None if resampling == "weights" else get_method(resampling).sampler
        settings = tuple(record["settings"].items())
        return cls(name, record["features"], resampling, settings, get_classifier(name), sampler)

    def to_dict(self) -> dict[str, Any]:
        """Return the choices as plain data."""
        names = "classifier", "features", "resampling"
        return {name: getattr(self, name) for name in names} | {"settings": dict(self.settings)}


def create_portfolio(row_count: int, column_count: int) -> dict[Candidate, float]:
    """Return the default pipelines with their prior weights. Any leading few do well alone."""
    rate = min((row_count / 2000) ** 0.5, 2.0)
    if column_count > 200 or column_count > max(row_count / 3, 20):
        entries: list[tuple[float, str, str, dict[str, float]]] = [
            (2.0, "lda", "sparse", {"penalty": 1.0}),
            (0.6, "boosting", "selected", {"learning_rate": 0.1, "max_features": 0.12}),
            (1.5, "lda", "weighted", {"penalty": 1.0}),
            (1.2, "lda", "adaptive", {"penalty": 0.3}),
            (0.6, "lda", "softened", {"penalty": 0.05}),
            (0.6, "extra-trees", "selected", {"min_samples_leaf": 1 + row_count // 500}),
        ]
    else:
        shallow = {"max_depth": 2, "learning_rate": round(0.1 * rate, 3), "min_samples_leaf": 5}
        deep = {"max_depth": 6, "learning_rate": round(min(0.1 * rate, 0.12), 3)}
        deep |= {"n_estimators": 100, "max_features": 1.0, "min_samples_leaf": 5}
        if row_count > _MIN_DEEP_ROWS:
            deep |= {"max_depth": 12, "extra_thresholds": 32}
        entries = [
            (1.5, "ridge", "standard", {}),
            (1.0, "extra-trees", "selected", {}),
            (1.0, "boosting", "selected", shallow),
            (1.0, "ridge", "kernel", {}),
            (1.0, "ridge", "spline", {}),
            (0.2, "boosting", "selected", deep),
        ]
    return {
        Candidate(name, view, "none", tuple(settings.items()), get_classifier(name)): weight
        for weight, name, view, settings in entries
    }
