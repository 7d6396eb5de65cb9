"""``skewtune compare``."""

from pathlib import Path
from typing import Any

import click

from skewtune.cli.options import (
    RegistryCommand,
    execution_option,
    get_column_roles,
    out_option,
    pipeline_options,
    ray_options,
    report_options,
    seed_option,
    split_names,
)
from skewtune.cli.table_options import load_table, table_options
from skewtune.pipelines.options import DEFAULT_CLASSIFIERS, DEFAULT_METHODS


@click.command(cls=RegistryCommand, short_help="Find the best pipeline for your data.")
@click.argument("tables", nargs=-1, required=True, metavar="TABLE...")
@click.option(
    "--methods",
    "--method",
    multiple=True,
    callback=split_names,
    metavar="A,B",
    help="The baseline, none, is always included; 'all' is every method.  "
    f"[default: {', '.join(DEFAULT_METHODS)}]",
)
@click.option(
    "--classifiers",
    "--classifier",
    multiple=True,
    callback=split_names,
    metavar="A,B",
    help=f"[default: {', '.join(DEFAULT_CLASSIFIERS)}]",
)
@pipeline_options
@click.option("--folds", type=int, default=5, show_default=True, metavar="N")
@click.option("--repeats", type=int, default=3, show_default=True, metavar="N")
@click.option(
    "--metric", default="mcc", show_default=True, metavar="NAME", help="Decides the verdict."
)
@report_options
@table_options
@out_option
@seed_option
@execution_option
@ray_options
def compare(
    tables: tuple[str, ...], reading: dict[str, Any], out: Path | None, **options: Any
) -> None:
    """Compare pipelines by nested cross-validation, and write a report."""
    loaded = [load_table(path, reading | get_column_roles(options)) for path in tables]

    from skewtune.experiments import comparison

    result = comparison.compare(loaded, out=out or True, verbose=True, **options)
    assert result.path is not None
    _print_scores(result)
    click.echo(f"Report: {Path(out or result.path.name) / 'report.html'}")


def _print_scores(result: Any) -> None:
    from skewtune.pipelines.spec import format_label
    from skewtune.reports.text import METRIC_TITLES

    shown = list(dict.fromkeys([result.metric, "auc", "f1"]))
    commands = {t["verdict"]["dataset"]: t["fit_command"] for t in result.report.get("tables", ())}
    remarks = {
        (assessment.study.name, each.spec.key): each.remarks[0]
        for assessment in result.assessments
        for each in assessment.results
        if each.failed
    }
    for verdict in result.verdicts:
        scores = result.scores[result.scores["dataset"] == verdict.dataset]
        pipelines = scores.set_index("metric").groupby(["method", "classifier"], sort=False)
        width = max(len(format_label(*key)) for key, _ in pipelines)
        titles = "".join(f"  {METRIC_TITLES[metric]:21}" for metric in shown)
        click.echo(f"\n{'':{width}}{titles}".rstrip())
        for key, rows in pipelines:
            cells = (
                "{value:z.2f} ({low:z.2f} to {high:z.2f})".format(**rows.loc[metric])
                for metric in shown
            )
            row = remarks.get((verdict.dataset, key)) or "  ".join(f"{cell:21}" for cell in cells)
            click.echo(f"{format_label(*key):{width}}  {row}".rstrip())
        click.secho(f"\n{verdict.dataset}: {verdict.headline}", bold=True)
        click.echo(click.wrap_text(" ".join(verdict.details + verdict.warnings), width=88) + "\n")
        if command := commands.get(verdict.dataset):
            click.echo(f"To fit it: {command}\n")
