"""Options that several commands share."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from skewtune.algorithms.classifiers.registry import get_classifier_names
from skewtune.pipelines.options import ASSAYS, FEATURE_KEYWORDS, RULES
from skewtune.pipelines.registry import get_method_names

type Decorator = Callable[[Any], Any]


def combine_options(*decorators: Decorator) -> Decorator:
    """Return one decorator that adds these options, in this order."""

    def apply_options(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_options


out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Directory for the results.  [default: a new skewtune-COMMAND]",
)

seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    metavar="N",
    default=0,
    show_default=True,
    help="The same seed gives the same results.",
)

ray_options = combine_options(
    click.option(
        "--workers",
        type=click.IntRange(min=1),
        metavar="N",
        help="Cores to use.  [default: all that help]",
    ),
    click.option("--address", metavar="HOST:PORT", help="A running Ray cluster, or 'auto'."),
    click.option("--storage", metavar="URI", help="Where Tune keeps its files.  [default: --out]"),
    click.option("--resume", is_flag=True, help="Continue the interrupted run in --out."),
    click.option("--dashboard", is_flag=True, help="Serve monitoring pages on this machine."),
)

execution_option = click.option(
    "--execution",
    type=click.Choice(["auto", "trial", "local"]),
    default="auto",
    show_default=True,
    help="Folds as Tune trials, or all in this process; auto takes the quickest.",
)

assay_option = click.option(
    "--assay",
    type=click.Choice(ASSAYS),
    help="The per-sample transform.  [default: auto]",
)


def split_names(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> list[str] | None:
    """Return the names of a repeatable, comma-separated option, or None if it is absent."""
    names = [name.strip() for value in values for name in value.split(",") if name.strip()]
    return names if values else None


def _parse_feature_count(context: click.Context, parameter: click.Parameter, text: str) -> Any:
    if text in FEATURE_KEYWORDS:
        return text
    if not text.isdecimal() or not int(text):
        raise click.BadParameter(f"{text!r} is not a count above 0, 'all' or 'minimal'.")
    return int(text)


#: The same in ``compare`` and ``fit``.
pipeline_options = combine_options(
    click.option(
        "--rule",
        type=click.Choice(RULES),
        help="From risk to a class: the threshold with the best expected MCC, the prevalence, "
        "or the method's own call.  [default: mcc]",
    ),
    click.option(
        "--sensitivity", type=float, metavar="S", help="Instead, the threshold that reaches S."
    ),
    click.option("--specificity", type=float, metavar="S", help="Likewise."),
    click.option(
        "--features",
        "n_features",
        callback=_parse_feature_count,
        default="auto",
        metavar="N|all|minimal",
        help="How many features the model may use.  "
        "[default: all for auto, ridge and elastic-net; else 50 of a wide table]",
    ),
    assay_option,
    click.option(
        "--covariates", multiple=True, metavar="COLUMN", help="Always in the model. Repeatable."
    ),
    click.option("--budget", type=int, metavar="N", help="Evaluations for each search."),
)

#: For ``validate``, which fits nothing.
cohort_options = combine_options(
    click.option(
        "--batch",
        multiple=True,
        metavar="COLUMN",
        help="Check whether this column, such as a site, explains the result. Repeatable.",
    ),
    click.option(
        "--subgroups",
        multiple=True,
        metavar="COLUMN",
        help="Score each level of this column separately. Repeatable.",
    ),
    click.option(
        "--prevalence", type=float, metavar="P", help="Also give PPV and NPV at this prevalence."
    ),
)

#: For ``compare`` and ``fit``.
report_options = combine_options(
    cohort_options,
    click.option(
        "--permutations",
        type=click.IntRange(min=0),
        default=0,
        metavar="N",
        help="Test against chance by cross-validating N more times, with permuted labels.",
    ),
)


def get_column_roles(options: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords of `read_table` that the pipeline and report options imply."""
    annotations = (*options["batch"], *options["subgroups"])
    return {"covariates": options["covariates"], "annotations": annotations}


class RegistryCommand(click.Command):
    """A command whose help ends with the registered methods and classifiers."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in (
            ("Methods", get_method_names()),
            ("Classifiers", get_classifier_names()),
        ):
            with formatter.section(title):
                lines = textwrap.wrap(", ".join(names), formatter.width - 2, break_on_hyphens=False)
                formatter.write("".join(f"  {line}\n" for line in lines))
