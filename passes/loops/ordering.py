"""Distributing, interchanging and skewing loops so that each nest becomes a few full pipelines."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import cast

from xdsl.dialects.builtin import i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ...hardware.cost import RESOLUTION, CostModel
from ...ir import marks
from ...ir.types import bit_width, element_type
from ..analysis.claims import has_claims
from ..analysis.linear import Linear
from ..analysis.polyhedra import Polyhedra
from ..analysis.queries import (
    Counted,
    Loop,
    access_of,
    accesses_in,
    ancestors,
    chain,
    children,
    counters_of,
    dimensions_of,
)
from ..normalise.normal_form import NormalFormPass
from ..rewriting.base import CostedPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..simplify.canonical import simplify
from ..simplify.dead_code import remove_dead_code
from ..simplify.promote_scalars import MAX_WORDS, promote
from .accumulators import promote_accumulators
from .loosening import expand_scratch, split_bodies
from .merging import merged
from .planning import Ordering, Planner
from .rerolling import reroll
from .scanning import NotExpressible, scan
from .statements import Demotion, Temporary, dependences_of, is_static, statements_of

_MAX_DEPTH = 14  # of a nest that is reordered; the search takes long on deeper ones
_GAIN = 1.1  # how much faster accumulators in a memory of their own, or rerolling, must make a nest
_WORTH_A_DRAFT = 1.3  # how far from the ideal a nest must be for those to be tried


def nests(op: Operation) -> Iterator[Operation]:
    """The outermost loops inside `op`."""
    for inner in children(op):
        yield from [inner] if isinstance(inner, Loop) else nests(inner)


def has_own_factor(nest: Operation) -> bool:
    return any(marks.FACTOR in op.attributes for op in nest.walk())


def chains(op: Operation) -> Iterator[list[Operation]]:
    """The nests inside `op` that can each be one pipeline, but for those whose author gave them a factor."""
    for root in nests(op):
        if not has_own_factor(root):
            yield from [loops] if (loops := chain(root)) else chains(root)


def factor_at(loop: Operation, default: int) -> int:
    factors = (marks.number(op, marks.NEST_FACTOR) for op in (loop, *ancestors(loop)))
    return next((factor for factor in factors if factor is not None), default)


@dataclass(frozen=True)
class OrderLoops(CostedPass, NormalFormPass):
    """Distributes, interchanges and skews loops, so that pipelines are long and recurrences far apart.

    A nest with a factor on one of its loops is left as its author shaped it.
    """

    name = "order-loops"

    factor: int = 1

    def run(self, function: FuncOp) -> None:
        pending = [nest for nest in nests(function) if not has_own_factor(nest)]
        while pending:
            root = pending.pop()
            if not (isinstance(root, Counted) and is_static(root)) or has_claims(root):
                pending += nests(root)
            elif 1 < _depth(root) <= _MAX_DEPTH:
                _reorder(root, function, factor_at(root, self.factor), self.model)
        simplify(function)


def _depth(loop: Operation) -> int:
    return 1 + max(map(_depth, nests(loop)), default=0)


def _reorder(root: Counted, function: FuncOp, factor: int, model: CostModel) -> None:
    largest = max([MAX_WORDS, *(prod(dimensions_of(access.memory)) for access in accesses_in(root))])
    drafts = [best := _Draft(root, function)]
    best.search(largest, factor, model)
    # Ports may be what is short. A buffer of accumulators has its own, but must not copy a large array.
    expand = partial(expand_scratch, max_words=largest, model=model)
    changes = (
        (promote_accumulators, MAX_WORDS),
        (reroll, largest),
        (expand, largest),
        (split_bodies, largest),
    )
    for change, words in changes:
        if best.cycles > best.ideal * _WORTH_A_DRAFT:
            drafts.append(draft := _Draft(root, function))
            if change(draft.holder) and is_static(draft.nest):
                draft.search(words, factor, model)
                best = draft if draft.cycles * _GAIN < best.cycles else best
    if best.carry_out():
        replace(root, best.holder.results[: len(root.results)])
        drafts.remove(best)
    for draft in drafts:
        Rewriter.erase_op(draft.holder)


class _Draft:
    """A copy of a nest to work on, held in an `if` that is always taken."""

    def __init__(self, root: Counted, function: FuncOp) -> None:
        emitter = Emitter.before(root)
        self.holder, then, otherwise = emitter.choose(emitter.number(1, i1), root.result_types)
        then.finish(then.insert(root.clone()).results)
        otherwise.finish([otherwise.blank(type) for type in root.result_types])
        self._block = function.body.block

    @property
    def nest(self) -> Counted:
        return cast(Counted, next(nests(self.holder)))

    def search(self, max_words: int, factor: int, model: CostModel) -> None:
        self._nest = self.nest
        self._temporaries = list(Demotion(self.nest, InsertPoint.at_start(self._block)).temporaries.values())
        remove_dead_code(self.holder)

        def fits(temporary: Temporary, words: int) -> bool:
            width = bit_width(element_type(temporary.memory.type))
            modest = words <= max_words and model.memory(words, width) <= model.buffer_area
            return modest or words <= MAX_WORDS

        self._fits, self._polyhedra = fits, Polyhedra(self._nest)
        statements = statements_of(self._nest, self._polyhedra) if self._nest.parent else []
        apart = marks.APART in self._nest.attributes
        planner = Planner(self._polyhedra, self._temporaries, fits, factor, model, apart=apart)
        self.ideal, self._plan = planner.ideal(statements), Ordering({}, 0)
        if statements:
            dependences = dependences_of(statements, self._polyhedra)
            self._plan = planner.plan(statements, dependences)
            private = [temporary.memory for temporary in self._temporaries]
            if fewer := self.cycles > self.ideal * RESOLUTION and merged(statements, dependences, private):
                plan = Planner(self._polyhedra, self._temporaries, fits, factor, model).plan(*fewer)
                if plan.cycles * RESOLUTION < self.cycles:
                    self._plan = Ordering(plan.times, plan.cycles)

    @property
    def cycles(self) -> float:
        return self._plan.cycles

    def carry_out(self) -> bool:
        """Rebuilds the copy in the planned order, unless that is the order it has or cannot be built."""
        if not self._plan.times or (self._plan.as_written and chain(self._nest)):
            return False
        try:
            scan(self._plan.times, self._polyhedra, Emitter.before(self._nest))
        except NotExpressible:
            return False
        settings = marks.settings_of(self._nest)
        Rewriter.erase_op(self._nest)
        for loop in nests(self.holder):
            loop.attributes |= settings
        memories = [_contract(temporary, self.holder) for temporary in self._temporaries]
        if not all(map(self._fits, self._temporaries, (prod(dimensions_of(memory)) for memory in memories))):
            return False
        promote(*memories)
        return True


def _contract(temporary: Temporary, holder: Operation) -> SSAValue:
    """Gives a temporary its real memory, with no dimension for a loop that is still around all its uses."""
    old = temporary.memory
    accesses = [access for use in old.uses if (access := access_of(use.operation))]
    kept = list(range(len(temporary.counters)))
    for loop in reversed(list(ancestors(accesses[0].op))) if accesses else ():
        if not (holder.is_ancestor(loop) and isinstance(loop, Counted)):
            continue
        counter = Linear.of(counters_of(loop)[0])
        alike = (d for d in kept if {access.indices[d] for access in accesses} == {accesses[0].indices[d]})
        if (dimension := next((d for d in alike if accesses[0].indices[d].varying == counter), None)) is None:
            break
        kept.remove(dimension)
    shape = [high - low + 1 for low, high in (temporary.ranges[d] for d in kept)] if accesses else []
    new = Emitter.before(cast(Operation, old.owner)).allocate(
        element_type(old.type), [min(size, 1 << 62) for size in shape]
    )
    new.name_hint = old.name_hint
    for access in accesses:
        builder, indices = Emitter.before(access.op), [access.indices[d] for d in kept]
        if access.stored is None:
            replace(access.op, [builder.load(new, indices)])
        else:
            builder.store(access.op.operands[0], new, indices)
            replace(access.op)
    return new
