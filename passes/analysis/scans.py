"""Recognising recurrences whose steps can be composed before the carried value is known.

Two steps of such a recurrence make one step of the same form. So lanes can combine their steps in a tree,
and the carried value passes only one (Blelloch, "Prefix sums and their applications", 1990).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ...hardware.components import closure, components
from ...ir.constants import integer_of
from ...ir.dialects import arith
from ...ir.types import is_integer
from .effects import is_speculatable
from .queries import Counted, body_of, counters_of, yielded
from .reduction import kind_of, reductions_of

Test = tuple[SSAValue, bool]  # a bit, and whether it must be set

_EXTREMES = {"maxs": "sg", "mins": "sl", "maxu": "ug", "minu": "ul"}  # how a predicate that picks it starts
_MIRRORED = str.maketrans("gl", "lg")
_NEGATED = {"gt": "le", "ge": "lt", "lt": "ge", "le": "gt"}


@dataclass(frozen=True)
class Fold:
    """Each step keeps or drops the carried value and combines it with a term; or it `scales` it and adds.

    With no `kind`, a step keeps the value or replaces it.
    """

    positions: tuple[int]
    kind: str | None
    scales: bool
    ops: tuple[Operation, ...]  # from the carried value to the next, in order


@dataclass(frozen=True)
class Selection:
    """Each step keeps some carried values or replaces them all, as the first of them, the key, decides.

    The key decides by `offer <predicate> key`; or, with no predicate, by `tests` that see nothing else.
    """

    positions: tuple[int, ...]
    offers: tuple[SSAValue, ...]
    guards: tuple[Test, ...]  # the conditions that do not depend on the key
    predicate: str | None
    tests: tuple[Test, ...] = ()
    ops: tuple[Operation, ...] = ()  # that compute the tests, in order


Scan = Fold | Selection


@dataclass(frozen=True)
class Scans:
    """A loop's carried values, but for reductions and for those that only hand on what an iteration made."""

    found: tuple[Scan, ...]
    others: tuple[int, ...]  # the positions of the recurrences that are no scans


def scans_of(loop: Counted) -> Scans:
    """Of an innermost loop. Steps inside branches are not seen: `expose_scans` turns those into selects."""
    body, kinds = CarriedValues(loop), reductions_of(loop)
    needs = {at: sorted(body.sources(value)) for at, value in enumerate(body.nexts) if kinds[at] is None}
    cycles = components({at: [other for other in own if other in needs] for at, own in needs.items()})
    found: list[Scan] = []
    others: list[int] = []
    for cycle in cycles:
        at = cycle[0]
        taken = {position for scan in found for position in scan.positions}
        if len(cycle) == 1 and (at not in needs[at] or at in taken or body.nexts[at] is body.states[at]):
            continue
        free = [other[0] for other in cycles if len(other) == 1 and other[0] not in {at, *taken}]
        if len(cycle) == 1 and (scan := _selection(body, at, free) or _fold(body, at)):
            found.append(scan)
        else:
            others += cycle
    return Scans(tuple(found), tuple(sorted(others)))


class CarriedValues:
    """What the ops of a loop's body have from its carried values."""

    def __init__(self, loop: Counted) -> None:
        self.loop, block = loop, loop.body.block
        self.states, self.nexts, self._ops = block.args[1:], yielded(block), body_of(block)
        self._sources: dict[SSAValue, frozenset[int]] = {
            s: frozenset([at]) for at, s in enumerate(self.states)
        }
        for op in self._ops:
            sources = frozenset[int]().union(*map(self.sources, _inputs(op)))
            self._sources |= dict.fromkeys(op.results, sources)

    def sources(self, value: SSAValue) -> frozenset[int]:
        """The positions of the carried values that `value` is computed from."""
        return self._sources.get(value, frozenset())

    def cone(self, values: Sequence[SSAValue], position: int | None = None) -> list[Operation]:
        """The ops of the body that `values` need, in order; or those of them that need a carried value."""

        def inputs(value: SSAValue) -> list[SSAValue]:
            op = value.owner
            is_own = isinstance(op, Operation) and op.parent is self.loop.body.block
            return _inputs(op) if isinstance(op, Operation) and is_own else []

        needed = {v.owner for v in closure(values, inputs) if position is None or position in self.sources(v)}
        return [op for op in self._ops if op in needed]

    def sees_counter(self, ops: Sequence[Operation]) -> bool:
        return any(counters_of(self.loop)[0] in _inputs(op) for op in ops)

    def update(self, position: int) -> tuple[tuple[Test, ...], SSAValue]:
        """All that must hold for a carried value to be replaced, and what replaces it."""
        state, value, tests = self.states[position], self.nexts[position], list[Test]()
        while isinstance(select := value.owner, arith.SelectOp) and state in select.operands[1:]:
            tests += _conjuncts(select.cond, select.rhs is state)
            value = select.lhs if select.rhs is state else select.rhs
        return tuple(dict.fromkeys(tests)), value


