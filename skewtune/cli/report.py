"""``skewtune report``: one page about a Tune experiment or a skewtune run."""

import time
from contextlib import suppress
from pathlib import Path

import click

from skewtune.cli.options import split_names


@click.command(short_help="Write a page about any Tune experiment or skewtune run.")
@click.argument("directory")
@click.option(
    "--metric",
    multiple=True,
    metavar="NAME",
    help="Repeat it for a Pareto front.  [default: as the experiment records]",
)
@click.option(
    "--mode",
    multiple=True,
    callback=split_names,
    metavar="min|max",
    help="Once, or for each metric.  [default: as the experiment records]",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Directory for report.html, or an .html file.  [default: a new skewtune-report]",
)
@click.option("--overwrite", is_flag=True, help="Replace an existing page in --out.")
@click.option("--dashboard", is_flag=True, help="Instead, serve a live page until Ctrl-C.")
def report(
    directory: str,
    metric: tuple[str, ...],
    mode: list[str] | None,
    out: Path | None,
    overwrite: bool,
    dashboard: bool,
) -> None:
    """Write one offline page about DIRECTORY: a Tune experiment or the --out of a skewtune run.

    The experiment may be finished, interrupted or running. Ray is not started.
    """
    from skewtune.experiments.tune_report.api import render_results, write_report
    from skewtune.experiments.tune_report.server import serve_report

    if not dashboard:
        path = write_report(directory, out, metric=metric, mode=mode, overwrite=overwrite)
        click.echo(f"Report: {path}")
        return
    if out or overwrite:
        raise click.UsageError("--dashboard writes no file, so --out and --overwrite do not apply.")
    render_results(directory, metric, mode)  # Raises InputError before the server starts.
    with suppress(KeyboardInterrupt), serve_report(directory, metric=metric, mode=mode) as url:
        while url:
            time.sleep(3600)
