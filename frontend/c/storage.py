"""The memories that hold the leaves of objects, each made when it is first used."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
    UnrealizedConversionCastOp,
    i16,
    i32,
)
from xdsl.ir import Attribute, Block, SSAValue

from ...ir.constants import MAX_DENSE_WIDTH, dense_from_bytes, pack_bits
from ...ir.dialects import memref
from ...ir.errors import TepalError
from ...ir.limits import MAX_MEMORY_WORDS
from ...ir.semantics import to_bits
from ...ir.types import INDEX, bit_width, element_type
from ...passes.analysis.linear import Linear
from ...passes.rewriting.emit import Emitter
from ..names import give_name, location_of
from .builder import Builder, Known, Term, known
from .objects import Lifetime, Part, Variable
from .types import Arithmetic, Opaque

# A number has one slot, "". A pointer has a tag for the part that it points to, indices and an offset.
TAG, OFFSET = "tag", "offset"
TAG_TYPE = i16
Cell = tuple[Part, str]


@dataclass
class Lessons:
    """What outlasts one translation. One that assumed anything which it then found untrue is done again."""

    variables: dict[Hashable, Variable] = field(default_factory=dict)
    tags: dict[Part | Variable | None, int] = field(default_factory=lambda: {None: 0})

    def tag(self, thing: Part | Variable | None) -> Known:
        return known(self.tags.setdefault(thing, len(self.tags)), TAG_TYPE)


class Storage:
    def __init__(self, b: Builder, lessons: Lessons, kernel: str) -> None:
        self.b, self.lessons = b, lessons
        self.memories: dict[Cell, SSAValue] = {}
        self.globals: list[memref.GlobalOp] = []
        self.homes: dict[Variable, Block] = {}  # where a local's scalars are allocated, if not at the top
        self.extents: dict[Variable, int | None] = {}  # of an argument, if only constants index it
        self.is_stale = False
        self._assumed: set[object] = set()  # the variables and the pointers whose facts have been used
        self._symbols = {kernel}
        self._kept: list[tuple[SSAValue, SSAValue]] = []  # each static scalar that is written, and its global
        self._initialising: list[Variable] = []

    def assume(self, subject: object) -> None:
        self._assumed.add(subject)

    def learn(self, subject: object) -> None:
        self.is_stale |= subject in self._assumed

    @property
    def is_initialising(self) -> bool:
        return bool(self._initialising)

    @contextmanager
    def initialising(self, variable: Variable) -> Iterator[None]:
        """Stores to `variable` give it its contents, in place of ops."""
        variable.contents = {}
        self._initialising.append(variable)
        yield
        self._initialising.pop()

    def type_of(self, part: Part, slot: str) -> Attribute:
        if isinstance(part.type, Opaque):
            raise self.b.error(part.type.refusal)
        if isinstance(part.type, Arithmetic):
            return part.type.ir
        return TAG_TYPE if slot == TAG else i32 if part.shape or part.owner.is_static else INDEX

    def load(self, part: Part, slot: str, indices: Sequence[Linear]) -> Term:
        owner, type = part.owner, self.type_of(part, slot)
        if owner.contents is not None and (not owner.is_written or owner in self._initialising):
            self.assume(owner)
            if (at := _flat_index(part, indices)) is not None:
                words = owner.contents.get((part, slot))
                return Known(type, words[at]) if words else known(0, type)
        value = self.b.emit.load(self._accessed(part, slot, indices), indices)
        return self.converted(value, type)

    def store(self, part: Part, slot: str, indices: Sequence[Linear], term: Term) -> None:
        owner = part.owner
        if owner in self._initialising:
            at = _flat_index(part, indices)
            if not isinstance(term, Known) or at is None or owner.contents is None:
                raise self.b.error(f"tepal cannot work out this initial value of '{owner.name}'")
            if (part, slot) not in owner.contents:
                owner.contents[part, slot] = [known(0, term.type).number] * prod(self._shape(part))
            owner.contents[part, slot][at] = term.number
            return
        self.note_write(owner)
        memory = self._accessed(part, slot, indices)
        self.b.emit.store(self.converted(self.b.value(term), element_type(memory.type)), memory, indices)

    def note_write(self, variable: Variable) -> None:
        if not variable.is_written:
            variable.is_written = True
            self.learn(variable)

    def converted(self, value: SSAValue, to: Attribute) -> SSAValue:
        """Between the type of a port, which has a sign, and that of arithmetic, which has none."""
        return value if value.type == to else self.b.emit.op(UnrealizedConversionCastOp, value, to=to)

    def _accessed(self, part: Part, slot: str, indices: Sequence[Linear]) -> SSAValue:
        owner = part.owner
        if owner.lifetime is Lifetime.ARGUMENT and indices:
            reached, index = self.extents.get(owner, 1), indices[0].constant
            self.extents[owner] = None if None in (reached, index) else max(reached or 0, (index or 0) + 1)
        if (part, slot) not in self.memories:
            self.memories[part, slot] = (
                self._static(part, slot) if owner.is_static else self._local(part, slot)
            )
        return self.memories[part, slot]

    def add_argument(self, part: Part) -> SSAValue:
        assert isinstance(part.type, Arithmetic)
        shape = [DYNAMIC_INDEX if length is None else length for length in part.shape]
        entry = self.b.entry
        value = entry.insert_arg(
            MemRefType(part.type.port, shape) if shape else part.type.port, len(entry.args)
        )
        give_name(value, part.name)
        if shape:
            self.memories[part, ""] = value
        else:
            self.store(part, "", (), self.converted(value, part.type.ir))
        return value

    def _shape(self, part: Part) -> list[int]:
        owner, shape = part.owner, [length or 0 for length in part.shape]
        if 0 in shape:
            raise TepalError(f"the size of '{owner.name}' is not known; give it a constant one", owner.place)
        if prod(shape) > MAX_MEMORY_WORDS:
            limit = f"the limit for one memory is {MAX_MEMORY_WORDS:,}"
            raise TepalError(f"'{owner.name}' has {prod(shape):,} words, and {limit}", owner.place)
        return shape

    def _local(self, part: Part, slot: str) -> SSAValue:
        """An array is at the top, so that a loop around it never has to clear it."""
        owner = part.owner
        self.assume((owner, "home"))
        home = self.b.entry if part.shape or owner.is_target else self.homes.get(owner, self.b.entry)
        type = self.type_of(part, slot)
        if owner.lifetime is Lifetime.RESULT and isinstance(part.type, Arithmetic):
            type = part.type.port
        memory = self.b.at_start(home, owner.place).allocate(type, self._shape(part))
        return _named(memory, part, slot)

    def _static(self, part: Part, slot: str) -> SSAValue:
        """A scalar is a local while the kernel runs."""
        owner, top = part.owner, self.b.at_start(self.b.entry, part.owner.place)
        self.assume(owner)
        table = self._global(part, slot)
        memory = top.insert(memref.GetGlobalOp(table.sym_name.data, table.type)).memref
        if part.shape:
            return _named(memory, part, slot)
        after = Emitter.after(memory.op)
        local = after.allocate(self.type_of(part, slot))
        after.store(after.load(_named(memory, part, slot), ()), local, ())
        self._kept.append((local, memory))
        return _named(local, part, slot)

    def _global(self, part: Part, slot: str) -> memref.GlobalOp:
        owner, type, shape = part.owner, self.type_of(part, slot), self._shape(part)
        if bit_width(type) > MAX_DENSE_WIDTH:
            message = (
                f"a static or a table can have words of at most {MAX_DENSE_WIDTH} bits; split '{owner.name}'"
            )
            raise TepalError(message, owner.place)
        words = (owner.contents or {}).get((part, slot))
        data = pack_bits((to_bits(x, type) for x in words or [known(0, type).number]), type)
        name = _name(part, slot)
        symbol = f"{name}.{len(self._symbols)}" if name in self._symbols else name
        self._symbols.add(symbol)
        contents = dense_from_bytes(TensorType(type, shape), data if words else data * prod(shape))
        constant = None if owner.is_written else UnitAttr()
        table = memref.GlobalOp.get(StringAttr(symbol), MemRefType(type, shape), contents, constant=constant)
        table.location = location_of(owner.place)
        self.globals.append(table)
        return table

    def keep_statics(self) -> None:
        """At the end of the kernel."""
        for local, memory in self._kept:
            self.b.emit.store(self.b.emit.load(local, ()), memory, ())


def _name(part: Part, slot: str) -> str:
    """A pointer's first index goes by the pointer's own name."""
    suffix = "" if slot == "0" else f"index{slot}" if slot.isdecimal() else slot
    return "_".join(filter(None, (part.name, suffix)))


def _named(memory: SSAValue, part: Part, slot: str) -> SSAValue:
    if name := _name(part, slot):
        give_name(memory, name)
    return memory


def _flat_index(part: Part, indices: Sequence[Linear]) -> int | None:
    """If they are constant and in bounds."""
    at = 0
    for index, length in zip(indices, part.shape, strict=True):
        if index.terms or not 0 <= index.offset < (length or 0):
            return None
        at = at * (length or 0) + index.offset
    return at
