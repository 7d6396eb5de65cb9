"""The options that say how to read a table, shared by every command that reads one."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from skewtune.tables import Table

type Command = Callable[..., Any]

_LABEL_OPTIONS: dict[str, dict[str, Any]] = {
    "--target": {"metavar": "COLUMN", "help": "The column of class labels."},
    "--positive": {
        "metavar": "LABEL",
        "help": "The class to detect, against the rest. By default 1, true, yes, case and the "
        "like, or else the rarer of two.",
    },
    "--groups": {
        "metavar": "COLUMN",
        "help": "Keep samples that share this value, such as a patient, in one fold. "
        "'none' declares the samples independent.",
    },
    "--labels": {
        "metavar": "SHEET",
        "help": "A sheet of sample ids and labels, a GEO series matrix or a CLS file.",
    },
    "--skip-unlabelled": {"is_flag": True, "help": "Leave out samples that have no label."},
    "--categorical": {
        "metavar": "COLUMN",
        "multiple": True,
        "help": "Read this feature as categories. Repeatable.",
    },
    "--keep": {
        "metavar": "COLUMN",
        "multiple": True,
        "help": "Use it as a feature although it looks like an id, a subject or a copy of the "
        "label. Repeatable.",
    },
    "--labels-worksheet": {"metavar": "NAME", "help": "The worksheet of the --labels workbook."},
}
_FILE_OPTIONS: dict[str, dict[str, Any]] = {
    "--drop": {"metavar": "COLUMN", "multiple": True, "help": "Leave it out. Repeatable."},
    "--id id_column": {"metavar": "COLUMN", "help": "The column of sample ids."},
    "--orientation": {
        "type": click.Choice(["samples-in-rows", "genes-in-rows"]),
        "help": "Needed only if the file leaves it open.",
    },
    "--missing": {
        "metavar": "TEXT",
        "multiple": True,
        "help": "Another missing marker; numbers match by value. Repeatable.",
    },
    "--encoding": {"metavar": "NAME", "default": "utf-8", "help": "Such as cp1252, if not UTF-8."},
    "--delimiter": {"metavar": "CHAR", "help": "One character, or 'tab'."},
    "--decimal": {"metavar": "MARK", "help": "The decimal mark, '.' or ','."},
    "--no-header no_header": {"is_flag": True, "help": "The table has no row of column names."},
    "--worksheet": {"metavar": "NAME", "help": "The worksheet of a workbook that has several."},
    "--layer": {
        "metavar": "NAME",
        "help": "The MaxQuant quantity, AnnData layer, MetaPhlAn rank or R object to read.",
    },
}


def _create_decorator(options: dict[str, dict[str, Any]]) -> Callable[[Command], Command]:
    def store_value(context: click.Context, parameter: click.Parameter, value: Any) -> None:
        name = str(parameter.name)
        entry = {"header": not value} if name == "no_header" else {name: value}
        context.params.setdefault("reading", {}).update(entry)

    def add_options(command: Command) -> Command:
        for names, settings in reversed(options.items()):
            option = click.option(
                *names.split(), expose_value=False, callback=store_value, **settings
            )
            command = option(command)
        return command

    return add_options


#: Adds every reading option. The command receives them as one dict, ``reading``.
table_options = _create_decorator(_LABEL_OPTIONS | _FILE_OPTIONS)
#: The same for a table without labels.
file_options = _create_decorator(_FILE_OPTIONS)


def load_table(path: str | Path, reading: dict[str, Any]) -> Table:
    """Read a table with the options' values, and print the reader's decisions."""
    from skewtune.tables import read_table
    from skewtune.tables.summary import describe_decisions

    table = read_table(path, **reading)
    for line in describe_decisions(table):
        click.echo(line, err=True)
    return table
