"""The fitted ensemble: from raw rows to calibrated probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import config_context

from skewtune.algorithms.calibration import Calibration
from skewtune.algorithms.preprocessing.preparer import TablePreparer
from skewtune.pipelines.auto.candidates import Candidate
from skewtune.pipelines.auto.features import AsinhScaler
from skewtune.pipelines.auto.members import Member
from skewtune.pipelines.auto.stacking import Stack, fit_stack
from skewtune.pipelines.auto.validation import CrossValidator
from skewtune.stored_types import register_stored_type

# Members with a smaller share are dropped, which saves their time at prediction.
_MIN_WEIGHT = 0.01
_SEARCHED_PRIOR_SHARE = 0.1
# The best of n candidates joins if it lowers the summed log loss by this plus log(n) nats.
_MIN_EVIDENCE = 2.0
_BLOCK_ROWS, _BLOCK_CELLS = 4096, 4_000_000


@register_stored_type(
    "weighted_ensemble", ("preparer", "scaler", "members", "factors", "calibration")
)
@dataclass
class WeightedEnsemble:
    """A calibrated, weighted sum of the members' margins."""

    preparer: TablePreparer
    scaler: AsinhScaler
    members: list[Member]
    #: Each member's weight, divided by the spread of its out-of-fold margins.
    factors: np.ndarray
    calibration: Calibration

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        """Return a probability for each raw row and class."""
        with config_context(transform_output="default"):
            prepared = self.preparer.transform(X)
            margins = np.zeros((len(X), len(self.calibration.intercepts)))
            step = np.clip(_BLOCK_CELLS // prepared.shape[1], 1, _BLOCK_ROWS)
            for start in range(0, len(X), step):
                matrices = self.scaler.transform(prepared[start : start + step])
                for member, factor in zip(self.members, self.factors, strict=True):
                    margins[start : start + step] += factor * member.predict_margins(matrices)
        return self.calibration.probabilities(margins)

    def find_sources(self, member: Member) -> np.ndarray:
        """Return the input column behind each column of the member's view."""
        return self.preparer.sources_[self.scaler.columns[member.view.columns]]

    def compute_importances(self, weights: np.ndarray) -> np.ndarray:
        """Return each input column's share, as the ``weights``' mean of the members' shares."""
        importances = np.zeros(self.preparer.n_features_in_)
        for member, weight in zip(self.members, weights * (self.factors > 0), strict=True):
            np.add.at(importances, self.find_sources(member), weight * member.compute_importances())
        return importances / (importances.sum() or 1.0)


def select_members(
    validator: CrossValidator,
    portfolio: dict[Candidate, float],
    finalists: Sequence[Candidate],
    searched_count: int,
) -> tuple[list[Candidate], Stack]:
    """Weight the portfolio, and add those ``finalists`` of a search that clearly improve it."""

    def fit_weights(priors: dict[Candidate, float]) -> Stack:
        margins = np.array([*map(validator.compute_margins, priors)])
        return fit_stack(margins, validator.y, np.array([*priors.values()]), validator.repeats)

    priors, stack = portfolio, fit_weights(portfolio)
    for candidate in finalists:
        extended = {candidate: _SEARCHED_PRIOR_SHARE * sum(portfolio.values())} | priors
        extended_stack = fit_weights(extended)
        if stack.loss - extended_stack.loss > _MIN_EVIDENCE + np.log(searched_count):
            priors, stack = extended, extended_stack
    indices = np.argsort(-stack.weights, kind="stable")[: (stack.weights >= _MIN_WEIGHT).sum()]
    weights = stack.weights[indices] / stack.weights[indices].sum()
    candidates = [[*priors][index] for index in indices]
    return candidates, stack._replace(weights=weights, scales=stack.scales[indices])
