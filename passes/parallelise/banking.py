"""Splitting memories into banks, so that the accesses of one cycle find enough ports."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import MemRefType, ModuleOp, NoneAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from ...hardware.schemes import Scheme
from ...ir import marks
from ...ir.dialects import memref
from ...ir.errors import TepalError
from ...ir.functions import functions_in
from ...ir.limits import MAX_BANKS
from ..analysis.banks import choose_banks
from ..analysis.memories import scheme_of, set_scheme
from ..analysis.queries import Access, accesses_in, by_memory, dimensions_of, possible
from ..analysis.tracing import NotAffine
from ..rewriting.base import CostedPass, FunctionPass
from ..rewriting.copying import poison
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter


class MemoryBanking(CostedPass, FunctionPass):
    """Element `i` of a dimension banked by B goes to bank `i mod B`, at `i floordiv B`.

                                              %a0 = memref.subview %a[0] [4] [2]
                                              %a1 = memref.subview %a[1] [4] [2]
        affine.load %a[%i + %lane]      ->    scf.index_switch %lane
                                              case 0 { affine.load %a0[%i floordiv 2] }
                                              case 1 { affine.load %a1[%i floordiv 2] }

    The banks follow from the accesses, unless `banking.factors` and `banking.dimensions` give them.
    Where a scheme does better than cyclic banks, the memory only gets its attribute, such as `banking.xor`.
    """

    name = "memory-banking"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_in(op):  # whole, since tasks that share an array must agree on its banks
            self.run(function)

    def run(self, function: FuncOp) -> None:
        try:
            accesses = accesses_in(function)
        except NotAffine:
            return
        groups, banked = by_memory(accesses), {}
        for memory, settings, emitter in list(_memories(function)):
            own, shape = groups.get(memory, []), dimensions_of(memory)
            chosen = scheme_of(memory) or _requested(settings, shape, emitter.origin)
            chosen = chosen or choose_banks(memory, own, self.model).layout
            if isinstance(chosen, Scheme):
                set_scheme(memory, chosen)
                marks.remark(emitter.origin, f"{memory.name_hint or 'an array'} is banked by {chosen}")
            elif own and prod(chosen) > 1:
                banked[memory] = (chosen, _make_banks(memory, chosen, emitter))
        # Users before the loads they use, so that no access refers to one that has been replaced.
        for access in reversed(accesses):
            if access.memory in banked:
                factors, banks = banked[access.memory]
                replace(access.op, _select(access, factors, banks))


def _memories(function: FuncOp) -> Iterator[tuple[SSAValue, Mapping[str, Attribute], Emitter]]:
    """Each whole memory of fixed size, its attributes, and where its banks can be defined."""
    entry, given = function.body.blocks[0], function.arg_attrs
    top = Emitter.at_start(entry, function)
    found = [(x, given.data[x.index].data if given else {}, top) for x in entry.args]
    ops = [op for op in function.walk() if isinstance(op, memref.Allocation | memref.GetGlobalOp)]
    for memory, settings, emitter in [*found, *((op.memref, op.attributes, Emitter.after(op)) for op in ops)]:
        is_whole = isinstance(memory.type, MemRefType) and isinstance(memory.type.layout, NoneAttr)
        if is_whole and min(dimensions_of(memory), default=0) > 0:
            yield memory, settings, emitter


def _requested(settings: Mapping[str, Attribute], shape: Sequence[int], at: Operation) -> tuple[int, ...]:
    """Without dimensions, the factors are those of the innermost dimensions of more than one element."""
    factors = marks.integers(settings.get(marks.BANK_FACTORS), marks.BANK_FACTORS, at)
    dimensions = marks.integers(settings.get(marks.BANK_DIMENSIONS), marks.BANK_DIMENSIONS, at)
    if not factors:
        return ()
    if not dimensions:
        wide = [d for d, size in enumerate(shape) if size > 1 or len(factors) == len(shape)]
        dimensions = wide[-len(factors) :] or [len(shape) - 1]
    if len(factors) == 1:
        factors *= len(dimensions)
    if len(factors) != len(set(dimensions)) or len(factors) != len(dimensions):
        raise TepalError(
            f"expected one distinct dimension for each of the {len(factors)} banking factors", at
        )
    if wrong := [dimension for dimension in dimensions if dimension not in range(len(shape))]:
        raise TepalError(f"cannot bank dimension {wrong[0]} of a memory that has {len(shape)}", at)
    if min(factors) < 1 or prod(factors) > MAX_BANKS:
        raise TepalError(f"banking factors must be at least 1, and make at most {MAX_BANKS} banks", at)
    given = dict(zip(dimensions, factors, strict=True))
    return tuple(min(given.get(dimension, 1), size) for dimension, size in enumerate(shape))


def _make_banks(
    memory: SSAValue, factors: Sequence[int], emitter: Emitter
) -> dict[tuple[int, ...], SSAValue]:
    banks = {}
    kind = cast(MemRefType, memory.type)
    for bank in product(*map(range, factors)):
        sizes = [len(range(*each)) for each in zip(bank, dimensions_of(memory), factors, strict=True)]
        view = memref.SubviewOp.from_static_parameters(memory, kind, bank, sizes, factors)
        banks[bank] = emitter.insert(view).result
        numbers = "x".join(str(at) for at, factor in zip(bank, factors, strict=True) if factor > 1)
        banks[bank].name_hint = f"{memory.name_hint or 'memory'}_bank{numbers}"
    return banks


def _select(
    access: Access, factors: Sequence[int], banks: Mapping[tuple[int, ...], SSAValue]
) -> Sequence[SSAValue]:
    """A switch for each dimension, with an arm for each bank that can be meant."""
    pairs, types = list(zip(access.indices, factors, strict=True)), access.op.result_types
    indices, selectors = [index // by for index, by in pairs], [index % by for index, by in pairs]
    options = list(map(possible, selectors, map(range, factors)))

    def among(chosen: tuple[int, ...], emitter: Emitter) -> Sequence[SSAValue]:
        if len(chosen) == len(factors):
            return emitter.access(banks[chosen], indices, access.stored)
        if len(cases := options[len(chosen)]) == 1:
            return among((*chosen, cases[0]), emitter)
        switch = emitter.switch(selectors[len(chosen)], cases, types)
        return emitter.fill(
            switch, [partial(poison, types=types), *(partial(among, (*chosen, case)) for case in cases)]
        )

    return among((), Emitter.before(access.op))
