"""Formatting names and counts for messages."""

from collections.abc import Iterable


def format_names(names: Iterable[object], limit: int = 5) -> str:
    """Return the first few names, quoted, and how many more there are."""
    texts = [str(name) for name in names]
    shown = ", ".join(
        repr(text if len(text) <= 40 else text[:37] + "...") for text in texts[:limit]
    )
    return shown + (f" and {len(texts) - limit:,} more" if len(texts) > limit else "")


def format_count(count: int, noun: str) -> str:
    """Return "1 row" or "2 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
