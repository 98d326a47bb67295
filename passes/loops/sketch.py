"""The interval that a loop's carried values allow, found by scheduling only the ops that depend on them.

Chains of logic collapse and sums are regrouped as the hardware is built, so their ops' delays do not add up.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from math import prod

from xdsl.ir import Block, Operation, SSAValue

from ...hardware import arithmetic
from ...hardware.graph import BIT, Graph, Kind, Node, Span
from ...hardware.scheduling.schedule import pipeline, pose
from ...hardware.selection import selected
from ...hardware.storage import Bank
from ...ir.dialects import arith, scf, ub
from ...ir.types import INDEX_WIDTH, bit_width, is_integer
from ...targets.family import Fabric
from ..analysis.queries import (
    Access,
    Counted,
    access_of,
    ancestors,
    blocks_of,
    body_of,
    dimensions_of,
    yielded,
)
from ..analysis.ranges import Ranges
from ..analysis.reduction import reductions_of


def carried_interval(
    loop: Counted,
    fabric: Fabric,
    *,
    copies: int = 1,
    in_logic: Collection[SSAValue] = (),
) -> int:
    """With so many `copies` of the body in a row, and the tables `in_logic`. Reductions never wait."""
    block, sketch = loop.body.block, _Sketch(loop, fabric, in_logic)
    places = [at for at, kind in enumerate(reductions_of(loop)) if kind is None]
    arguments, following = [block.args[1 + at] for at in places], [yielded(block)[at] for at in places]
    links = [sketch.graph.link(sketch.span(argument), 1) for argument in arguments]
    # The first iteration takes other values.
    nodes = [sketch.unknown(BIT).mux(link, sketch.unknown(link.span)) for link in links]
    for _ in range(copies):
        sketch.values = dict(zip(arguments, nodes, strict=True))
        sketch.others = {}
        sketch.run(block)
        nodes = [
            sketch.value(value).wrap(link.width, link.span.signed).within(*link.span)
            for value, link in zip(following, links, strict=True)
        ]
    for at, (link, node) in enumerate(zip(links, nodes, strict=True)):
        link.connect(node)
        sketch.graph.effect(Kind.OUTPUT, (node,), f"carried{at}")
    return pipeline(pose(sketch.graph, (), fabric)).schedule.interval if links else 1


class _Sketch:
    def __init__(self, loop: Counted, fabric: Fabric, in_logic: Collection[SSAValue]) -> None:
        self.graph, self._in_logic = Graph.on(fabric.family), in_logic
        self.values: dict[SSAValue, Node] = {}  # those that depend on a carried value
        self.others: dict[SSAValue, Node] = {}
        # Only a plain Python `int` has a type that says little of its size.
        is_wide = any(
            bit_width(value.type) >= INDEX_WIDTH for value in loop.results if is_integer(value.type)
        )
        self._ranges = Ranges([*ancestors(loop)][-2]) if is_wide else None

    def span(self, value: SSAValue) -> Span:
        return (
            self._ranges[value] if self._ranges and is_integer(value.type) else arithmetic.span_of(value.type)
        )

    def unknown(self, span: Span) -> Node:
        return self.graph.input(f"input{self.graph.size}", span)

    def value(self, value: SSAValue) -> Node:
        if value not in self.values and value not in self.others:
            is_constant = isinstance(op := value.owner, arith.ConstantOp)
            self.others[value] = (
                arithmetic.lower(op, (), self.graph)[0] if is_constant else self.unknown(self.span(value))
            )
        return self.values[value] if value in self.values else self.others[value]

    def run(self, block: Block) -> None:
        for op in body_of(block):
            for inner in blocks_of(op):
                self.run(inner)
            used = [*op.operands, *(value for inner in blocks_of(op) for value in yielded(inner))]
            if op.results and any(value in self.values for value in used):
                self.values |= zip(op.results, self._results(op), strict=True)

    def _results(self, op: Operation) -> Sequence[Node]:
        if op.name.startswith(("arith.", "math.")):
            return arithmetic.lower(op, [*map(self.value, op.operands)], self.graph)
        if isinstance(op, scf.IfOp):
            taken = self.value(op.cond).wrap(1)
            return [
                taken.mux(*map(self.value, pair)) for pair in zip(*map(yielded, blocks_of(op)), strict=True)
            ]
        # An address, a selector or an affine result is about one sum of its operands away.
        late = [self.values[value] for value in op.operands if value in self.values]
        index = self.graph.sum(
            [*late, *[self.unknown(BIT)] * (len(op.operands) - len(late) > bool(access_of(op)))]
        )
        if access := access_of(op):
            return [self._load(access, index)]
        if not op.regions:
            return [index]
        arms = [yielded(block) for block in blocks_of(op)]
        index = index if late else self.unknown(Span.bits(len(arms).bit_length()))
        given = (
            [v for v in values if not isinstance(v.owner, ub.PoisonOp)] or values
            for values in zip(*arms, strict=True)
        )
        return [selected(index, dict(enumerate(map(self.value, values)))) for values in given]

    def _load(self, access: Access, index: Node) -> Node:
        result = access.op.results[0]
        bank = Bank("table", "table", prod(dimensions_of(access.memory)), bit_width(result.type))
        address, span = index.wrap(bank.address_width), Span.bits(bank.width)
        if access.memory in self._in_logic:  # Its delay follows from its shape, whatever its entries are.
            return self.graph.intern(Kind.TABLE, (address,), span, (span.high, 0) * (1 << address.width >> 1))
        return self.graph.intern(Kind.LOAD, (address,), span, bank)
