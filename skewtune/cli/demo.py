"""``skewtune demo``."""

from typing import TYPE_CHECKING, Any

import click

from skewtune.cli.search import search_and_print, search_options

if TYPE_CHECKING:
    from skewtune.tables import Table


@click.command()
@search_options
def demo(**options: Any) -> None:
    """Run a search on scikit-learn's breast cancer table."""
    search_and_print(_load_table, options)


def _load_table() -> Table:
    from skewtune.experiments.search.demo import load_demo_table

    return load_demo_table()
