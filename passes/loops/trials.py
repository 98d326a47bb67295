"""Trying a change on a copy of some loops, to forecast what they would then cost."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, groupby
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, MemRefType, ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue

from ...hardware.cost import DRAIN, RESOLUTION, Cost, CostModel
from ...ir.dialects import arith, memref
from ...ir.types import bit_width
from ..analysis.evaluation import table_of
from ..analysis.queries import accesses_in, by_memory, holds_loop, settings_of, walk
from ..parallelise.lanes import LanePlan
from ..rewriting.bundles import Branch
from ..simplify.canonical import simplify
from .accumulators import promote_accumulators

_MULTIPLEXERS_IN_CROSSBAR = 4
_AS_FAST, _SMALLER = 1.01, 1.25


def is_better(new: Cost, old: Cost) -> bool:
    """Whether it is faster by enough for its area, or much smaller and as fast."""
    faster = new.cycles * RESOLUTION < old.cycles and new.score() < old.score()
    return faster or (new.cycles <= old.cycles * _AS_FAST and new.area * _SMALLER < old.area)


class Trial:
    """A function of its own that holds a copy of `ops`. What they take from outside are its arguments."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        inside = set(walk(ops))

        def is_outer(value: SSAValue) -> bool:
            return (
                value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
            ) not in inside

        def is_own(value: SSAValue) -> bool:
            is_local = isinstance(value.owner, memref.Allocation) and all(
                u.operation in inside for u in value.uses
            )
            return is_local or isinstance(value.owner, arith.ConstantOp)

        taken = dict.fromkeys(value for op in walk(ops) for value in op.operands if is_outer(value))
        tables = {value: table for value in taken if (table := table_of(value))}
        known = [value for value in taken if value in tables or is_own(value)]
        arguments = [value for value in taken if value not in known]
        block = Block(arg_types=[value.type for value in arguments])
        self.values: dict[SSAValue, SSAValue] = dict(zip(arguments, block.args, strict=True))
        block.add_ops([cast(Operation, value.owner).clone(self.values) for value in known])
        self.ops = [op.clone(self.values) for op in ops]
        results = (value for op in ops for value in op.results)
        given = [self.values[v] for v in results if any(use.operation not in inside for use in v.uses)]
        block.add_ops([*self.ops, ReturnOp(*given)])
        settings = (settings_of(value) if isinstance(value.type, MemRefType) else {} for value in arguments)
        self.function = FuncOp(
            "trial",
            (block.arg_types, [value.type for value in given]),
            Region(block),
            arg_attrs=ArrayAttr(map(DictionaryAttr, settings)),
        )
        self.module = ModuleOp([*(table.clone() for table in tables.values()), self.function])

    def cost(self, factor: int, model: CostModel) -> Cost:
        """With the lanes that the loops, in their present order, would get."""
        promote_accumulators(self.function)
        simplify(self.function)
        cost = LanePlan(self.function, factor, model).cost()
        # Registers bring multiplexers and straight code, which the choice of lanes has no need to count.
        branches = (op for op in self.function.walk() if isinstance(op, Branch))
        inputs = sum(max(len(op.regions) - 2, 1) * sum(map(bit_width, op.result_types)) for op in branches)
        straight = [
            accesses_in(*ops) for holds, ops in groupby(self.function.body.ops, holds_loop) if not holds
        ]
        stretches = sum(map(bool, straight))
        waits = max((len(own) / model.ports.total for own in by_memory(chain(*straight)).values()), default=0)
        return Cost(
            cost.cycles + waits + DRAIN / 2 * stretches,
            cost.area + model.crossbar(inputs) / _MULTIPLEXERS_IN_CROSSBAR,
        )
