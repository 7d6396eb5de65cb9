"""Categorical CLS files: the counts, the class names, then a label for each sample in order."""

import re
from itertools import groupby

import pandas as pd

from skewtune.errors import InputError
from skewtune.messages import format_names
from skewtune.tables.formats.page import Page, trim_row
from skewtune.tables.grid import Grid


def read_cls(page: Page) -> Grid | None:
    """Return a positional sheet with the one column "class"."""
    head = [" ".join(row) for _, row in page.get_head(2)]
    if head and head[0].lower() == "#numeric":
        raise InputError(f"{page.source} holds a continuous phenotype. Give categorical labels.")
    counts = re.fullmatch(r"(\d+)\s+(\d+)\s+1", head[0]) if len(head) == 2 else None
    if counts is None or not (head[1].startswith("#") or page.source.lower().endswith(".cls")):
        return None
    lines = [" ".join(row).strip() for row in page.iterate_rows() if trim_row(row)][1:]
    names = lines.pop(0)[1:].split() if lines[0].startswith("#") else []
    labels = " ".join(lines).split()
    n_samples, n_classes = map(int, counts.groups())
    if len(labels) != n_samples or len(set(labels)) > n_classes or len(names) not in (0, n_classes):
        raise InputError(
            f"{page.source} declares {n_samples:,} samples in {n_classes} classes, but has "
            f"{len(labels):,} labels with {len(set(labels))} values, and {len(names)} class names. "
            "Correct it; class names cannot contain spaces."
        )
    mapping = _map_labels(labels, names, page.source)
    column = pd.DataFrame({"class": [mapping.get(label, label) for label in labels]})
    grid = Grid.from_frame(column, page.source, label="class")
    grid.is_positional = True
    if mapping:
        pairs = ", ".join(f"{label} as {name!r}" for label, name in sorted(mapping.items()))
        grid.notes.append(f"Read the labels in {page.source}: {pairs}.")
    return grid


def _map_labels(labels: list[str], names: list[str], source: str) -> dict[str, str]:
    """Return the class name of each label, or nothing if the labels are the names."""
    if not names or set(labels) <= set(names):
        return {}
    folded = {name.casefold(): name for name in names}
    if all(label.casefold() in folded for label in labels):
        return {label: folded[label.casefold()] for label in labels}
    # GSEA assigns names to labels in order of appearance; GenePattern reads labels as indices.
    by_appearance = dict(zip(dict.fromkeys(labels), names, strict=False))
    for start in (0, 1):
        by_index = {str(index): name for index, name in enumerate(names, start)}
        if by_appearance.keys() <= by_index.keys():
            is_sorted_by_class = len(list(groupby(labels))) == len(by_appearance)
            if is_sorted_by_class and not by_appearance.items() <= by_index.items():
                raise InputError(
                    f"In {source}, the labels {format_names(by_appearance)} mean "
                    f"{format_names(by_appearance.values())} to GSEA, but "
                    f"{format_names(map(by_index.get, by_appearance))} to GenePattern. "
                    "Replace the numbers on the third line with the class names."
                )
            return by_index
    return by_appearance
