"""``skewtune predict``: a saved model's classes and probabilities for new samples."""

from pathlib import Path
from typing import Any

import click

from skewtune.cli.options import out_option
from skewtune.cli.table_options import file_options

_FILE_NAME = "predictions.csv"
_SHOWN_ROWS = 10


@click.command()
@click.argument("model")
@click.argument("table")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="Call a sample positive from this probability on.  [default: the model's rule]",
)
@click.option("--allow-shift", is_flag=True, help="Predict although units or levels have changed.")
@click.option("--labels", metavar="SHEET", help="The sheet that holds the model's covariates.")
@click.option("--skip-unlabelled", is_flag=True, help="Leave out samples that the sheet lacks.")
@out_option
@file_options
def predict(
    model: str, table: str, out: Path | None, reading: dict[str, Any], **options: Any
) -> None:
    """Apply a MODEL from fit to the samples in TABLE."""
    from skewtune.experiments.models import load_model
    from skewtune.storage.run_directory import RunDirectory

    fitted = load_model(model)
    with RunDirectory(
        out,
        "predict",
        settings={"model": model, "table": table} | options | reading,
        data={fitted.metadata["table"]: fitted.metadata["fingerprint"]},
        writes=[_FILE_NAME],
    ) as run_directory:
        result = fitted.predictions(table, **options, **reading)
        notes, rows = result.attrs["notes"], result.reset_index(allow_duplicates=True)
        counts = result["predicted"].value_counts().to_dict()
        run_directory.write_csv(_FILE_NAME, rows)
        run_directory.write_summary({"predicted": counts, "notes": notes, "model": fitted.metadata})
    for note in notes:
        click.echo(note, err=True)
    click.echo(rows.iloc[:_SHOWN_ROWS, :-1].to_string(index=False, float_format="{:.3f}".format))
    totals = ", ".join(f"{count:,} as {name!r}" for name, count in counts.items())
    click.echo(f"Predicted {totals}. {fitted.describe_rule(options['threshold'])}")
    click.echo(f"Saved {run_directory.path / _FILE_NAME}")
