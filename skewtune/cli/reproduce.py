"""``skewtune reproduce``."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from skewtune.cli.options import execution_option, out_option, ray_options, seed_option, split_names


@click.command(short_help="Run a paper's experiments, as published and leak-free.")
@click.argument("paper", type=click.Choice(["qin", "yang", "zhang"]))
@click.option(
    "--data",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="The directory of datasets. A missing file is named, with its source, and skipped.",
)
@click.option(
    "--dataset", "datasets", multiple=True, callback=split_names, metavar="NAME", help="Only this."
)
@click.option("--ablations", is_flag=True, help="Also run the checks that the paper lacks.")
@click.option(
    "--classifiers",
    "--classifier",
    multiple=True,
    callback=split_names,
    metavar="A,B",
    help="Only these, by the paper's names.",
)
@click.option("--repeats", type=click.IntRange(min=1), metavar="N", help="At most this many.")
@click.option(
    "--budget", type=click.IntRange(min=3), metavar="N", help="Evaluations for each search."
)
@out_option
@seed_option
@execution_option
@ray_options
def reproduce(
    paper: str,
    data: Path,
    datasets: list[str] | None,
    ablations: bool,
    classifiers: list[str] | None,
    repeats: int | None,
    budget: int | None,
    out: Path | None,
    seed: int,
    resume: bool,
    **execution_options: Any,
) -> None:
    """Run a paper's experiments under its own protocol and leak-free, beside its figures."""
    from skewtune.experiments import papers
    from skewtune.experiments.papers.paper import Scope
    from skewtune.reports.text import METRIC_TITLES
    from skewtune.search.execution.config import ExecutionConfig

    result, directory = papers.reproduce(
        paper,
        data,
        out=out,
        datasets=datasets or (),
        ablations=ablations,
        scope=Scope(seed, repeats, budget, tuple(classifiers or ())),
        execution_config=ExecutionConfig(**execution_options),
        verbose=True,
        resume=resume,
        report_gap=partial(click.echo, err=True),
    )
    declared = result.paper
    click.secho(f"\n{declared.title}, {METRIC_TITLES[declared.metrics[0]]}", bold=True)
    click.echo(result.headline.rename_axis(None).to_string(float_format="%.3f", na_rep="-") + "\n")
    for column, protocol in declared.protocols.items():
        click.echo(click.wrap_text(f"{column}: {protocol}", width=88, subsequent_indent="  "))
    click.echo(f"\nReport: {(out or directory) / 'report.html'}")
