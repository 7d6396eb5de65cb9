"""Assigning a source's columns to the label, groups, ids and features."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.messages import format_count, format_names
from skewtune.tables import identifiers
from skewtune.tables.checks.subjects import create_groups, is_blank
from skewtune.tables.checks.synthetic import (
    PARENT_COLUMN,
    describe_synthetic_rows,
    is_synthetic_id,
)
from skewtune.tables.classes import validate_label_spellings
from skewtune.tables.formats import strip_compression_suffix
from skewtune.tables.frames import create_sample_index
from skewtune.tables.names import find_column, find_repeated_names, match_names
from skewtune.tables.options import ReadOptions
from skewtune.tables.sources import Source, is_feature_matrix
from skewtune.tables.table import NO_GROUPS, Finding, Samples, Table
from skewtune.tables.views import View

_LABEL_NAMES = ("class", "label", "target")


class NoTargetError(InputError):
    """Neither an option nor the file names the column of labels."""


class ColumnRoles:
    """The columns of a source while they are assigned to the label, groups, ids and features."""

    def __init__(self, source: Source, drop: Sequence[str]) -> None:
        self.source, self.view = source, source.view
        self.names = list(self.view.variables)
        self.notes = list(self.view.grid.notes)
        self.findings: list[Finding] = []
        self.id_column: str | None = None
        self.others: dict[str, pd.Series] = {}
        self.set_aside: dict[str, str] = {}
        self.sheet = pd.DataFrame()
        if source.sheet is not None:
            self.notes += [note for note in source.sheet.grid.notes if note not in self.notes]
            cells = {name: source.sheet.get_nullable_text(name) for name in source.sheet.variables}
            self.sheet = pd.DataFrame(cells, dtype=object).reindex(source.sheet_rows)
            self.sheet = self.sheet.reset_index(drop=True)
        for name in drop:
            if name in self.sheet and name not in self.view.variables:
                self.set_aside[name] = "dropped"
            elif name in self.view.variables or not self._is_grid_column(name):
                self.set_aside[self._find_column(name, "--drop")] = "dropped"
        self.dropped = {*drop, *self.set_aside}
        if source.matrix_column is not None:
            self.id_column = source.matrix_column
            self.others[self.id_column] = pd.Series(source.ids)
        elif source.sheet is not None:
            self._add_ids(source.id_name, source.ids)
        elif self.view.transposed:
            self._add_ids("sample", self.view.get_header_ids())

    def build_samples(self, path: Path) -> Samples:
        """Read the features, without looking for labels."""
        return Samples(**self._read_fields(path))

    def build_table(
        self, path: Path, target: str | None, groups: str | None, positive: Any
    ) -> Table:
        """Read the features, labels and groups. The table's leak checks have not run yet."""
        holder = self.source.sheet or self.view
        is_independent = groups == NO_GROUPS and groups not in (*self.names, *self.sheet)
        groups = None if groups is None or is_independent else self._add_groups(groups, holder)
        target = self._add_target(target, groups, holder)
        self._remove_synthetic_rows()
        self._remove_unlabelled_rows(target)
        fields = self._read_fields(path, target)
        others, index = fields["others"], fields["features"].index
        if groups is not None:
            self.set_aside[groups] = "groups"
            if (is_empty := is_blank(others[groups])).any():
                raise InputError(
                    f"{groups!r} (--groups) is empty for sample {format_names(index[is_empty])}. "
                    "Give every sample a group."
                )
        elif (
            groups := self.source.group_column
        ) in self.set_aside.keys() - self.dropped and not is_independent:
            self.set_aside[groups] = "groups"
        else:
            groups = None
        if positive is None and target == holder.grid.label:
            positive = holder.grid.positive if holder.grid.positive in set(others[target]) else None
        table = Table(
            **fields,
            labels=others[target].set_axis(index),
            groups=None if groups is None else create_groups(others[groups]).set_axis(index),
            positive=positive,
            findings=self.findings,
            is_independent=is_independent,
        )
        if match_names([target], self.view.options.categorical) == [-1]:
            validate_label_spellings(table.labels)
        return table

    def _is_grid_column(self, name: str) -> bool:
        return self.view.transposed and name in self.view.grid.header

    def _find_column(self, name: str, option: str) -> str:
        return find_column(name, self.names, option=option, source=self.view.grid.source)

    def _add_ids(self, name: str, ids: np.ndarray) -> None:
        """Use ids that are not one of the view's variables."""
        while name in self.view.variables:
            name += " id"
        self.id_column, self.others[name] = name, pd.Series(ids)

    def _add_column(self, name: str, holder: View) -> None:
        if name != self.id_column:
            in_view = holder is self.view
            self.others[name] = pd.Series(
                holder.get_nullable_text(name) if in_view else self.sheet[name].to_numpy()
            )

    def _add_groups(self, name: str, holder: View) -> str:
        if name in self.view.variables and match_names([name], list(holder.variables))[0] < 0:
            holder = self.view
        name = find_column(
            name, list(holder.variables), option="--groups", source=holder.grid.source
        )
        self._add_column(name, holder)
        return name

    def _add_target(self, target: str | None, groups: str | None, holder: View) -> str:
        names, source, in_sheet = (
            list(holder.variables),
            holder.grid.source,
            holder is not self.view,
        )
        if target is None:
            target = _find_default_target(holder, {groups, *self.dropped}, in_sheet)
        try:
            target = find_column(target, names, option="--target", source=source)
        except InputError as error:
            if not in_sheet and is_feature_matrix(holder.grid):
                raise InputError(f"{error} If a sheet holds it, give --labels SHEET.") from None
            raise
        if target == groups or target in self.dropped:
            raise InputError(f"{target!r} is the target, so it cannot be groups or dropped.")
        if target in find_repeated_names(names):
            raise InputError(f"{source} has several columns {target!r}. Rename all but one.")
        self._add_column(target, holder)
        if groups is not None and groups != self.id_column:
            self.others[groups] = self.others.pop(
                groups
            )  # `Table.frame` lists it after the target.
        declared = {holder.grid.group_column, self.source.group_column} if in_sheet else set()
        for name in self.sheet:
            if name in declared or identifiers.is_person_name(name):
                self._add_column(name, holder)
            if name in declared and name not in (target, self.id_column):
                self.set_aside.setdefault(name, "subject")
        return target

    def _remove_synthetic_rows(self) -> None:
        """Remove the rows that ``skewtune search`` added, whose ids and blanks would mislead."""
        view = self.view
        if view.transposed:
            return
        parents = [name for name in self.names[-8:] if PARENT_COLUMN.fullmatch(name)]
        row = len(view.sample_indices) - 1
        if parents:
            row = int(np.argmax(view.get_text(parents[-1]) != ""))
        columns = np.flatnonzero(is_synthetic_id(view.grid.get_row(view.sample_indices[row])))
        if not len(columns):
            return
        name = next(name for name, column in view.variables.items() if column == columns[0])
        is_synthetic = is_synthetic_id(view.get_text(name))
        if is_synthetic.all():
            return
        self._select_rows(~is_synthetic)
        self.set_aside |= dict.fromkeys(parents, "parent ids")
        self.id_column = self.id_column or view.options.id_column or name
        self.findings.append(describe_synthetic_rows(int(is_synthetic.sum()), parents))

    def _remove_unlabelled_rows(self, target: str) -> None:
        is_labelled = self.others[target].notna().to_numpy()
        if is_labelled.all():
            return
        if self.id_column in self.others:
            samples = format_names(self.others[self.id_column][~is_labelled])
        elif (id_column := self.view.grid.id_column) in self.view.variables:
            samples = format_names(self.view.get_text(str(id_column))[~is_labelled])
        else:
            samples = "row " + format_names(np.flatnonzero(~is_labelled) + 1).replace("'", "")
        count = format_count(int((~is_labelled).sum()), "sample")
        if not self.view.options.skip_unlabelled or not is_labelled.any():
            raise InputError(
                f"{target!r} has no label for {count} ({samples}). "
                "Fill them in, or leave them out with --skip-unlabelled."
            )
        self.notes.append(f"Left out {count} with no label: {samples}.")
        self._select_rows(is_labelled)

    def _select_rows(self, mask: np.ndarray) -> None:
        self.view.sample_indices = self.view.sample_indices[mask]
        if not self.sheet.empty:
            self.sheet = self.sheet[mask].reset_index(drop=True)
        self.others = {
            name: column[mask].reset_index(drop=True) for name, column in self.others.items()
        }

    def _read_fields(self, path: Path, target: str | None = None) -> dict[str, Any]:
        """Read the features, and return the fields of `Samples`."""
        view, options = self.view, self.view.options
        categorical = self._resolve_names(options.categorical, "--categorical", target)
        keep = self._resolve_names(options.keep, "--keep", target)
        exempt = {*categorical, *keep}
        self._exclude_declared_columns(exempt)
        names = [
            name for name in self.names if name not in self.others and name not in self.set_aside
        ]
        features = view.read_variables(names, {*categorical, *view.grid.categorical})
        if not view.transposed:
            reasons = identifiers.find_identifier_columns(features, exempt, view.get_text)
            self.set_aside |= reasons
            self.others |= {name: pd.Series(view.get_text(name)) for name in reasons}
            features = features.drop(columns=list(reasons)) if reasons else features
        if not features.shape[1]:
            raise InputError(
                f"{view.grid.source} has no feature besides {format_names(self.others)}. "
                "Check --drop and --delimiter, or use a column anyway with --keep."
            )
        if repeated := sorted(find_repeated_names(list(features.columns))):
            self.notes.append(f"Repeated names are numbered in order: {format_names(repeated, 4)}.")
        self.id_column = self.id_column or self._select_id_column(target)
        ids = self.others.get(self.id_column or "")
        features.index = create_sample_index(ids, self.id_column, view.sample_indices + 1)
        candidates = features[features.iloc[:, 0].isna().to_numpy()]
        if len(empty := candidates.index[candidates.isna().to_numpy().all(axis=1)]):
            self.notes.append(f"No feature has a value for sample {format_names(empty)}.")
        added = [name for name in self.others if name not in view.variables]
        first = [name for name in added if name == self.id_column]
        resolved = {"categorical": categorical, "keep": keep}
        return {
            "name": strip_compression_suffix(path).stem,
            "features": features,
            "id_column": self.id_column,
            "others": pd.DataFrame(self.others),
            "set_aside": self.set_aside,
            "column_order": [*first, *self.names, *(name for name in added if name not in first)],
            "orientation": view.orientation,
            "notes": self.notes + view.notes,
            "sheet": self.sheet if self.sheet.empty else self.sheet.set_axis(features.index),
            "read_options": serialise_options(options) | {k: v for k, v in resolved.items() if v},
        }

    def _resolve_names(self, names: Sequence[str], option: str, target: str | None) -> list[str]:
        return [
            name if name in self.sheet else self._find_column(name, option)
            for name in names
            if name != target
        ]

    def _exclude_declared_columns(self, exempt: Collection[str]) -> None:
        """Set aside the columns that an option, the format or a header declares not features."""
        view, grid = self.view, self.view.grid
        if self.id_column is None and view.options.id_column is not None:
            self.id_column = self._find_column(view.options.id_column, "--id")
        elif self.id_column is None and grid.id_column in view.variables:
            self.id_column = grid.id_column
        if self.id_column is not None:
            self.set_aside[self.id_column] = "id"
        reasons = dict(grid.metadata_columns)
        if not view.transposed:
            reasons |= {name: "id" for name in self.names if identifiers.is_id_name(name)}
            first = self.names[0]
            if first not in self.others and identifiers.is_padded_or_increasing(
                view.get_text(first)
            ):
                reasons[first] = "id"
        if grid.group_column is not None:
            reasons[grid.group_column] = "subject"
        for name, reason in reasons.items():
            if name in view.variables and name not in exempt and name not in self.others:
                self.set_aside.setdefault(name, reason)
        for name in self.set_aside:
            if name in view.variables and name not in self.others:
                self.others[name] = pd.Series(view.get_text(name))

    def _select_id_column(self, target: str | None) -> str | None:
        candidates = [
            name
            for name in self.names
            if self.set_aside.get(name) in ("id", "row number")
            or (name in self.others and name != target and identifiers.is_id_name(name))
        ]
        return identifiers.select_id_column({name: self.view.get_text(name) for name in candidates})


