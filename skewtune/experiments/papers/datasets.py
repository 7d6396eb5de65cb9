"""A paper's dataset: where it is published, and how its file becomes the paper's table."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from skewtune.errors import InputError
from skewtune.tables import Table, read_table

UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases/"
SCIKIT_FEATURE = "https://jundongl.github.io/scikit-feature/files/datasets/"
PIMA = "https://github.com/jbrownlee/Datasets (data/diabetes.arff in weka-datasets.zip)"


@dataclass(frozen=True)
class Dataset:
    """One of a paper's tables, under the paper's name for it."""

    name: str
    file: str
    source: str
    #: The positive and negative rows that the file should give.
    sizes: tuple[int, int]
    #: None for the rarer of two classes.
    positive: str | None
    #: The one negative class, if the other rows are left out.
    negative: str | None = None
    target: str | None = None
    drop: tuple[str, ...] = ()
    groups: str | None = None
    #: Marks the rows to keep.
    keep: Callable[[pd.DataFrame], pd.Series] | None = None
    reader: Callable[[Path], Table] | None = None

    @property
    def download_instructions(self) -> str:
        header = f", with a header row and the labels in column {self.target!r}" * bool(self.target)
        return f"Get it from {self.source} and save it as {self.file}{header}."

    def load(self, directory: Path) -> Table:
        path = directory / self.file
        if self.reader:
            table = self.reader(path)
        else:
            table = read_table(
                path, target=self.target, drop=self.drop, groups=self.groups, check=False
            )
        labels = table.labels.astype(str)
        is_selected = labels.isin([self.positive, self.negative]).to_numpy() | (
            self.negative is None
        )
        if self.keep:
            is_selected &= self.keep(table.features).to_numpy()
        # A repeated id does not make a group here, as it does not in the papers.
        groups = (
            table.groups[is_selected].to_numpy()
            if self.groups and table.groups is not None
            else None
        )
        features = table.features[is_selected].reset_index(drop=True)
        return Table.from_data(
            features,
            labels[is_selected].to_numpy(),
            groups=groups,
            positive=self.positive,
            name=self.name,
        )


def read_kdd_cup_2008(path: Path) -> Table:
    """Read ``Features.txt``, and from ``Info.txt`` the label (column 1) and patient (column 5)."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {Path(name).name.lower(): name for name in archive.namelist()}
            features, info = (
                pd.read_csv(archive.open(members[name]), sep=r"\s+", header=None)
                for name in ("features.txt", "info.txt")
            )
        labels = info[0].astype(int).rename("malignant")
        return Table.from_data(features, labels, groups=info[4].rename("patient"))
    except zipfile.BadZipFile, KeyError:
        raise InputError(
            f"{path} is not a zip of Features.txt and Info.txt; download it again."
        ) from None