def _inputs(op: Operation) -> list[SSAValue]:
    return [value for inner in op.walk() for value in inner.operands]


def _conjuncts(bit: SSAValue, holds: bool) -> list[Test]:
    op = bit.owner
    if isinstance(op, arith.XOrIOp) and integer_of(op.rhs) == -1:
        return _conjuncts(op.lhs, not holds)
    if isinstance(op, arith.AndIOp if holds else arith.OrIOp):
        return [*_conjuncts(op.lhs, holds), *_conjuncts(op.rhs, holds)]
    if isinstance(op, arith.SelectOp):
        for side, (chosen, other) in ((True, (op.lhs, op.rhs)), (False, (op.rhs, op.lhs))):
            if integer_of(other) == (0 if holds else -1) or (other is op.cond and side == holds):
                return [*_conjuncts(op.cond, side), *_conjuncts(chosen, holds)]
    return [(bit, holds)]


def _fold(body: CarriedValues, at: int) -> Fold | None:
    ops, kinds, scales = body.cone([body.nexts[at]], at), set[str](), False
    for op in ops:
        running = [at in body.sources(value) for value in op.operands]
        if isinstance(op, arith.SelectOp) and not running[0]:
            continue
        if isinstance(op, arith.SubfOp) and running[1]:
            return None
        if isinstance(op, arith.ShLIOp) and integer_of(op.rhs) is not None:
            kinds.add("shli")
        elif (kind := kind_of(op)) is None or (all(running) and kind != "addi"):
            return None
        else:
            kinds.add(kind)
            scales |= all(running) or (isinstance(op, arith.SubiOp) and running[1])
    if scales or len(kinds) > 1 or "shli" in kinds:
        return Fold((at,), "addi", True, tuple(ops)) if kinds <= {"addi", "muli", "shli"} else None
    return Fold((at,), next(iter(kinds), None), False, tuple(ops))


def _selection(body: CarriedValues, at: int, free: Sequence[int]) -> Selection | None:
    """With the key at `at`, and those of the `free` positions that change with it."""
    key, (tests, offer) = body.states[at], body.update(at)
    updates = {other: body.update(other) for other in free}
    if at in body.sources(offer):
        if (spelt := _extreme_as_test(key, tests, offer, updates)) is None:
            return None
        tests, offer = spelt
    own = [test for test in tests if at in body.sources(test[0])]
    if not own or at in body.sources(offer):
        return None
    offers = {at: offer}
    for other, (its_tests, its_offer) in updates.items():
        if set(its_tests) == set(tests) and body.sources(its_offer).isdisjoint({at, *free}):
            offers[other] = its_offer
    parts = tuple(offers), tuple(offers.values()), tuple(test for test in tests if test not in own)
    if len(own) == 1 and (predicate := _ordering(own[0], offer, key)):
        return Selection(*parts, predicate)
    ops = body.cone([bit for bit, _ in own])
    alone = all(body.sources(bit) == {at} for bit, _ in own) and not body.sees_counter(ops)
    return (
        Selection(*parts, None, tuple(own), tuple(ops)) if alone and all(map(is_speculatable, ops)) else None
    )


def _extreme_as_test(
    key: SSAValue,
    guards: Sequence[Test],
    extreme: SSAValue,
    updates: Mapping[int, tuple[tuple[Test, ...], SSAValue]],
) -> tuple[tuple[Test, ...], SSAValue] | None:
    """`max(offer, key)` takes the offer when the comparison that another carried value goes by holds."""
    op = extreme.owner
    if not isinstance(op, Operation) or (start := _EXTREMES.get(kind_of(op) or "")) is None:
        return None
    offer = op.operands[op.operands[0] is key]
    for tests, _ in updates.values() if key in op.operands else ():
        more = [test for test in tests if test not in guards]
        is_one_more = len(more) == 1 and len(tests) == len(guards) + 1
        if is_one_more and (_ordering(more[0], offer, key) or "").startswith(start):
            return tests, offer
    return None


def extreme_of(select: arith.SelectOp) -> str | None:
    """The kind of reduction, if it chooses the greater or the lesser of two integers."""
    predicate = (
        _ordering((select.cond, True), select.lhs, select.rhs) if is_integer(select.result.type) else None
    )
    return next((kind for kind, start in _EXTREMES.items() if (predicate or "").startswith(start)), None)


def _ordering(test: Test, offer: SSAValue, key: SSAValue) -> str | None:
    """The test as `offer <predicate> key`, if it orders the two."""
    op = test[0].owner
    if not isinstance(op, arith.CmpiOp | arith.CmpfOp) or set(op.operands) != {offer, key}:
        return None
    reading, relation = op.mnemonic[0], op.mnemonic[1:]
    if relation not in _NEGATED:
        return None
    if not test[1]:
        relation = _NEGATED[relation]
        reading = {"o": "u", "u": "o"}[reading] if isinstance(op, arith.CmpfOp) else reading
    return reading + (relation if op.operands[0] is offer else relation.translate(_MIRRORED))
