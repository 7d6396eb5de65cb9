"""Parameter importances: Sobol indices of a surrogate that is fitted to the trials."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import qmc
from sklearn.metrics import r2_score

from skewtune.errors import InputError
from skewtune.messages import format_names
from skewtune.search.analysis.experiment import Names
from skewtune.search.analysis.parameters import Parameter
from skewtune.search.analysis.sources import load_experiment
from skewtune.search.analysis.surrogate import Surrogate
from skewtune.search.analysis.trials import TrialTable

MIN_TRIAL_COUNT = 8
MAX_TRIAL_COUNT = 3000
SAMPLE_COUNT = 2048
#: Below this held-out R², the parameters explain too little for their shares to mean anything.
MIN_R2 = 0.1
#: A loss this many times further from the best than the 90th percentile counts as diverged.
DIVERGENCE_FACTOR = 20


@dataclass(frozen=True)
class Importances:
    """Sobol indices by parameter, most important first, divided by the sum of the total effects."""

    total: dict[str, float]
    main: dict[str, float]
    #: The surrogate's R² on held-out trials.
    r2: float
    trial_count: int


def compute_importances(results: Any, metric: Names = None, mode: Names = None) -> dict[str, float]:
    """Return each parameter's share of the variation in ``metric``, largest first.

    A share is the parameter's total Sobol index over the searched ranges, interactions included,
    scaled so that the shares sum to 1. A conditional parameter counts only where it is active.

    Parameters
    ----------
    results : ResultGrid, DataFrame or path
        A Tune experiment, its ``get_dataframe()`` or its directory.
    metric : str, optional
        By default the metric that the experiment records.
    mode : {"min", "max"}, optional
        By default the mode that the experiment records.

    Returns
    -------
    dict
        Shares by parameter name. Nested names are joined with slashes; constants are omitted.
    """
    experiment = load_experiment(results)
    objectives = experiment.resolve_objectives(metric, mode)
    if len(objectives) > 1:
        names = format_names(objective.metric for objective in objectives)
        raise InputError(f"Importances are for one metric at a time; pass one of {names}.")
    table = TrialTable(experiment, objectives)
    importances = estimate_importances(table.parameters, *table.estimate_final_losses(0))
    if importances.r2 < MIN_R2:
        warnings.warn(
            f"The parameters do not predict {objectives[0].metric!r} on held-out trials "
            f"(R² = {importances.r2:.2f}), so these importances are unreliable.",
            stacklevel=2,
        )
    return importances.total


def estimate_importances(
    parameters: list[Parameter], losses: np.ndarray, rungs: np.ndarray
) -> Importances:
    """Return the importances for `TrialTable.estimate_final_losses`, or raise `InputError`."""
    if len(losses) < MIN_TRIAL_COUNT:
        raise InputError(
            f"Importances need at least {MIN_TRIAL_COUNT} scored trials; there are {len(losses)}."
        )
    if not parameters or not np.ptp(losses):
        subject = "value" if parameters else "config"
        raise InputError(f"Importances are undefined, because every trial has the same {subject}.")
    rng = np.random.default_rng(0)
    # An adaptive searcher's first trials cover the space best, so all of those are kept.
    priorities = rng.random(len(losses)) * (np.arange(len(losses)) >= MAX_TRIAL_COUNT // 3)
    rows = rng.permutation(np.argsort(priorities)[:MAX_TRIAL_COUNT])
    points = np.column_stack([parameter.coordinates for parameter in parameters])[rows]
    targets = _normalise_losses(losses)[rows]
    if rungs.any():
        targets = Surrogate(parameters).remove_group_offsets(points, targets, rungs[rows])

    folds = np.array_split(np.arange(len(rows)), 4)[: 4 if len(rows) < 500 else 1]
    predictions = [
        Surrogate(parameters, tree_count=16)
        .fit(np.delete(points, fold, axis=0), np.delete(targets, fold))
        .predict(points[fold])
        for fold in folds
    ]
    r2 = r2_score(targets[np.concatenate(folds)], np.concatenate(predictions))
    main, total = _compute_sobol_indices(Surrogate(parameters).fit(points, targets))
    order, scale = np.argsort(-total, kind="stable"), total.sum() or 1
    return Importances(
        {parameters[index].name: float(total[index] / scale) for index in order},
        {parameters[index].name: float(main[index] / scale) for index in order},
        float(r2),
        len(losses),
    )


def _normalise_losses(losses: np.ndarray) -> np.ndarray:
    """Scale to [0, 1]. A diverged loss is clipped, or it would account for all the variance."""
    excess = losses - losses.min()
    # A converged search has a small percentile, so that of its first trials is taken too.
    spread = max(np.quantile(part, 0.9, method="lower") for part in (excess, excess[:20]))
    limit = excess[excess <= DIVERGENCE_FACTOR * spread].max() or excess.max()
    return np.minimum(excess / limit, 1)


def _sample_coordinates(parameter: Parameter, units: np.ndarray) -> np.ndarray:
    """Map uniform numbers to the parameter's range, whatever the searcher's own density was."""
    coordinates = parameter.coordinates
    values = np.unique(coordinates[coordinates >= 0])
    if parameter.is_discrete:
        return values[(units * len(values)).astype(int)]
    # The numeric range counts as one option beside the levels.
    option, fraction = np.divmod(units * (1 + len(parameter.levels)), 1)
    return np.where(option == 0, fraction, 1 + option)


def _compute_sobol_indices(surrogate: Surrogate) -> tuple[np.ndarray, np.ndarray]:
    """Return the main and total effects as variances, by Saltelli's and Jansen's estimators."""
    parameters = surrogate.parameters
    indices = {parameter.name: index for index, parameter in enumerate(parameters)}
    conditions = [
        (index, indices[item.parent.name], np.unique(item.parent.coordinates[item.is_active]))
        for index, item in enumerate(parameters)
        if item.parent
    ]

    def predict_masked(points: np.ndarray) -> np.ndarray:
        points = points.copy()
        for child, parent, activating in conditions:
            points[~np.isin(points[:, parent], activating), child] = -1
        return surrogate.predict(points)

    sample_count = SAMPLE_COUNT if len(parameters) <= 30 else SAMPLE_COUNT // 4
    units = qmc.Sobol(2 * len(parameters), rng=0).random(sample_count)
    first, second = (
        np.column_stack(list(map(_sample_coordinates, parameters, half.T, strict=True)))
        for half in np.hsplit(units, 2)
    )
    first_values, second_values = predict_masked(first), predict_masked(second)
    changes = np.array(
        [
            predict_masked(np.where(is_resampled, second, first)) - first_values
            for is_resampled in np.eye(len(parameters), dtype=bool)
        ]
    )
    total = np.square(changes).mean(axis=1) / 2
    return np.clip((changes * (second_values - second_values.mean())).mean(axis=1), 0, total), total
