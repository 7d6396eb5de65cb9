"""``skewtune inspect``: show how a table is read."""

from typing import Any

import click

from skewtune.cli.table_options import table_options


@click.command()
@click.argument("table")
@table_options
def inspect(table: str, reading: dict[str, Any]) -> None:
    """Show how TABLE is read: orientation, classes, ids, columns and gaps."""
    from skewtune.tables.reading import read_table, read_unlabelled
    from skewtune.tables.roles import NoTargetError
    from skewtune.tables.summary import describe_samples

    try:
        click.echo(describe_samples(read_table(table, **reading)))
    except NoTargetError as error:
        if any(reading.pop(name) for name in ("labels", "positive", "groups", "target")):
            raise
        samples = read_unlabelled(table, **reading)
        samples.notes.append(str(error))
        click.echo(describe_samples(samples))
