"""Checks that find leaks in a table from its values."""

from skewtune.tables.checks.label_copies import validate_no_label_copies
from skewtune.tables.checks.levels import merge_level_spellings
from skewtune.tables.checks.related import group_related_samples
from skewtune.tables.checks.synthetic import remove_synthetic_rows
from skewtune.tables.identifiers import find_identifier_columns, is_id_name
from skewtune.tables.options import SAMPLES_IN_ROWS
from skewtune.tables.table import Table

__all__ = ["run_checks", "run_leak_checks"]


def run_checks(table: Table) -> Table:
    """Return the table without its leaks, and with the evidence in ``findings``.

    Synthetic rows and identifier columns are removed, and related samples are grouped. The
    argument is not modified, and a checked table is returned as it is.

    Raises
    ------
    InputError
        If a leak has no single remedy; the message names the column and the options.
    """
    if table.is_checked:
        return table
    table = remove_synthetic_rows(table)
    if table.orientation == SAMPLES_IN_ROWS:
        exempt = table.exempt_columns
        reasons = find_identifier_columns(table.features, exempt)
        reasons |= {
            name: "id" for name in table.features if is_id_name(name) and name not in exempt
        }
        table = table.exclude_columns(reasons)
    return run_leak_checks(table)


def run_leak_checks(table: Table) -> Table:
    """Run the checks that follow the removal of synthetic rows and ids, which the reader does."""
    table = group_related_samples(merge_level_spellings(table))
    validate_no_label_copies(table)
    return table.evolve(is_checked=True)
