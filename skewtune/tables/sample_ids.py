"""Matching sample ids to the file names and barcodes that contain them."""

import re
from collections import defaultdict
from collections.abc import Sequence

from skewtune.tables.names import split_tokens

_FILE_NAME = re.compile(r".*\.[A-Za-z]{2,}\d?")
# The vial letter in TCGA-AB-1234-01A follows the sample type without a separator.
_TCGA_VIAL = re.compile(r"^(TCGA\W\w\w\W\w{4}\W\d\d)([A-Z])", re.IGNORECASE)
_R_PREFIX = re.compile(r"^X(?=\d)")


def match_contained_ids(
    names: Sequence[str], ids: Sequence[str], *, prefix_only: bool = False
) -> list[int]:
    """Return, for each name, the index of the only id that it contains, or -1.

    An id must cover whole tokens: ``S1`` is in ``mapped/S1.bam`` but not in ``S10.bam``. Of nested
    ids (``S1``, ``S1_2``) the longer one counts. A bare number is found only in a file name.
    """
    spellings: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for index, sample_id in enumerate(ids):
        if tokens := _split_id(sample_id):
            spellings[tokens][sample_id] = index
    lengths = sorted(set(map(len, spellings)), reverse=True)
    indices = []
    for name in names:
        tokens = _split_id(name)
        spans: list[range] = []
        found: set[int] = set()
        for length in lengths:
            for start in range(len(tokens) - length + 1)[: 1 if prefix_only else None]:
                key, last = tokens[start : start + length], start + length - 1
                if key not in spellings or any(start in span and last in span for span in spans):
                    continue
                if not all(map(str.isdecimal, key)) or _FILE_NAME.fullmatch(name):
                    spans.append(range(start, last + 1))
                    found.update(spellings[key].values())
        indices.append(found.pop() if len(found) == 1 else -1)
    return indices


def _split_id(name: str) -> tuple[str, ...]:
    return split_tokens(_R_PREFIX.sub("", _TCGA_VIAL.sub(r"\1-\2", name)))
