"""Running neighbouring loops as one, where that saves a pass over an array or the array itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import inf

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ...hardware.cost import RESOLUTION, Cost
from ...ir import marks
from ...ir.dialects import channel, memref
from ...ir.errors import place_of
from ..analysis.claims import has_claims
from ..analysis.dependence import conflicts_in, meetings
from ..analysis.linear import Bounds, Linear
from ..analysis.polyhedra import Polyhedra, extent, typical_trips
from ..analysis.queries import (
    Constraint,
    Counted,
    accesses_in,
    blocks_of,
    body_of,
    by_memory,
    counters_of,
    defined_in,
    holds_loop,
    inits_of,
    is_innermost,
    walk,
    yielded,
)
from ..analysis.tracing import bounds_of
from ..normalise.normal_form import NormalFormPass
from ..rewriting.base import CostedPass
from ..rewriting.copying import Copier, adopt, when
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..simplify.canonical import simplify
from .neighbours import CarryNeighbours
from .ordering import factor_at, has_own_factor
from .trials import Trial, is_better

_GROWTH = 1.15  # of area, at most: loops that run in turn share their units, and fused ones cannot
_MAX_OPS = 2000  # in a fused loop; each trial takes time in proportion


@dataclass(frozen=True)
class FuseLoops(CostedPass, NormalFormPass):
    """Neighbouring loops that use one array become one loop, where that is faster and about as small.

    affine.for %i = 2 to 64 {                         affine.for %i = 0 to 64 {
      %w[%i] = %w[%i - 2] + ...                         affine.if %i >= 2 { %w[%i] = %w[%i - 2] + ... }
    }                                           ->      ... = %w[%i]
    affine.for %i = 0 to 64 { ... = %w[%i] }          }

    The second runs as many iterations behind as its dependences need. Rows of a nest keep step.
    """

    name = "fuse-loops"

    factor: int = 1

    def run(self, function: FuncOp) -> None:
        if self._within(function):
            simplify(function)

    def _within(self, parent: Operation) -> bool:
        changed = False
        for block in blocks_of(parent):
            tried: set[tuple[Operation, Operation]] = set()
            while pair := next((each for each in pairwise(holders(block)) if each not in tried), None):
                tried.add(pair)
                if (fusion := _Fusion.of(*pair)) and self._pays(fusion):
                    fusion.carry_out()
                    changed = True
            for op in holders(block):
                changed |= not has_own_factor(op) and self._within(op)
        return changed

    def _pays(self, fusion: _Fusion) -> bool:
        ops, factor = (
            [fusion.first[0], *fusion.between, fusion.second[0]],
            factor_at(fusion.first[0], self.factor),
        )
        trial = Trial(ops)
        fusion.in_copy(trial.ops).carry_out()
        simplify(trial.function)
        if fusion.hands_on:
            CarryNeighbours(clock=self.clock, device=self.device).run(trial.function)
            loops = (op for op in trial.function.walk() if isinstance(op, Counted) and is_innermost(op))
            if any(each.first.writes and not each.second.writes for op in loops for each in conflicts_in(op)):
                return False  # Loads would wait for stores, or need them forwarded.
        fused, apart = trial.cost(factor, self.model), Trial(ops).cost(factor, self.model)
        if fused.area <= apart.area * _GROWTH:
            return fused.cycles * RESOLUTION < apart.cycles
        # More area is only for making up what latency takes from the speed that the factor asks for.
        ideal = sum(map(_steps, ops)) / factor
        return is_better(Cost(max(fused.cycles, ideal), fused.area), apart)


def _steps(op: Operation) -> int:
    """About how often the innermost bodies in `op` run, as it runs once."""
    inner = sum(_steps(each) for block in blocks_of(op) for each in holders(block))
    return typical_trips([op])[0] * (inner or 1) if isinstance(op, Counted) else inner


def holders(block: Block) -> list[Operation]:
    return [op for op in block.ops if holds_loop(op)]


@dataclass(frozen=True)
class _Fusion:
    first: Sequence[Counted]  # the loops that are fused, from the outermost
    second: Sequence[Counted]
    lag: int  # of the second's last counter behind the first's
    hands_on: bool  # whether the second reads what the first wrote in an earlier iteration
    between: Sequence[Operation]
    waiting: Sequence[Operation]  # those of them that must follow the first, and may follow the second

    @staticmethod
    def of(a: Operation, b: Operation) -> _Fusion | None:
        if not _shared(a, b):
            return None
        if has_own_factor(a) or has_own_factor(b) or marks.settings_of(a) != marks.settings_of(b):
            return None
        if has_claims(a) or has_claims(b) or channel.transfers_in(a, b):
            return None
        first, second = box_of(a), box_of(b)
        del first[len(second) :], second[len(first) :]
        if not first or not _make_one_pipeline(first[-1], second[-1]):
            return None
        if None in map(_hull, map(_bounds, first), map(_bounds, second)) or len([*walk([a, b])]) > _MAX_OPS:
            return None
        between, waiting, op = list[Operation](), list[Operation](), a.next_op
        while op is not None and op is not b:
            between.append(op)
            waiting += [op] if _uses(op, [a, *waiting]) or _meets(op, [a, *waiting]) else []
            op = op.next_op
        if channel.transfers_in(*waiting):
            return None
        if _uses(b, [a, *waiting]) or _meets(b, waiting) or (gaps := _gaps(first, second)) is None:
            return None
        return _Fusion(first, second, *gaps, between, waiting)

    def in_copy(self, ops: Sequence[Operation]) -> _Fusion:
        """The same, of a copy of the two nests and the ops between them."""
        first, second = (box_of(op)[: len(self.first)] for op in (ops[0], ops[-1]))
        waiting = [new for old, new in zip(self.between, ops[1:-1], strict=True) if old in self.waiting]
        return _Fusion(first, second, self.lag, self.hands_on, ops[1:-1], waiting)

    def carry_out(self) -> None:
        a, b = self.first[0], self.second[0]
        Emitter.after(b).move(*self.waiting)
        results = self._level(0, Emitter.before(b).standing_for(a), [], [*inits_of(a), *inits_of(b)])
        marks.remark(
            b, f"this loop is fused with that of line {place.line if (place := place_of(a)) else '?'}"
        )
        replace(b, results[len(a.results) :])
        replace(a, results[: len(a.results)])

    def _level(
        self, level: int, emitter: Emitter, counters: Sequence[Linear], carried: Sequence[SSAValue]
    ) -> Sequence[SSAValue]:
        """The fused loops from `level` inwards. The first's carried values come before the second's."""
        if level == len(self.first):
            split, behind = len(self.first[0].results), [*counters[:-1], counters[-1] - self.lag]
            own = _body(self.first, emitter, counters, carried[:split])
            return [*own, *_body(self.second, emitter, behind, carried[split:])]
        ahead, following = _bounds(self.first[level]), _bounds(self.second[level])
        lag = self.lag if level == len(self.first) - 1 else 0
        hull = _hull(
            ahead, Bounds((following.lowers[0] + lag,), (following.uppers[0] + lag,), following.step)
        )
        assert hull is not None
        loop = emitter.loop(hull, carried)
        adopt(loop, self.second[level])
        counter, *arguments = loop.body.block.args
        names = [v.name_hint for each in (self.first, self.second) for v in each[level].body.block.args[1:]]
        for result, argument, name in zip(loop.results, arguments, names, strict=True):
            result.name_hint = argument.name_hint = name
        inner = partial(self._level, level + 1, counters=[*counters, Linear.of(counter)], carried=arguments)
        return emitter.fill(loop, [inner])


def _body(
    loops: Sequence[Counted], emitter: Emitter, counters: Sequence[Linear], carried: Sequence[SSAValue]
) -> Sequence[SSAValue]:
    """One iteration of `loops`, if they have that one."""
    copier, block, inside = Copier(), loops[-1].body.block, list[Constraint]()
    for loop, at in zip(loops, counters, strict=True):
        copier.forms[counters_of(loop)[0]] = at
        inside += Constraint(at - _bounds(loop).lowers[0]), Constraint(_bounds(loop).uppers[0] - at - 1)
    copier.bind(block.args[1:], carried)
    skipped = (lambda _: carried) if carried else None
    return when(
        emitter.standing_for(loops[-1]), inside, loops[0].result_types, copier.filling(block), skipped
    )


def _shared(a: Operation, b: Operation) -> set[SSAValue]:
    return by_memory(accesses_in(a)).keys() & by_memory(accesses_in(b)).keys()


def _make_one_pipeline(a: Counted, b: Counted) -> bool:
    """One may hold further loops, if it only hands the other a word: that needs none of their ports."""
    if is_innermost(a) == is_innermost(b):
        return is_innermost(a)
    return all(_is_handed_over(memory, a, b) for memory in _shared(a, b))


def _is_handed_over(memory: SSAValue, a: Counted, b: Counted) -> bool:
    places = {(use.operation.parent_op(), bool(use.operation.results)) for use in memory.uses}
    return isinstance(memory.owner, memref.Allocation) and places == {(a, False), (b, True)}


def _bounds(loop: Counted) -> Bounds:
    return bounds_of(counters_of(loop)[0])


def box_of(root: Operation) -> list[Counted]:
    """The loops from `root` inwards that count by one through a box, each with nothing but the next in it."""
    loops, op = list[Counted](), root
    while isinstance(op, Counted):
        bounds, block = _bounds(op), op.body.block
        if len(bounds.forms()) != 3 or bounds.step.constant != 1:
            break
        if any(defined_in(value, root) for form in bounds.forms() for value in form.values()):
            break
        loops.append(op)
        op = block.first_op if len(body_of(block)) == 1 else None
        if not isinstance(op, Counted) or [*inits_of(op), *op.results] != [*block.args[1:], *yielded(block)]:
            break
        if not all(value.has_one_use() for value in block.args[1:]):
            break
    return loops


def _hull(a: Bounds, b: Bounds) -> Bounds | None:
    """A range that holds both, if their ends differ by constants."""
    lowers, uppers = [*a.lowers, *b.lowers], [*a.uppers, *b.uppers]
    if lowers[0].terms != lowers[1].terms or uppers[0].terms != uppers[1].terms:
        return None
    return Bounds((min(lowers, key=lambda f: f.offset),), (max(uppers, key=lambda f: f.offset),), a.step)


def _uses(op: Operation, others: Sequence[Operation]) -> bool:
    return any(value.owner in others for inner in op.walk() for value in inner.operands)


def _meets(op: Operation, others: Sequence[Operation]) -> bool:
    """Whether one writes a memory that the other uses."""
    own = {(access.memory, access.writes) for access in accesses_in(op)}
    return any(
        (a.memory, True) in own or (a.writes and (a.memory, False) in own) for a in accesses_in(*others)
    )


def _gaps(first: Sequence[Counted], second: Sequence[Counted]) -> tuple[int, bool] | None:
    """The `lag` and `hands_on` of their fusion. None if words pass from one row to another."""
    ahead, behind = Polyhedra(first[0]), Polyhedra(second[0])
    behind.parameters = ahead.parameters
    counters = [[counters_of(loop)[0] for loop in loops] for loops in (first, second)]
    lag, farthest, rivals = 0, -inf, by_memory(accesses_in(second[0]))
    for a in accesses_in(first[0]):
        for b in (b for b in rivals.get(a.memory, ()) if a.writes or b.writes):
            gaps = meetings(ahead.touch(a, counters[0]), behind.touch(b, counters[1])).deltas()
            if gaps.is_empty():
                continue
            *rows, (least, most) = (extent(gaps, at) for at in range(len(first)))
            if least is None or most is None or any(row != (0, 0) for row in rows):
                return None
            lag, farthest = max(lag, -least), farthest if b.writes or not a.writes else max(farthest, most)
    return lag, farthest + lag > 0
