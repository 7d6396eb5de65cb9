"""The options that add sections to a report, shared by ``compare``, ``fit`` and ``validate``."""

from collections.abc import Sequence
from dataclasses import dataclass

from skewtune.algorithms.validation import check_number
from skewtune.errors import InputError
from skewtune.tables import Table
from skewtune.tables.options import coerce_names

MAX_PERMUTATIONS = 100_000


@dataclass(frozen=True)
class ReportOptions:
    """What a report covers besides its default sections.

    Parameters
    ----------
    batch, subgroups : str or sequence of str
        Columns of the table or the sheet: possible confounders, and columns whose levels are
        scored separately.
    prevalence : float, optional
        The positive class's frequency at which to give PPV and NPV as well.
    permutations : int, default=0
        The number of label permutations for a test against chance.
    """

    batch: Sequence[str] = ()
    subgroups: Sequence[str] = ()
    prevalence: float | None = None
    permutations: int = 0

    def __post_init__(self) -> None:
        for field in ("batch", "subgroups"):
            names = () if (given := getattr(self, field)) is None else coerce_names(given)
            object.__setattr__(self, field, tuple(dict.fromkeys(names)))
        check_number("permutations", self.permutations, 0, MAX_PERMUTATIONS, integer=True)
        if self.prevalence is not None and not 0 < self.prevalence < 1:
            raise InputError(
                f"--prevalence is {self.prevalence}; give a proportion between 0 and 1, "
                "such as 0.02 for 2%."
            )

    def validate_class_count(self, class_count: int) -> None:
        """Raise `InputError` if an option does not apply to this many classes."""
        if self.prevalence is not None and class_count > 2:
            raise InputError(
                f"--prevalence needs 2 classes, and there are {class_count}. "
                "Name one with --positive, or leave --prevalence out."
            )

    def assign_roles(self, table: Table) -> Table:
        """Return ``table`` with the ``batch`` and ``subgroups`` columns excluded from features."""
        self.validate_class_count(len(table.classes))
        return table.with_roles(annotations=(*self.batch, *self.subgroups))
