"""Interleaved partial sums, for slow reductions that may be reordered."""

from __future__ import annotations

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from ...hardware.cost import recurrence_cycles
from ...hardware.trees import tree
from ..analysis.queries import Counted, body_of, is_innermost, terminator, yielded
from ..analysis.reduction import reductions_of
from ..loops.forecast import arrivals
from ..rewriting.base import CostedPass, FunctionPass
from ..rewriting.bundles import bundles, send
from ..rewriting.emit import Emitter

_MAX_PARTIALS = 32


class InterleaveReductions(CostedPass, FunctionPass):
    """A reduction that is slower than a cycle, and may be reordered, becomes several partial ones."""

    name = "interleave-reductions"

    def run(self, function: FuncOp) -> None:
        for loop in [loop for loop in function.walk() if isinstance(loop, Counted) and loop.results]:
            block = loop.body.block
            for at, kind in enumerate(reductions_of(loop) if is_innermost(loop) else ()):
                ready = arrivals([block.args[at + 1]], body_of(block), self.model.cycles)
                if kind is not None and (latency := recurrence_cycles(ready.get(yielded(block)[at], 0))) > 1:
                    _rotate(loop, at, kind, min(latency + 1, _MAX_PARTIALS))


def _rotate(loop: Counted, at: int, kind: str, count: int) -> None:
    """Each iteration adds to the oldest of `count` partial results, which goes to the back of the queue."""
    block, result, (bundle,) = loop.body.block, loop.results[at], bundles(loop)
    end = terminator(block)
    newest, users = end.operands[at], list(result.uses)
    neutral = Emitter.before(loop).identity(kind, result.type)
    queue: list[SSAValue] = []
    results: list[SSAValue] = [result]
    for _ in range(count - 1):
        argument, partial = bundle.receive(result.type, block.args[at + 1].name_hint)
        queue.append(argument)
        results.append(partial)
        send(loop, [neutral])
        send(end, [argument])
    end.operands[at] = queue[0]
    for place, value in enumerate([*queue[1:], newest], len(end.operands) - len(queue)):
        end.operands[place] = value
    after = Emitter(InsertPoint.after(loop), loop)
    total = tree(lambda a, b: after.combine(kind, a, b), results)
    for use in users:
        use.operation.operands[use.index] = total
