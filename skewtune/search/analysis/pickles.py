"""Values recorded in Tune's pickles, read from the opcodes. Nothing is imported or called."""

import pickletools
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

MAX_OPCODES = 1_000_000

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_NUMPY_KINDS = "biufU"


@dataclass(eq=False)
class PickledObject:
    """An object that a pickle describes: the name of its class or function, and its data."""

    name: str
    arguments: Any = ()
    state: Any = None

    @property
    def attributes(self) -> dict[str, Any]:
        return self.state if isinstance(self.state, dict) else {}


@dataclass
class _Parser:
    stack: list[Any] = field(default_factory=list)
    marks: list[int] = field(default_factory=list)
    memo: dict[int, Any] = field(default_factory=dict)

    def apply_opcode(self, opcode: pickletools.OpcodeInfo, argument: Any) -> None:
        if opcode.name == "MARK":
            self.marks.append(len(self.stack))
        elif opcode.name == "MEMOIZE" or opcode.name.endswith("PUT"):
            self.memo[len(self.memo) if argument is None else argument] = self.stack[-1]
        elif opcode.name.endswith("GET"):
            self.stack.append(self.memo[argument])
        else:
            if pickletools.markobject in opcode.stack_before:
                start = self.marks.pop() - opcode.stack_before.index(pickletools.markobject)
            else:
                start = len(self.stack) - len(opcode.stack_before)
            operands, self.stack[start:] = self.stack[start:], []
            if opcode.stack_after:
                self.stack.append(_build_value(opcode.name, argument, operands))


def _build_value(opcode: str, argument: Any, operands: list[Any]) -> Any:
    target, *items = operands or [None]
    if opcode == "STACK_GLOBAL":
        return PickledObject(str(items[0]))
    if opcode in ("REDUCE", "NEWOBJ", "NEWOBJ_EX"):
        return PickledObject(getattr(target, "name", "object"), items[0])
    if opcode == "EMPTY_DICT":
        return {}
    if "TUPLE" in opcode or "LIST" in opcode:
        return operands
    if opcode == "BUILD" and isinstance(target, PickledObject):
        target.state = items[0]
    elif opcode.startswith("APPEND") and isinstance(target, list):
        target += items
    elif opcode.startswith("SETITEM") and isinstance(target, dict):
        pairs = zip(items[::2], items[1::2], strict=True)
        target.update(pair for pair in pairs if isinstance(pair[0], str))
    return target if operands else _CONSTANTS.get(opcode, argument)


def parse_pickle(data: bytes) -> Any:
    """Return a pickle as primitives, lists, dicts and `PickledObject`; None if it is unreadable."""
    parser = _Parser()
    try:
        for opcode, argument, _ in islice(pickletools.genops(data), MAX_OPCODES):
            if opcode.name == "STOP":
                return parser.stack[-1]
            parser.apply_opcode(opcode, argument)
    except ValueError, LookupError:
        pass
    return None


def iterate_wrapped(item: Any) -> Iterator[PickledObject]:
    """Yield a searcher and those that it wraps, as ``ConcurrencyLimiter`` and ``Repeater`` do."""
    for _ in range(8):  # A pickle can be cyclic.
        if isinstance(item, PickledObject):
            yield item
            item = item.attributes.get("searcher")


def decode_embedded_pickle(node: dict[str, Any]) -> Any:
    """Replace a pickle in Tune's JSON by its NumPy scalar, or by a label for the object."""
    if node.get("_type") != "CLOUDPICKLE_FALLBACK":
        return node
    data = bytes.fromhex(node["value"])
    match parse_pickle(data):
        case PickledObject("scalar", [PickledObject("dtype", [code, *_], [_, order, *_]), raw]) if (
            code[0] in _NUMPY_KINDS and raw
        ):
            return np.frombuffer(raw, order + code)[0].item()
        case PickledObject(name, (), None):
            return name
        case PickledObject(name) if not name.startswith("_"):
            return f"{name} #{zlib.crc32(data):08x}"
    return f"object #{zlib.crc32(data):08x}"
