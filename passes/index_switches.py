"""Switches whose selector a loop's bounds and steps decide, wholly or in part."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp

from ..ir.dialects import scf
from .analysis.queries import live_arms
from .analysis.tracing import linear
from .rewriting.base import FunctionPass
from .rewriting.edits import replace
from .rewriting.emit import Emitter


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
            if isinstance(op, scf.IndexSwitchOp) and not inline_switch(op):
                emitter, selector = Emitter.before(op), linear(op.arg)
                cases, blocks = live_arms(op, selector)
                emitter.take_over(op, emitter.switch(selector, cases, op.result_types), blocks)


def inline_switch(op: scf.IndexSwitchOp) -> bool:
    """Replaces a switch that always takes the same arm by that arm's ops. Says whether it did."""
    selector = linear(op.arg)
    cases, blocks = live_arms(op, selector)
    if cases and selector.constant is None:
        return False
    replace(op, Emitter.before(op).absorb(blocks[-1]))
    return True
