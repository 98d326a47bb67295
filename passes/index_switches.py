"""Switches whose selector a loop's bounds and steps decide, wholly or in part."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, SSAValue

from ..ir.dialects import scf
from .analysis.linear import Linear
from .analysis.queries import arms_of, possible
from .analysis.tracing import linear
from .rewriting.base import FunctionPass
from .rewriting.edits import replace
from .rewriting.emit import Emitter, Fill


class SimplifyIndexSwitches(FunctionPass):
    """An `scf.index_switch` loses the cases that it cannot take. One that is decided becomes its arm.

    Selectors are restated first. In a loop whose counter steps by 4, `(%i + %lane) mod 4` is `%lane`:

        %bank = affine.apply ((%i + 1) mod 4)
        scf.index_switch %bank                      ->    affine.store %x, %bank1[%j]
        case 0 { affine.store %x, %bank0[%j] }
        case 1 { affine.store %x, %bank1[%j] }
    """

    name = "simplify-index-switches"

    def run(self, function: FuncOp) -> None:
        for op in list(function.walk(region_first=True)):
            if isinstance(op, scf.IndexSwitchOp):
                replace(op, simplified_switch(op, linear(op.arg), Emitter.before(op), _moving))


def _moving(block: Block) -> Fill:
    return lambda emitter: emitter.absorb(block)


def simplified_switch(
    op: scf.IndexSwitchOp, selector: Linear, emitter: Emitter, filling: Callable[[Block], Fill]
) -> Sequence[SSAValue]:
    """Builds what is left of `op` when it selects on `selector`. `filling` moves or copies an arm.

    Unrolling applies this to each lane as it copies, so that no lane ever holds an arm for every bank.
    """
    arms = arms_of(op)
    cases = possible(selector, arms)
    blocks = [op.default_region.block, *(arms[case] for case in cases)]
    if not cases or selector.constant is not None:
        return filling(blocks[-1])(emitter)
    switch = emitter.switch(selector, cases, op.result_types)
    switch.attributes |= op.attributes
    return emitter.fill(switch, map(filling, blocks))
