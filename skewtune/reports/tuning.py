"""The page of a Tune experiment."""

import numpy as np

from skewtune.reports import tuning_plots
from skewtune.reports.page import render_page, truncate_name
from skewtune.reports.text import PlainData


def render_tuning(report: PlainData) -> str:
    """Return the page, given the data of ``experiments.tune_report.content``."""
    seconds = np.nanmax(report["seconds"], initial=0)
    unit, divisor = tuning_plots.select_time_unit(seconds)
    return render_page(
        "tuning.html",
        **report,
        report=report,
        plots=tuning_plots,
        truncate_name=truncate_name,
        duration=f"{seconds / divisor:.3g} {unit}" if seconds else None,
    )
