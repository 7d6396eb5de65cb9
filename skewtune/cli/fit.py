"""``skewtune fit``: the final, calibrated model."""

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
)
from skewtune.cli.table_options import load_table, table_options


@click.command(cls=RegistryCommand, short_help="Fit a model, and report how well it does.")
@click.argument("table")
@click.option("--method", metavar="NAME", help="[default: auto; none if --classifier is given]")
@click.option("--classifier", metavar="NAME", help="[default: logistic, if the method needs one]")
@pipeline_options
@click.option(
    "--evaluate/--no-evaluate",
    default=True,
    help="Whether to estimate performance and write the report.",
)
@click.option("--folds", type=int, default=5, show_default=True, metavar="N")
@click.option("--repeats", type=int, default=3, show_default=True, metavar="N")
@report_options
@table_options
@out_option
@seed_option
@execution_option
@ray_options
def fit(table: str, out: Path | None, reading: dict[str, Any], **options: Any) -> None:
    """Fit a pipeline to all of TABLE and save it, with its nested estimate and a report."""
    data = load_table(table, reading | get_column_roles(options))

    from skewtune.experiments.models import fit_model
    from skewtune.storage.model_file import FILE_NAME

    model = fit_model(data, out=out or True, verbose=True, **options)
    assert model.path is not None
    click.echo("\n".join([*model.describe(), f"Saved {model.path / FILE_NAME}"]))
    if model.evaluation is not None:
        click.echo(f"\n{model.evaluation}\nReport: {model.path / 'report.html'}")
