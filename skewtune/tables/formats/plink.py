"""PLINK's additive genotype tables (``--recode A``) and its phenotype and covariate files."""

from collections.abc import Collection

import numpy as np

from skewtune.tables.cells import MISSING
from skewtune.tables.grid import Grid
from skewtune.tables.names import normalise_header
from skewtune.tables.options import SAMPLES_IN_ROWS, ReadOptions

_PEDIGREE_COLUMNS = {"fid": "family id", "sid": "id", "pat": "parent id", "mat": "parent id"}
_PHENOTYPE_COLUMNS = ("phenotype", "pheno", "pheno1")
_MAX_LEADING_COLUMNS = 7
_MAX_PHENOTYPE_FILE_COLUMNS = 200


def apply_plink(grid: Grid, options: ReadOptions, expected: Collection[str]) -> bool:
    """Declare the pedigree columns, and blank PLINK's codes for a missing value."""
    names = [normalise_header(name) for name in grid.header[:_MAX_LEADING_COLUMNS]]
    if names[:2] != ["fid", "iid"] and names[:3] != ["iid", "pat", "mat"]:
        return False
    grid.orientation = SAMPLES_IN_ROWS
    grid.id_column = grid.header[names.index("iid")]
    for index, name in enumerate(names):
        if name in _PEDIGREE_COLUMNS:
            grid.metadata_columns[grid.header[index]] = _PEDIGREE_COLUMNS[name]
        elif name in _PHENOTYPE_COLUMNS and grid.label is None:
            grid.label = grid.header[index]
            grid.metadata_columns[grid.label] = "phenotype"
            # A case/control phenotype is 1 for a control, 2 for a case and 0 or -9 for neither.
            codes = set(grid.get_column(index)).difference(MISSING, ("0", "-9"))
            is_binary = "2" in codes and codes <= {"1", "2"}
            _mask_codes(grid, index, ("-9", "0") if is_binary else ("-9",))
            grid.positive = "2" if is_binary else None
        elif name == "sex" and "pat" in names:
            _mask_codes(grid, index, ("0",))
    if "pat" not in names and len(grid.header) <= _MAX_PHENOTYPE_FILE_COLUMNS:
        for index in range(2, len(grid.header)):
            _mask_codes(grid, index, ("-9",))
    if names[0] == "fid":
        families, individuals = grid.get_column(0), grid.get_column(1)
        # An individual's id is unique only within its family.
        if len(set(individuals)) < len(set(zip(families, individuals, strict=True))):
            grid.set_column(1, families + "_" + individuals)
        _mask_codes(grid, 0, ("0",))
        if len(set(families) - {"0"}) > 1:
            grid.group_column = grid.header[0]
    return True


def _mask_codes(grid: Grid, index: int, codes: tuple[str, ...]) -> None:
    cells = grid.get_column(index)
    if (is_code := np.isin(cells, codes)).any():
        grid.set_column(index, np.where(is_code, "", cells))
