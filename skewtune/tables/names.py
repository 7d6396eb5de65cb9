"""Finding, matching and listing the names of columns, samples and classes."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from skewtune.errors import InputError
from skewtune.messages import format_names

_REPEAT = re.compile(r"(.*) \(\d+\)")
_TOKEN = re.compile(r"[^\W_]+")
_NOT_IN_R = re.compile(r"[^\w.]")


def format_suggestion(name: str, names: Sequence[str]) -> str:
    """Return a sentence with the names nearest to a mistyped one, or else the first few."""
    folded = {known.casefold(): known for known in names}
    nearest = difflib.get_close_matches(name.casefold(), folded, n=3)
    if nearest:
        return f"Did you mean {' or '.join(repr(folded[near]) for near in nearest)}?"
    return f"It has {format_names(names, 8)}."


def find_column(name: str, names: Sequence[str], *, option: str, source: str) -> str:
    """Return the column that an option names, or raise an `InputError` with the nearest names."""
    position = match_names([normalise_text(name)], names)[0]
    if position < 0:
        raise InputError(
            f"{source} has no column {name!r} ({option}). {format_suggestion(name, names)}"
        )
    return names[position]


def match_names(requested: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return each requested name's index in ``names``, or -1.

    A name with no exact match also matches in another case, or as R rewrites a header
    (``X007`` for ``007``, ``A.1`` for ``A-1``), provided that the match is unique on both sides.
    """
    indices = {name: position for position, name in enumerate(names)}
    positions = [indices.get(name, -1) for name in requested]
    if -1 not in positions:
        return positions
    available, unmatched = (
        _group_by_r_name(indices.keys() - set(requested)),
        _group_by_r_name(set(requested) - set(names)),
    )
    for key in unmatched.keys() & available.keys():
        spellings = {name.casefold() for name in (*unmatched[key], *available[key])}
        # R would write CD4+ and CD4- alike, but neither is a rewriting of the other.
        if len(unmatched[key]) == len(available[key]) == 1 and len(spellings - {key}) <= 1:
            indices[unmatched[key][0]] = indices[available[key][0]]
    return [indices.get(name, -1) for name in requested]


def _group_by_r_name(names: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in filter(None, names):
        rewritten = _NOT_IN_R.sub(".", name if name[0].isalpha() else "X" + name)
        groups[rewritten.casefold()].append(name)
    return groups


def normalise_text(text: str) -> str:
    """Return text in Unicode NFC, with plain spaces and none at either end."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").strip()


def split_tokens(name: str) -> tuple[str, ...]:
    """Return a name's case-folded alphanumeric runs, which R's `make.names` leaves intact."""
    return tuple(_TOKEN.findall(name.casefold()))


def normalise_header(name: str) -> str:
    """Return a column name as lower-case words: "lfq intensity" for ``LFQ.intensity``."""
    return " ".join(split_tokens(name.removeprefix("X.")))


def select_layer(requested: str | None, layers: Sequence[str], source: str) -> str:
    """Return the layer that ``--layer`` names, or by default the first."""
    if requested is None:
        return layers[0]
    similar = (layer for layer in layers if split_tokens(layer) == split_tokens(requested))
    if (layer := requested if requested in layers else next(similar, None)) is None:
        raise InputError(
            f"{source} has no layer {requested!r} (--layer). It has {format_names(layers, 10)}."
        )
    return layer


def normalise_label(text: str) -> str:
    """Return a label case-folded, without a final full stop or ``.0``."""
    return re.sub(r"(?<=\d)[.,]0+$|\.$", "", unicodedata.normalize("NFKC", text).casefold())


def deduplicate_names(names: Sequence[str], blank: str) -> list[str]:
    """Return distinct names: a second TP53 is "TP53 (2)", and a blank is named by its index."""
    names = [name or f"{blank}{position}" for position, name in enumerate(names, 1)]
    taken = set(names)
    if len(taken) == len(names):
        return names
    seen: Counter[str] = Counter()
    for position, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            names[position] = f"{name} ({seen[name]})"
    return names


def find_repeated_names(names: Sequence[str]) -> set[str]:
    """Return the names, out of `deduplicate_names`, that are distinguished only by their order."""
    known = set(names)
    repeats = (found for name in names if (found := _REPEAT.fullmatch(name)))
    return {name for found in repeats if found[1] in known for name in (found[0], found[1])}
