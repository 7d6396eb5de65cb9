"""``skewtune validate``: a saved model's scores on another labelled cohort."""

from pathlib import Path
from typing import Any

import click

from skewtune.cli.options import cohort_options, out_option
from skewtune.cli.table_options import table_options


@click.command(short_help="Score a saved model on another labelled cohort.")
@click.argument("model")
@click.argument("table")
@cohort_options
@click.option("--allow-shift", is_flag=True, help="Score even if units or levels have changed.")
@out_option
@table_options
def validate(
    model: str, table: str, out: Path | None, reading: dict[str, Any], **options: Any
) -> None:
    """Score a MODEL from fit, as saved, on the labelled samples in TABLE, and write a report.

    --target and --groups default to the training table's columns. Samples that the model was
    trained on are excluded.
    """
    from skewtune.experiments.models import validate_model

    validation = validate_model(model, table, out=out or True, **options, **reading)
    assert validation.path is not None
    dataset = validation.report["dataset"]
    for line in [*(finding["message"] for finding in dataset["findings"]), *dataset["notes"]]:
        click.echo(line, err=True)
    click.echo(validation)
    click.echo(f"Report: {Path(out or validation.path.name) / 'report.html'}")
