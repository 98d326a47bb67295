"""Copying a table that is looked up more often than its ports allow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count
from math import prod
from typing import cast

from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.traits import SymbolTable

from ...ir import marks
from ...ir.dialects import memref
from ...ir.types import bit_width, element_type
from ..analysis.evaluation import table_of
from ..analysis.linear import Linear
from ..analysis.lookups import lookup_tables
from ..analysis.queries import (
    Access,
    Counted,
    Loop,
    accesses_in,
    ancestors,
    by_memory,
    chain,
    counters_of,
    dimensions_of,
    possible,
)
from ..loops.forecast import bank_loads
from ..loops.ordering import nests
from ..normalise.normal_form import NormalFormPass
from ..rewriting.base import CostedPass
from ..rewriting.copying import poison
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from .lane_costs import NestForecast


class CopyTables(CostedPass, NormalFormPass):
    """Look-ups that no banks could keep apart go to copies of their table, as many as the interval needs.

                                                      scf.index_switch (%i mod 4) floordiv 2
    memref.load %sbox[%x]  // in 4 lanes       ->     case 0 { memref.load %sbox[%x] }
                                                      case 1 { memref.load %sbox_copy1[%x] }

    A table that is not constant is copied as the nest starts.
    """

    name = "copy-tables"

    def run(self, function: FuncOp) -> None:
        constants: dict[SSAValue, list[SSAValue]] = {}
        pending = list(nests(function))
        while pending:
            if (loops := chain(root := pending.pop(0))) is None:
                pending += nests(root)
            elif tables := lookup_tables(loops):
                self._copy_for(loops, tables, constants)

    def _copy_for(
        self, loops: Sequence[Operation], tables: set[SSAValue], constants: dict[SSAValue, list[SSAValue]]
    ) -> None:
        factors = ((loop, marks.given_factors(loop, len(counters_of(loop)))) for loop in loops)
        lanes = {loop: given[-1] for loop, given in factors if given and given[-1] > 1}
        is_plain = all(isinstance(loop, Counted) for loop in loops)
        interval = int(NestForecast(loops, self.model).interval(lanes)) if is_plain else 1
        share = self.model.ports.reads * max(interval, marks.number(loops[-1], marks.FOLD) or 1)
        for memory in [memory for memory in by_memory(accesses_in(loops[0])) if memory in tables]:
            # An index may be a look-up that has just moved, so the accesses are read afresh.
            choices = _share_out(by_memory(accesses_in(loops[0]))[memory], lanes, share)
            if (wanted := 1 + max(choice.span().high for choice in choices.values())) == 1:
                continue
            if table_of(memory):
                if self._outgrows_logic(memory):
                    cast(Operation, memory.owner).attributes.setdefault(
                        marks.STORAGE, StringAttr(marks.BLOCKRAM)
                    )
                copies = constants.setdefault(memory, [memory])
                copies += [_constant_copy(memory, at) for at in range(len(copies), wanted)]
            else:
                copies = _filled_copies(memory, wanted, loops[0])
            marks.remark(next(iter(choices)).op, f"{memory.name_hint or 'this table'} has {wanted} copies")
            for access, choice in reversed(choices.items()):
                replace(access.op, _look_up(access, choice, copies))

    def _outgrows_logic(self, table: SSAValue) -> bool:
        """Each port of a table in logic is a copy of its own, which synthesis overlooks as it picks a RAM."""
        rams, bits = self.model.fabric.family.rams, bit_width(element_type(table.type))
        logic = prod(dimensions_of(table)) * bits * rams.ports.reads * rams.rom_cost
        return any(cell.blocks and cell.cost < logic for cell in rams.cells)


def _share_out(
    accesses: Sequence[Access], lanes: Mapping[Operation, int], share: int
) -> dict[Access, Linear]:
    """Which copy each load uses, if a copy serves `share` of those in one loop's body."""
    firsts: dict[tuple[Operation, object], int] = {}
    taken: dict[Operation, int] = {}
    choices: dict[Access, Linear] = {}
    for access in accesses:
        body = next(op for op in ancestors(access.op) if isinstance(op, Loop))
        around = {loop: n for loop, n in lanes.items() if loop.is_ancestor(access.op)}
        apart = {loop: n for loop, n in around.items() if bank_loads([access], {loop: n})[access.memory] > 1}
        lane = Linear()
        for loop, number in apart.items():
            lane = lane * number + Linear.of(counters_of(loop)[-1]) % number
        stream = (body, tuple(index.varying for index in access.indices))
        if stream not in firsts:
            firsts[stream] = taken.get(body, 0)
            taken[body] = firsts[stream] + prod(apart.values())
        choices[access] = (lane + firsts[stream]) // share
    return choices


def _look_up(access: Access, choice: Linear, copies: Sequence[SSAValue]) -> Sequence[SSAValue]:
    emitter, types, cases = (
        Emitter.before(access.op),
        access.op.result_types,
        possible(choice, range(len(copies))),
    )

    def load(at: int, inner: Emitter) -> Sequence[SSAValue]:
        return inner.access(copies[at], access.indices, None)

    if len(cases) == 1:
        return load(cases[0], emitter)
    fills = [partial(poison, types=types), *(partial(load, at) for at in cases)]
    return emitter.fill(emitter.switch(choice, cases, types), fills)


def _constant_copy(memory: SSAValue, number: int) -> SSAValue:
    table, source = cast(memref.GlobalOp, table_of(memory)), cast(memref.GetGlobalOp, memory.owner)
    names = (f"{table.sym_name.data}_copy{at}" for at in count(number))
    name = next(name for name in names if SymbolTable.lookup_symbol(source, name) is None)
    Emitter.before(table).insert(table.clone()).sym_name = StringAttr(name)
    copy = Emitter.before(source).insert(memref.GetGlobalOp(name, memory.type))
    copy.attributes |= marks.settings_of(source)
    copy.memref.name_hint = memory.name_hint and f"{memory.name_hint}_copy{number}"
    return copy.memref


def _filled_copies(memory: SSAValue, wanted: int, nest: Operation) -> list[SSAValue]:
    function = next(op for op in ancestors(nest) if isinstance(op, FuncOp))
    top, shape = Emitter.at_start(function.body.block, nest), dimensions_of(memory)
    copies = [top.allocate(element_type(memory.type), shape) for _ in range(1, wanted)]
    with Emitter.before(nest).nest([*map(Linear, shape)]) as (inner, indices):
        word = inner.load(memory, indices)
        for at, copy in enumerate(copies, 1):
            copy.name_hint = memory.name_hint and f"{memory.name_hint}_copy{at}"
            inner.store(word, copy, indices)
    return [memory, *copies]
