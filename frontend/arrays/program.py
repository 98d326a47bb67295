"""Whole-array operations as loop nests."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Attribute, Operation, SSAValue

from ...ir.dialects import memref
from ...ir.types import element_type
from ...passes.analysis.linear import Bounds, Linear
from ...passes.analysis.queries import Constraint, Counted
from ...passes.rewriting.copying import when
from ...passes.rewriting.emit import Emitter
from .views import Indices, Size, View, form_of

Reader = Callable[[Emitter, Indices], SSAValue]  # gives the element at some indices
Fold = Callable[[Emitter, Indices, Sequence[SSAValue]], Sequence[SSAValue]]  # gives the next carried values

_COUNTERS, _TERMS = "ijklmn", "rstuvw"  # the names of the loops over elements, and of those of a fold


@dataclass(frozen=True, eq=False, kw_only=True)
class Tensor(View):
    """A view of a memory, or of elements that need none, such as those of a constant."""

    element: Attribute
    source: SSAValue | Reader

    @staticmethod
    def of(memory: SSAValue, shape: Sequence[Size]) -> Tensor:
        return Tensor(shape=tuple(shape), element=element_type(memory.type), source=memory)

    @property
    def memory(self) -> SSAValue:
        return cast(SSAValue, self.source)

    def read(self, e: Emitter, indices: Indices) -> SSAValue:
        at = self.locate(indices)
        return e.load(self.source, at) if isinstance(self.source, SSAValue) else self.source(e, at)


@dataclass(frozen=True)
class Definition:
    """A nest that gives each element of a new memory, and does nothing else."""

    memory: SSAValue
    shape: Sequence[Size]
    nest: Counted
    store: Operation  # the last op of its innermost body
    indices: Indices  # of the element: each a counter, or 0


@dataclass(frozen=True)
class Copy:
    """A nest that copies one whole memory to another."""

    nest: Operation
    load: Operation
    store: Operation


def _loop(
    e: Emitter, size: Size, names: str, outer: Indices, inits: Sequence[SSAValue] = ()
) -> tuple[Counted, Linear]:
    loop = e.loop(Bounds((Linear(),), (form_of(size),), Linear(1)), inits)
    counter = loop.body.block.args[0]
    counter.name_hint = "once" if size == 1 else names[sum(bool(x.terms) for x in outer) % len(names)]
    return loop, Linear() if size == 1 else Linear.of(counter)


@contextmanager
def each(e: Emitter, shape: Sequence[Size]) -> Iterator[tuple[Counted, Emitter, Indices]]:
    """At least one loop, over every index of `shape`: the outermost, the innermost body and the indices."""
    loops, indices, inner = list[Counted](), list[Linear](), e
    for size in shape or [1]:
        loop, index = _loop(inner, size, _COUNTERS, indices)
        loops.append(loop)
        indices.append(index)
        inner = e.inside(loop.body.block)
    yield loops[0], inner, indices[: len(shape)]
    for loop in loops:
        e.inside(loop.body.block).finish()


def fold(e: Emitter, shape: Sequence[Size], inits: Sequence[SSAValue], step: Fold) -> Sequence[SSAValue]:
    """What is carried through every index of `shape`, in row-major order."""

    def level(e: Emitter, outer: Indices, carried: Sequence[SSAValue]) -> Sequence[SSAValue]:
        if len(outer) == len(shape):
            return step(e, outer, carried)
        if shape[len(outer)] == 1:
            return level(e, [*outer, Linear()], carried)
        loop, index = _loop(e, shape[len(outer)], _TERMS, outer, carried)
        return e.fill(loop, [lambda inner: level(inner, [*outer, index], inner.arguments[1:])])

    return level(e, [], inits)


def allocate(e: Emitter, element: Attribute, shape: Sequence[Size]) -> Tensor:
    kind = MemRefType(element, [size if isinstance(size, int) else DYNAMIC_INDEX for size in shape])
    varying = [size.value for size in shape if not isinstance(size, int)]
    return Tensor.of(
        e.insert(memref.AllocOp.build(operands=[varying, []], result_types=[kind])).memref, shape
    )


def either(
    e: Emitter, margins: Indices, element: Attribute, inside: Reader, outside: Reader, at: Indices
) -> SSAValue:
    """An element of `inside` if none of the margins is negative, and else of `outside`."""
    return when(
        e, map(Constraint, margins), [element], lambda e: [inside(e, at)], lambda e: [outside(e, at)]
    )[0]


def padded(inner: Tensor, starts: Indices, fill: Reader) -> Reader:
    """The elements of `inner` from `starts` on, and those of `fill` around them."""

    def read(e: Emitter, at: Indices) -> SSAValue:
        within = [index - start for index, start in zip(at, starts, strict=True)]
        ends = [form_of(size) - 1 - index for index, size in zip(within, inner.shape, strict=True)]
        return either(e, [*within, *ends], inner.element, lambda e, _: inner.read(e, within), fill, at)

    return read


def joined(parts: Sequence[Tensor], axis: int, start: Linear | None = None) -> Reader:
    """The elements of `parts`, one after another along `axis`."""
    first, half = start or Linear(), len(parts) // 2
    if not half:
        return lambda e, at: parts[0].read(e, [*at[:axis], at[axis] - first, *at[axis + 1 :]])
    middle = sum((form_of(part.shape[axis]) for part in parts[:half]), first)
    low, high = joined(parts[:half], axis, first), joined(parts[half:], axis, middle)
    return lambda e, at: either(e, [at[axis] - middle], parts[0].element, high, low, at)


@dataclass
class Program:
    """The whole-array operations of a function. `fusion.fuse` finishes them."""

    definitions: dict[SSAValue, Definition] = field(default_factory=dict)
    copies: list[Copy] = field(default_factory=list)

    def define(self, e: Emitter, shape: Sequence[Size], element: Reader) -> Tensor:
        """A new array. `element` may compute, branch, loop and load, but not store."""
        with each(e, shape) as (nest, inner, indices):
            value = element(inner, indices)
            result = allocate(Emitter.before(nest), value.type, shape)
            inner.store(value, result.memory, indices)
            store = cast(Operation, inner.point.block.last_op)
        self.definitions[result.memory] = Definition(result.memory, shape, nest, store, indices)
        return result

    def snapshot(self, e: Emitter, source: Tensor) -> Tensor:
        """A new array with the elements that `source` has now."""
        result = self.define(e, source.shape, source.read)
        definition = self.definitions[result.memory]
        self._note_copy(definition.nest, definition.store, source, result)
        return result

    def assign(self, e: Emitter, target: Tensor, source: Tensor) -> Operation:
        """Gives the nest. The shapes are the same, and all is read before anything is written."""
        if source.source is target.source:
            for axis in _backwards(target, source):
                target, source = target.flipped(axis), source.flipped(axis)
            source = self.snapshot(e, source)
        with each(e, target.shape) as (nest, inner, indices):
            inner.store(source.read(inner, indices), target.memory, target.locate(indices))
            self._note_copy(nest, cast(Operation, inner.point.block.last_op), source, target)
        return nest

    def _note_copy(self, nest: Operation, store: Operation, source: Tensor, target: Tensor) -> None:
        is_whole = isinstance(source.source, SSAValue) and not (source.steps or target.steps)
        if is_whole and source.memory.type == target.memory.type:
            self.copies.append(Copy(nest, cast(Operation, store.operands[0].owner), store))


def _backwards(target: View, source: View) -> list[int]:
    """The dimensions to walk from their ends, so that a shift within one memory needs no buffer."""
    (ours, moves), (theirs, their_moves) = target.moves(), source.moves()
    gaps = [(a - b).offset for a, b in zip(ours, theirs, strict=True)]
    ahead = (sum(gap * by for gap, by in zip(gaps, move, strict=True)) for move in moves)
    return [axis for axis, each in enumerate(ahead) if each > 0] if moves == their_moves else []
