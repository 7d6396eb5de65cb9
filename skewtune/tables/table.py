"""A table of labelled samples, however it was read."""

import copy
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from skewtune.errors import InputError
from skewtune.messages import format_names
from skewtune.tables.cells import MISSING
from skewtune.tables.classes import encode_labels
from skewtune.tables.frames import align_column, coerce_features, get_text_columns, validate_finite
from skewtune.tables.grid import Grid, format_column
from skewtune.tables.names import find_column
from skewtune.tables.options import SAMPLES_IN_ROWS, ReadOptions, coerce_names
from skewtune.tables.views import View

#: The value of ``groups`` that declares the samples independent.
NO_GROUPS = "none"


class Finding(TypedDict):
    """What a check found and did, as JSON-compatible data."""

    check: str
    columns: list[str]
    #: One or two sentences that include the evidence.
    message: str
    evidence: dict[str, Any]


@dataclass(kw_only=True, eq=False, repr=False)
class Samples:
    """Samples and their features, without labels.

    Attributes
    ----------
    name : str
        The file's name without its extensions.
    features : DataFrame
        Float or text columns with missing cells kept, indexed by sample id. Ids are text as
        typed and may repeat; a file without ids has its rows numbered from 1.
    id_column : str or None
        The column that the ids came from.
    others : DataFrame
        The columns that are not features, as typed.
    set_aside : dict
        For each column that is neither a feature nor the label, the reason.
    column_order : list of str
        The columns of ``features`` and ``others`` in the input's order.
    orientation : str
        "samples-in-rows" or "genes-in-rows", as the file had it.
    notes : list of str
        What the reader skipped or decided, for the user to see.
    sheet : DataFrame
        Every column of the phenotype sheet as text, a row per sample; empty without a sheet.
    read_options : dict
        The `ReadOptions` that differ from their defaults, as JSON-compatible data.
    """

    name: str
    features: pd.DataFrame
    id_column: str | None = None
    others: pd.DataFrame = field(default_factory=pd.DataFrame)
    set_aside: dict[str, str] = field(default_factory=dict)
    column_order: Sequence[str] = ()
    orientation: str = SAMPLES_IN_ROWS
    notes: list[str] = field(default_factory=list)
    sheet: pd.DataFrame = field(default_factory=pd.DataFrame)
    read_options: dict[str, Any] = field(default_factory=dict)

    @property
    def frame(self) -> pd.DataFrame:
        """Every column in the input's order, one row per sample."""
        parts = [part.reset_index(drop=True) for part in (self.features, self.others)]
        return pd.concat(parts, axis=1)[list(self.column_order)].set_axis(self.features.index)

    @property
    def text_columns(self) -> list[str]:
        """The features that are categories."""
        return get_text_columns(self.features)

    def get_column(self, name: str, *, option: str = "get_column") -> pd.Series:
        """Return a feature, another column or a sheet column, indexed by sample id.

        Columns of a file that are not features are text. Missing cells are NA. The error for an
        unknown ``name`` mentions ``option``.
        """
        name = self._find_column(name, option)
        source = next(part for part in (self.features, self.others, self.sheet) if name in part)
        column = source[name].set_axis(self.features.index)
        if source is self.features or column.dtype.kind in "biuf":
            return column
        return column.mask(column.isin([*MISSING, *self.read_options.get("missing", ())]))

    def _find_column(self, name: str, option: str) -> str:
        if name in self.features or name in self.others or name in self.sheet:
            return name
        names = list(dict.fromkeys([*self.sheet, *self.others, *self.features]))
        return find_column(name, names, option=option, source=self.name)

    def __repr__(self) -> str:
        n_samples, n_features = self.features.shape
        return f"<{type(self).__name__} {self.name!r}: {n_samples} samples x {n_features} features>"


