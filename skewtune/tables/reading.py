"""From a file, and perhaps a phenotype sheet, to a checked `Table`."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from skewtune.tables.checks import run_leak_checks
from skewtune.tables.options import ReadOptions, coerce_names
from skewtune.tables.roles import ColumnRoles, serialise_options
from skewtune.tables.sources import load_source
from skewtune.tables.table import Samples, Table


def read_table(
    path: str | PathLike[str],
    *,
    target: str | None = None,
    positive: Any = None,
    groups: str | None = None,
    drop: str | Iterable[str] = (),
    labels: str | PathLike[str] | None = None,
    covariates: str | Iterable[str] = (),
    annotations: str | Iterable[str] = (),
    check: bool = True,
    **options: Any,
) -> Table:
    """Read labelled samples from a text, spreadsheet, statistics or omics file.

    Parameters
    ----------
    path : path
        A table with samples in rows, or a matrix with genes in rows.
    target : str, optional
        The column of labels. Not needed if the format declares it, for a first or last column
        called class, label or target, or for a sheet that has no other candidate.
    positive : str, optional
        The class to detect, against all the others. Of two classes, the default is 1, true, yes,
        case and the like, or else the rarer.
    groups : str, optional
        A column whose samples stay together in every split, in addition to the related samples
        that the checks find. "none" declares the samples independent.
    drop : str or sequence of str
        Columns that are not features.
    labels : path, optional
        A sheet with a row per sample, joined on sample id, that holds ``target`` and ``groups``.
    covariates, annotations : str or sequence of str
        See `Table.with_roles`.
    check : bool, default=True
        False leaves the leak checks to `compare` or `fit_model`, as `Table.from_data` does.
    **options
        See `ReadOptions`.

    Raises
    ------
    InputError
        If the file is unreadable or ambiguous; the message names the option that settles it.
    """
    drop, settings = coerce_names(drop), ReadOptions(**options)
    source = load_source(path, settings, labels=labels, target=target, drop=drop)
    table = ColumnRoles(source, drop).build_table(Path(path), target, groups, positive)
    arguments = {
        "path": path,
        "target": target,
        "positive": positive,
        "groups": groups,
        "labels": labels,
    }
    table.read_arguments = {
        key: str(value) for key, value in arguments.items() if value is not None
    }
    table.read_arguments |= ({"drop": list(drop)} if drop else {}) | serialise_options(settings)
    table = table.with_roles(covariates=covariates, annotations=annotations)
    return run_leak_checks(table) if check else table


def read_unlabelled(
    path: str | PathLike[str], *, drop: str | Iterable[str] = (), **options: Any
) -> Samples:
    """Read a file as `read_table` does, but without looking for labels."""
    drop = coerce_names(drop)
    source = load_source(path, ReadOptions(**options), drop=drop)
    return ColumnRoles(source, drop).build_samples(Path(path))
