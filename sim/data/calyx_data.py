"""Calyx's JSON data format: an entry for each `@external` memory, with its `data` and their `format`.

An entry of ours also has a `bank`, which says what share of which argument it holds. So the file can be read
back without knowing how the design was banked.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from math import prod
from typing import Any, TypeVar

import numpy as np
from xdsl.dialects.builtin import IntegerType, MemRefType

from ...backend.interface import MemoryPort, places
from ...hardware.schemes import Scheme, SchemeKind
from ...hardware.storage import bank_depth
from ...ir.constants import part_type
from ...ir.limits import MAX_BANKS, MAX_MEMORY_WORDS, MAX_RANK
from ...ir.types import bit_width
from .arrays import Field, check_shape, conform, from_bits, to_bits
from .formats import Entry, to_array

T = TypeVar("T")


@dataclass(frozen=True)
class Banking:
    """How the argument or result `of` is banked."""

    of: str
    shape: tuple[int, ...]
    factors: tuple[int, ...]
    scheme: Scheme | None = None

    def join(self, banks: Sequence[Sequence[T]]) -> list[T]:
        return [banks[bank][at] for bank, at in places(self.shape, self.factors, self.scheme)]


def _layout(memory: MemoryPort) -> Banking:
    return Banking(memory.keys[0], memory.shape, memory.factors, memory.scheme)


def split(memories: Sequence[MemoryPort], words: Mapping[str, Sequence[int]]) -> dict[str, list[int]]:
    """What each bank starts with, given the bit patterns of each argument."""
    banks: dict[str, list[int]] = {}
    for memory in memories:
        shares = [list(bank.ram.contents) or [0] * bank.ram.depth for bank in memory.banks]
        if memory.is_argument:
            for (bank, at), word in zip(memory.places(), words[memory.keys[0]], strict=True):
                shares[bank][at] = word
        banks |= {bank.name: share for bank, share in zip(memory.banks, shares, strict=True)}
    return banks


def join(memories: Sequence[MemoryPort], banks: Mapping[str, Sequence[T]]) -> dict[str, list[T]]:
    """The words of each argument and result, given those of each bank."""
    return {
        key: _layout(memory).join([banks[bank.name] for bank in memory.banks])
        for memory in memories
        for key in memory.keys
    }


def dumps(memories: Sequence[MemoryPort], words: Mapping[str, Sequence[int]]) -> str:
    """The data file, a bank a line."""
    banks, lines = split(memories, words), []
    for memory in memories:
        format = {"numeric_type": "bitnum", "is_signed": False, "width": memory.width}
        described = {key: value for key, value in asdict(_layout(memory)).items() if value is not None}
        for index, bank in enumerate(memory.banks):
            entry = {
                "data": banks[bank.name],
                "format": format,
                "bank": described | {"index": index},
            }
            lines.append(f" {json.dumps(bank.name)}: {json.dumps(entry)}")
    return "{\n" + ",\n".join(lines) + "\n}\n"


@dataclass(frozen=True)
class CalyxWords:
    """The words of an entry, or of all the banks of one argument, as the file spells them."""

    words: list[Any]
    shape: tuple[int, ...]
    bits: int | None  # the width, if they are bit patterns and not numbers

    def to_array(self, field: Field) -> np.ndarray:
        """Raises ValueError, saying why, if the words do not suit the field."""
        part = part_type(field.scalar)
        if self.bits not in (None, bit_width(part)):
            raise ValueError(f"has words of {self.bits} bits, but its type is {field.type}")
        shape = self._shape(field, 1 + (part != field.scalar))
        word = part if self.bits is None else IntegerType(self.bits)
        flat = replace(field, type=MemRefType(word, [len(self.words)]))
        return from_bits(to_bits(conform(to_array(self.words, flat), flat), word), field.type, shape)

    def _shape(self, field: Field, parts: int) -> tuple[int, ...]:
        """A flat list will do for any shape with at most one `?`."""
        shape = self.shape[:-1] if self.shape[-1:] == (parts,) and parts > 1 else self.shape
        if len(shape) <= 1 and field.shape.count(None) <= 1:
            row = parts * prod(size for size in field.shape if size is not None)
            shape = tuple(len(self.words) // max(row, 1) if size is None else size for size in field.shape)
        check_shape(shape, field)
        if prod(shape) * parts != len(self.words):
            raise ValueError(f"has {len(self.words)} words, but its type is {field.type}")
        return shape


def gather(entries: Iterable[Entry]) -> Iterator[Entry]:
    """The entries, with `CalyxWords` for each in Calyx's format, and for all the banks of an argument."""
    banked: defaultdict[Banking, list[tuple[int, Entry]]] = defaultdict(list)
    for entry in entries:
        if not isinstance(entry.value, tuple) or "data" not in (members := dict(entry.value)):
            yield entry
            continue
        try:
            whole = replace(entry, value=_memory(members))
            if "bank" not in members:
                yield whole
                continue
            layout, index = _bank(dict(members["bank"]))
        except (KeyError, TypeError, ValueError):
            raise entry.error(
                f"'{entry.key}' is not a memory in Calyx's format: expected `data` in rows of one length, "
                "a `format` with `numeric_type` and `width`, and any `bank` as it was written"
            ) from None
        if not layout.of.startswith("result"):
            banked[layout].append((index, whole))
    yield from (_joined(layout, banks) for layout, banks in banked.items())


def _memory(members: Mapping[str, Any]) -> CalyxWords:
    data, format = np.array(members["data"], object), dict(members["format"])
    if any(isinstance(word, list) for word in data.flat):
        raise ValueError
    bits = int(format["width"]) if format["numeric_type"] == "bitnum" else None
    return CalyxWords(list(data.flat), data.shape, bits)


def _bank(members: Mapping[str, Any]) -> tuple[Banking, int]:
    shape, factors = (tuple(map(int, members[key])) for key in ("shape", "factors"))
    counts = zip(shape, factors, strict=True)
    if len(shape) > MAX_RANK + 1 or prod(size or 1 for size in shape) > MAX_MEMORY_WORDS:
        raise ValueError
    if not all(size >= 0 and 0 < factor <= MAX_BANKS for size, factor in counts):
        raise ValueError
    scheme = None
    if "scheme" in members:
        given = dict(members["scheme"])
        scheme = Scheme(SchemeKind(given["kind"]), tuple(map(int, given["numbers"])))
        if scheme.fault(prod(shape)) or scheme.count(prod(shape)) != prod(factors):
            raise ValueError
    return Banking(str(members["of"]), shape, factors, scheme), int(members["index"])


def _joined(layout: Banking, banks: list[tuple[int, Entry]]) -> Entry:
    banks.sort(key=lambda bank: bank[0])
    first, count = banks[0][1], prod(layout.factors)
    if len(banks) != count or any(index != at for at, (index, _) in enumerate(banks)):
        raise first.error(f"expected each of the {count} banks of {layout.of} once")
    depth = max(bank_depth(layout.shape, layout.factors, layout.scheme), 1)
    for _, entry in banks:
        if (len(entry.value.words), entry.value.bits) != (depth, first.value.bits):
            raise entry.error(f"expected {depth} words in '{entry.key}', in the format of '{first.key}'")
    words = layout.join([entry.value.words for _, entry in banks])
    return replace(first, key=layout.of, value=CalyxWords(words, layout.shape, first.value.bits))
