"""``skewtune search``."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skewtune.cli.options import (
    RegistryCommand,
    assay_option,
    combine_options,
    out_option,
    ray_options,
    seed_option,
)
from skewtune.cli.table_options import load_table, table_options

if TYPE_CHECKING:
    from skewtune.tables import Table

search_options = combine_options(
    click.option(
        "--method",
        metavar="NAME",
        default="spectral-smote",
        show_default=True,
        help="A method that tunes itself, such as spectral-smote, bpso or k-boosted.",
    ),
    click.option(
        "--classifier",
        metavar="NAME",
        help="What scores a candidate.  [default: knn; for bpso, a committee of five]",
    ),
    assay_option,
    click.option(
        "--searcher",
        metavar="NAME",
        help="prmpa, mpa, guided or random; for bpso, bpso or random.  [default: the first]",
    ),
    click.option(
        "--budget",
        type=click.IntRange(min=1),
        metavar="N",
        help="Evaluations in all.  [default: 300; bpso 45,000; k-boosted 60]",
    ),
    click.option(
        "--population-size",
        type=click.IntRange(min=2),
        metavar="N",
        help="Individuals in a swarm.  [default: 10; bpso 100]",
    ),
    click.option(
        "--execution",
        type=click.Choice(["auto", "trial", "batch", "local"]),
        default="auto",
        show_default=True,
        help="A Tune trial per evaluation, one trial for all, or no Ray. Results are the same.",
    ),
    click.option(
        "--asynchronous",
        is_flag=True,
        help="Never let a worker wait for a generation. A seed then no longer repeats.",
    ),
    out_option,
    seed_option,
    ray_options,
)


@click.command(cls=RegistryCommand)
@click.argument("table", type=click.Path(path_type=Path))
@search_options
@table_options
def search(table: Path, reading: dict[str, Any], **options: Any) -> None:
    """Tune a resampling method on a table, on Ray Tune."""
    search_and_print(partial(load_table, table, reading), options)


def search_and_print(get_table: Callable[[], Table], options: dict[str, Any]) -> None:
    from skewtune.search.execution.config import ExecutionConfig

    names = (field.name for field in fields(ExecutionConfig))
    execution_config = ExecutionConfig(**{name: options[name] for name in names})
    # Ray starts while the table is read and the libraries are imported. A run to resume may have
    # finished, and then needs no Ray.
    with nullcontext() if options["resume"] else execution_config.prestart_search():
        table = get_table()
        from skewtune.experiments.search import run_search

        result = run_search(table, **options)
    click.echo(f"\nBest tuning score: {result.best_score:.4f} ({result.score_name})")
    for name, value in result.best_params.items():
        click.echo(f"  {name} = {value:{'.4g' * isinstance(value, float)}}")
    changes = (f"{name} {n['before']:,} -> {n['after']:,}" for name, n in result.classes.items())
    click.echo(f"Classes: {', '.join(changes)}")
    for note in result.notes:
        click.echo(note)
    click.echo("A tuning score overstates performance; `skewtune compare` measures that.")
    click.echo(f"Report: {result.out / 'report.html'}")
