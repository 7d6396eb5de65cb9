"""What taxonomic profiles share: they list only the taxa that were detected."""

from collections.abc import Collection

from skewtune.messages import format_count
from skewtune.tables.grid import Grid


def restore_undetected_taxa(grid: Grid, expected: Collection[str]) -> None:
    """Append a row of zeros for each of the ``expected`` taxa that the profile omits.

    Nothing is appended unless half of either side's taxa are shared, since other names mean
    another database or rank.
    """
    present = set(grid.get_column(0))
    absent = [name for name in expected if name not in present]
    shared_count = len(expected) - len(absent)
    if absent and shared_count and 2 * shared_count >= min(len(present), len(expected)):
        grid.append_rows(absent, "0")
        grid.notes.append(
            f"Read {format_count(len(absent), 'feature')} that {grid.source} omits as 0 "
            "(not detected)."
        )