@dataclass(kw_only=True, eq=False, repr=False)
class Table(Samples):
    """`Samples` with a class each.

    Attributes
    ----------
    labels : Series
        As typed, and named as in the file.
    groups : Series or None
        Samples of one group, such as a patient, stay on one side of every split.
    positive : str or None
        The class asked for as positive, against all the others.
    classes : tuple of str
        The classes' names in the order of their codes.
    y : ndarray
        Each sample's code. Of two classes, 1 is the positive one: by default 1, true, yes, case
        and the like, or else the rarer.
    covariates : tuple of str
        The features that are always in the model.
    findings : list of dict
        What `run_checks` found: ``check``, ``columns``, ``message`` and ``evidence``.
    read_arguments : dict
        The ``path`` and the non-default keywords that `read_table` was given; otherwise empty.
    is_checked : bool
        Whether `run_checks` returned this table.
    is_independent : bool
        Whether the user declared the samples independent, so that no check groups them.
    """

    labels: pd.Series
    groups: pd.Series | None = None
    positive: Any = None
    covariates: tuple[str, ...] = ()
    findings: list[Finding] = field(default_factory=list)
    read_arguments: dict[str, Any] = field(default_factory=dict)
    is_checked: bool = False
    is_independent: bool = False
    classes: tuple[str, ...] = field(init=False)
    y: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.classes, self.y = encode_labels(self.labels, self.positive)
        validate_finite(self.features)

    @classmethod
    def from_data(
        cls,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        positive: Any = None,
        keep: str | Iterable[str] = (),
        drop: str | Iterable[str] = (),
        name: str = "data",
    ) -> Table:
        """Return the table of an array or DataFrame, all of whose columns are features.

        `compare` and `fit_model` run the checks on it.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)
            An array's columns are named x1, x2 and so on.
        y, groups : array or Series of shape (n_samples,)
            Aligned on the index if they and ``X`` carry sample ids, otherwise by position.
            ``groups`` may also name a column of ``X``; "none" declares the samples independent.
        positive : optional
            The class to detect, against all the others.
        keep : str or sequence of str
            Features that the checks must accept.
        drop : str or sequence of str
            Columns that are not features.
        name : str
        """
        features = coerce_features(X)
        names = list(features.columns)
        exempt = [find_column(key, names, option="keep", source="X") for key in coerce_names(keep)]
        dropped = [find_column(key, names, option="drop", source="X") for key in coerce_names(drop)]
        labels = align_column(y, X, features, "label")
        if labels.name in features.columns and labels.name not in dropped:
            raise InputError(f"X has a column {labels.name!r}, like the labels. Drop it from X.")
        others = {key: features[key] for key in dropped} | {labels.name: labels}
        is_independent = isinstance(groups, str) and groups == NO_GROUPS
        groups = None if is_independent else groups
        if isinstance(groups, str):
            groups = features[find_column(groups, names, option="groups", source="X")]
        if groups is not None:
            groups = align_column(groups, X, features, "group")
            others[groups.name] = groups
        order = [*names, *(other for other in others if other not in features.columns)]
        features = features.drop(columns=list(others), errors="ignore")
        if features.columns.empty:
            raise InputError(f"X has no feature besides {format_names(others)}.")
        return cls(
            name=name,
            features=features,
            labels=labels,
            groups=groups,
            positive=positive,
            others=pd.DataFrame({key: column.to_numpy() for key, column in others.items()}),
            set_aside={key: "dropped" for key in dropped if key != labels.name},
            column_order=order,
            read_options={"keep": exempt} if exempt else {},
            is_independent=is_independent,
        )

    @property
    def exempt_columns(self) -> set[str]:
        """The features that the user declared as such, which no check reassigns."""
        options = self.read_options
        return {*options.get("keep", ()), *options.get("categorical", ()), *self.covariates}

    def evolve(self, **changes: Any) -> Table:
        """Return a copy with other attribute values, for the same samples and labels.

        Unlike `dataclasses.replace`, it does not encode the labels or scan the features again.
        """
        table = copy.copy(self)
        vars(table).pop("fingerprint", None)
        vars(table).update(changes)
        return table

    def add_finding(self, finding: Finding) -> Table:
        """Return a copy with ``finding`` appended to `findings`."""
        return self.evolve(findings=[*self.findings, finding])

    def with_roles(
        self, *, covariates: str | Iterable[str] = (), annotations: str | Iterable[str] = ()
    ) -> Table:
        """Return the table with columns of the table or the sheet assigned to roles.

        Parameters
        ----------
        covariates : str or sequence of str
            Columns that become features, and are listed in `covariates`.
        annotations : str or sequence of str
            Columns that describe samples, such as a batch, and are available from `get_column`.
            They are not features, unless they are also covariates.
        """
        added = [self._find_column(name, "--covariates") for name in coerce_names(covariates)]
        excluded = [
            self._find_column(name, "--batch, --subgroups") for name in coerce_names(annotations)
        ]
        if self.labels.name in (*added, *excluded):
            raise InputError(
                f"{self.labels.name!r} is the target, not a covariate, batch or subgroup."
            )
        if self.id_column in added:
            raise InputError(f"{self.id_column!r} holds the sample ids, so it is not a covariate.")
        table = self
        if added := [name for name in dict.fromkeys(added) if name not in self.covariates]:
            table = table._add_covariates(added)
        reasons = {
            name: "annotation"
            for name in excluded
            if name not in table.covariates and name not in table.set_aside
        }
        return table.exclude_columns(reasons)

    def exclude_columns(self, reasons: Mapping[str, str]) -> Table:
        """Return the table without these features, each recorded in `set_aside` with its reason."""
        if not reasons:
            return self
        names = [name for name in reasons if name in self.features]
        if len(names) == self.features.shape[1]:
            raise InputError(
                f"{self.name} has no feature besides {format_names(names)} "
                f"({reasons[names[0]]}). To use such a column, give --keep."
            )
        moved = {name: format_column(self.features[name]) for name in names}
        return self.evolve(
            features=self.features.drop(columns=names) if names else self.features,
            others=pd.concat([self.others, pd.DataFrame(moved, dtype=object)], axis=1),
            set_aside=self.set_aside | dict(reasons),
        )

    def _add_covariates(self, names: Sequence[str]) -> Table:
        features = self.features
        if new_names := [name for name in names if name not in features]:
            cells = pd.DataFrame({name: format_column(self.get_column(name)) for name in new_names})
            options = ReadOptions(**self.read_options)
            view = View.from_rows(Grid.from_frame(cells, self.name), options)
            columns = view.read_variables(new_names, options.categorical).set_axis(features.index)
            validate_finite(columns)
            features = pd.concat([features, columns], axis=1)
        return self.evolve(
            features=features,
            others=self.others.drop(columns=new_names, errors="ignore"),
            set_aside={key: reason for key, reason in self.set_aside.items() if key not in names},
            column_order=list(dict.fromkeys([*self.column_order, *new_names])),
            covariates=(*self.covariates, *names),
            is_checked=self.is_checked and not new_names,
        )

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 hash of the features, classes and groups, whatever file they came from."""
        text = self.text_columns
        digest = hashlib.sha256(json.dumps([list(self.features), text, self.classes]).encode())
        numbers = self.features.drop(columns=text) if text else self.features
        for column in numbers.to_numpy(float).T:
            # Adding zero merges -0.0 with 0.0; NaN has many bit patterns, and infinity is unused.
            digest.update(np.where(np.isnan(column), np.inf, column + 0.0).tobytes())
        for cells in self.features[text].to_numpy(object, na_value=None).T:
            digest.update(json.dumps(cells.tolist()).encode())
        digest.update(self.y.tobytes())
        if self.groups is not None:
            digest.update(pd.factorize(self.groups)[0].astype(np.int64).tobytes())
        return digest.hexdigest()
