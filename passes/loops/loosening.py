"""Removing ties that only the way a nest is written makes, so that more orders are open to it."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import cast

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...hardware.components import closure, components
from ...hardware.cost import CostModel
from ...ir.types import bit_width, element_type
from ..analysis.exposure import exposed_boxes
from ..analysis.linear import Linear
from ..analysis.queries import (
    Counted,
    accesses_in,
    ancestors,
    body_of,
    by_memory,
    counters_of,
    dimensions_of,
    is_innermost,
    terminator,
    yielded,
)
from ..analysis.tracing import bounds_of
from ..rewriting.edits import replace, substitute
from ..rewriting.emit import Emitter
from ..simplify.dead_code import remove_dead_code


def expand_scratch(holder: Operation, max_words: int, model: CostModel) -> bool:
    """An array that each iteration of some outer loops fills before it reads it gets a copy for each.

    for r:  sum[*] = 0; ...; a[r, *] = sum[*]      ->      for r:  sums[r, *] = 0; ...; a[r, *] = sums[r, *]
                                                           sum[*] = sums[last, *]

    Within `holder`, which is left in place. Says whether there was any (Feautrier, "Array expansion", 1988).
    """
    found = False
    for memory, accesses in by_memory(accesses_in(holder)).items():
        around = [op for op in ancestors(accesses[0].op) if holder.is_ancestor(op) and op is not holder][::-1]
        loops: list[Counted] = []
        for op in around:
            if not (_is_fixed(op) and all(op.is_ancestor(access.op) for access in accesses)):
                break
            loops.append(cast(Counted, op))
        while loops and not (accesses[0].writes and _is_scratch(memory, loops[-1])):
            loops.pop()
        while loops:
            words = prod(map(_trips, loops)) * prod(dimensions_of(memory))
            width = bit_width(element_type(memory.type))
            if words <= max_words and model.memory(words, width) <= model.buffer_area:
                _expand(memory, loops, around[0])
                found = True
                break
            del loops[0]
    return found


def _is_fixed(op: Operation) -> bool:
    """Whether it is a loop that always counts over the same values, by one."""
    if not isinstance(op, Counted):
        return False
    bounds = bounds_of(counters_of(op)[0])
    is_plain = len(bounds.lowers) == 1 and bounds.step.constant == 1
    return is_plain and bool(bounds.trips) and not any(form.terms for form in bounds.forms())


def _trips(loop: Counted) -> int:
    return bounds_of(counters_of(loop)[0]).trips or 0


def _is_scratch(memory: SSAValue, loop: Counted) -> bool:
    """Whether each iteration writes all of `memory`, and each word before it reads it."""
    block, shape = loop.body.block, dimensions_of(memory)
    probe = Emitter.at_start(block, loop).allocate(element_type(memory.type), shape)
    memory.replace_uses_with_if(probe, lambda use: loop.is_ancestor(use.operation))
    last = terminator(block).prev_op
    with Emitter.before(terminator(block)).nest([*map(Linear, shape)]) as (inner, indices):
        inner.load(probe, indices)
    is_covered = not exposed_boxes(probe, [*map(Linear, shape)])
    while (reading := terminator(block).prev_op) is not last and reading is not None:
        Rewriter.erase_op(reading)
    probe.replace_uses_with_if(memory, lambda _: True)
    Rewriter.erase_op(cast(Operation, probe.owner))
    return is_covered


def _expand(memory: SSAValue, loops: Sequence[Counted], root: Operation) -> None:
    function, shape = next(op for op in ancestors(root) if isinstance(op, FuncOp)), dimensions_of(memory)
    top, trips = Emitter.at_start(function.body.block, root), [*map(_trips, loops)]
    wide = top.allocate(element_type(memory.type), [*trips, *shape])
    wide.name_hint = f"{memory.name_hint or 'scratch'}_expanded"
    leading = [Linear.of(c) - bounds_of(c).lowers[0] for loop in loops for c in counters_of(loop)]
    for access in reversed(by_memory(accesses_in(root))[memory]):
        stored = access.op.operands[0] if access.writes else None
        replace(access.op, Emitter.before(access.op).access(wide, [*leading, *access.indices], stored))
    with Emitter.after(root).nest([*map(Linear, shape)]) as (inner, indices):
        inner.store(inner.load(wide, [*(Linear(count - 1) for count in trips), *indices]), memory, indices)


def split_bodies(holder: Operation) -> bool:
    """An innermost loop whose body has parts that share nothing but what they read becomes a loop for each.

    for k:  c[k] += a[k] * x; t += a[k] * b[k]     ->      for k:  c[k] += a[k] * x
                                                           for k:  t += a[k] * b[k]

    Within `holder`, which is left in place. Says whether there was any.
    """
    found = False
    for loop in [op for op in holder.walk() if isinstance(op, Counted) and is_innermost(op)]:
        if len(parts := _parts(loop)) > 1:
            for part in parts:
                _copy_part(loop, part)
            Rewriter.erase_op(loop)
            found = True
    if found:
        remove_dead_code(holder)
    return found


_Effect = Operation | int  # an op of the body that stores, or the position of a carried value


def _parts(loop: Counted) -> list[list[_Effect]]:
    block = loop.body.block
    written = {access.memory for access in accesses_in(loop) if access.writes}
    roots: dict[_Effect, list[SSAValue]] = {
        at: [v, block.args[at + 1]] for at, v in enumerate(yielded(block))
    }
    roots |= {op: _inputs(op) for op in body_of(block) if any(access.writes for access in accesses_in(op))}

    def needs(value: SSAValue) -> list[SSAValue]:
        op = value.owner
        return _inputs(op) if isinstance(op, Operation) and op.parent is block else []

    changing = {*written, *block.args[1:]}
    state = {effect: changing.intersection(closure(values, needs)) for effect, values in roots.items()}
    return components({a: [b for b in roots if state[a] & state[b]] for a in roots})


def _inputs(op: Operation) -> list[SSAValue]:
    return [value for inner in op.walk() for value in inner.operands]


def _copy_part(loop: Counted, part: Sequence[_Effect]) -> None:
    """The other parts' carried values have no users in the copy, and so are dead."""
    copy = Emitter.before(loop).insert(loop.clone())
    for old, new in zip(body_of(loop.body.block), body_of(copy.body.block), strict=True):
        if old not in part and any(access.writes for access in accesses_in(old)):
            replace(new, [Emitter.before(new).blank(kind) for kind in new.result_types])
    for at in (effect for effect in part if isinstance(effect, int)):
        substitute(loop.results[at], copy.results[at])
