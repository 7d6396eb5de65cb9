"""Metric titles and number formats, shared by pages and terminal output."""

from collections.abc import Iterable, Mapping
from typing import Any

#: A JSON object. A missing number is None or NaN.
type PlainData = Mapping[str, Any]

ALPHA = 0.05
METRIC_TITLES = {
    "auc": "AUC",
    "average_precision": "Average precision",
    "f1": "F1",
    "mcc": "MCC",
    "gmean": "G-mean",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision (PPV)",
    "npv": "NPV",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}
SELECTOR_NAMES = {
    "mrmr": "minimum-redundancy maximum-relevance (mRMR)",
    "forward": "forward selection on the Mahalanobis distance between the classes",
}


def is_missing(value: float | None) -> bool:
    return value is None or value != value


def format_number(value: float | None, digits: int = 3, signed: bool = False) -> str:
    """Format a number with a true minus sign; a missing one is a dash."""
    if is_missing(value):
        return "\N{EN DASH}"
    return f"{value:{'+' * signed}z.{digits}f}".replace("-", "\N{MINUS SIGN}")


def format_significant(value: float | None) -> str:
    """Format a number of any magnitude to four significant digits."""
    return "\N{EN DASH}" if is_missing(value) else f"{value:z.4g}".replace("-", "\N{MINUS SIGN}")


def format_percent(value: float | None, digits: int = 0) -> str:
    """Format a proportion as a percentage; a missing one is a dash."""
    return "\N{EN DASH}" if is_missing(value) else f"{value:z.{digits}%}"


def format_p_value(value: float | None) -> str:
    """Format a p-value with three decimals at most."""
    return "<0.001" if value is not None and value < 0.001 else format_number(value)


def format_p_statement(value: float) -> str:
    """Return "p = 0.012" or "p < 0.001"."""
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def format_interval(interval: PlainData, signed: bool = False) -> str:
    """Return "0.85 (95% interval 0.80 to 0.90)" from ``value``, ``low`` and ``high``."""
    style = f"{'+' * signed}z.2f"
    if is_missing(interval["value"]):
        return "not estimable"
    return "{value:{0}} (95% interval {low:{0}} to {high:{0}})".format(style, **interval)


def join_phrases(phrases: Iterable[str], conjunction: str = "and") -> str:
    """Return "a, b and c"."""
    *others, last = phrases
    return f"{', '.join(others)} {conjunction} {last}" if others else last