def serialise_options(options: ReadOptions) -> dict[str, Any]:
    """Return the options that differ from their defaults, as JSON-compatible data."""
    defaults = asdict(ReadOptions())
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in asdict(options).items()
        if value != defaults[key]
    }


def _find_default_target(holder: View, excluded: Collection[str | None], in_sheet: bool) -> str:
    if holder.grid.label is not None:
        return holder.grid.label
    names = [name for name in holder.variables if name not in excluded]
    candidates = list(dict.fromkeys(names if in_sheet else [*names[:2], *names[-1:]]))
    if len(names) > 2 and PARENT_COLUMN.fullmatch(names[-1]):
        candidates = list(dict.fromkeys([*candidates, names[-3]]))
    candidates = [name for name in candidates if not identifiers.is_id_name(name)]
    if in_sheet:
        columns = {name: pd.Series(holder.get_nullable_text(name)) for name in candidates}
        candidates = [name for name in candidates if columns[name].dropna().duplicated().any()]
    conventional = [name for name in candidates if name.lower() in _LABEL_NAMES]
    if len(conventional) == 1 or (in_sheet and len(candidates) == 1):
        return (conventional or candidates)[0]
    source = holder.grid.source
    if not in_sheet and is_feature_matrix(holder.grid):
        raise NoTargetError(
            f"{source} looks like a matrix with genes in rows, and has no labels. "
            "Give a sheet of sample ids and labels with --labels SHEET."
        )
    categorical = [
        name
        for name in dict.fromkeys([*names[:-21:-1], *names[:20]])
        if 2 <= len(identifiers.get_first_levels(holder.get_nullable_text(name))) <= 10
    ]
    raise NoTargetError(
        f"Which column of {source} holds the labels? Name it with --target"
        + (
            f"; candidates are {format_names(categorical)}."
            if categorical
            else ", or give --labels SHEET."
        )
    )
