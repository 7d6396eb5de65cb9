"""The pages of ``compare``, ``fit`` and ``validate``, from the data in their ``report.json``."""

from skewtune.reports import comparison_plots, methods_text, plots, summaries
from skewtune.reports.page import render_page
from skewtune.reports.rank_plot import plot_mean_ranks
from skewtune.reports.text import PlainData


def render_fit(report: PlainData) -> str:
    return render_page(
        "fit.html",
        **report,
        plots=plots,
        summary=summaries.summarise_fit(report),
        methods=methods_text.write_fit_methods(report),
        checklist=methods_text.list_fit_items(report),
    )


def render_validation(report: PlainData) -> str:
    return render_page(
        "validation.html",
        **report,
        plots=plots,
        summary=summaries.summarise_validation(report),
        methods=methods_text.write_validation_methods(report),
        checklist=methods_text.list_validation_items(report),
    )


def render_comparison(report: PlainData) -> str:
    ranking = report["ranking"]
    return render_page(
        "comparison.html",
        **report,
        plots=plots,
        comparison_plots=comparison_plots,
        rank_plot=ranking
        and plot_mean_ranks(ranking["mean_ranks"], ranking["critical_difference"]),
        methods=methods_text.write_comparison_methods(report),
    )


RENDERERS = {"compare": render_comparison, "fit": render_fit, "validate": render_validation}
