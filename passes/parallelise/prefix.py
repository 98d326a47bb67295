"""The network that gives each lane of a scan the value that the lanes before it leave."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from ...hardware.trees import tree
from ...ir.dialects import arith
from ...ir.types import is_float
from ..analysis.queries import Counted, yielded
from ..analysis.scans import Fold, Scan, Selection, Test
from ..rewriting.copying import Copier
from ..rewriting.emit import Emitter

Step = TypeVar("Step")
State = Sequence[SSAValue]


class Network(ABC, Generic[Step]):
    """Brent and Kung's (1982), built a lane at a time. The last lane's state is one step from the first's."""

    def __init__(self, loop: Counted, emitter: Emitter, start: State) -> None:
        self._block, self._emitter = loop.body.block, emitter
        self._states, self._steps = [start], list[Step]()
        self._spans: dict[tuple[int, int], Step] = {}

    def advance(self, lane: Copier, *, is_last: bool) -> State:
        """The state after the next lane, which `lane` has copied as far as the scan's own ops."""
        self._steps.append(self._step(lane))
        end = len(self._steps)
        begin = 0 if is_last else end & (end - 1)
        self._states.append(self._apply(self._span(begin, end), self._states[begin]))
        return self._states[-1]

    def _span(self, begin: int, end: int) -> Step:
        """The steps of some lanes as one."""
        if end - begin == 1:
            return self._steps[begin]
        if (begin, end) not in self._spans:
            middle = begin + (1 << (end - begin - 1).bit_length() - 1)
            self._spans[begin, end] = self._compose(self._span(begin, middle), self._span(middle, end))
        return self._spans[begin, end]

    @abstractmethod
    def _step(self, lane: Copier) -> Step: ...

    @abstractmethod
    def _compose(self, first: Step, second: Step) -> Step: ...

    @abstractmethod
    def _apply(self, step: Step, state: State) -> State: ...


class _Affine(NamedTuple):
    scale: SSAValue  # of the carried value; a bit that says whether it is kept, unless the fold scales
    term: SSAValue | None  # None changes nothing


class _Folding(Network[_Affine]):
    def __init__(self, fold: Fold, loop: Counted, emitter: Emitter, start: State) -> None:
        super().__init__(loop, emitter, start)
        self._fold, self._type = fold, start[0].type
        self._zero, self._one = (emitter.number(n, self._type if fold.scales else i1) for n in (0, 1))

    def _step(self, lane: Copier) -> _Affine:
        (at,) = self._fold.positions
        forms: dict[SSAValue, _Affine] = {self._block.args[at + 1]: _Affine(self._one, None)}

        def form(value: SSAValue) -> _Affine:
            return forms.get(value) or _Affine(self._zero, lane.value(value, self._emitter))

        for op in self._fold.ops:
            forms[op.results[0]] = self._through(op, [*map(form, op.operands)])
        return forms[yielded(self._block)[at]]

    def _through(self, op: Operation, operands: Sequence[_Affine]) -> _Affine:
        emitter, (*_, left, right) = self._emitter, operands
        if isinstance(op, arith.SelectOp):
            bit = self._term(operands[0])
            scale = emitter.select(bit, left.scale, right.scale)
            if self._fold.kind is None and None in (left.term, right.term):
                return _Affine(scale, left.term or right.term)
            return _Affine(scale, emitter.select(bit, self._term(left), self._term(right)))
        if self._fold.scales and isinstance(op, arith.MuliOp | arith.ShLIOp):
            running, by = (right, left) if left.scale is self._zero else (left, right)
            scale, term = (x and emitter.op(type(op), x, self._term(by)) for x in running)
            assert scale is not None
            return _Affine(scale, term)
        if self._fold.scales:
            scale = emitter.op(type(op), left.scale, right.scale)
        else:
            scale = right.scale if left.scale is self._zero else left.scale
        if right.term is None or (left.term is None and not isinstance(op, arith.SubiOp | arith.SubfOp)):
            return _Affine(scale, left.term or right.term)
        operands_of = dict(zip(op.operands, (self._term(left), right.term), strict=True))
        return _Affine(scale, emitter.insert(op.clone(operands_of)).results[0])

    def _term(self, form: _Affine) -> SSAValue:
        if form.term is not None:
            return form.term
        kind = self._fold.kind
        return self._emitter.identity(kind, self._type) if kind else self._emitter.blank(self._type)

    def _compose(self, first: _Affine, second: _Affine) -> _Affine:
        scale = self._emitter.op(
            arith.MuliOp if self._fold.scales else arith.AndIOp, first.scale, second.scale
        )
        return _Affine(scale, self._apply(second, [self._term(first)])[0])

    def _apply(self, step: _Affine, state: State) -> State:
        emitter, kind, (value,) = self._emitter, self._fold.kind, state
        if kind is None:
            return [emitter.select(step.scale, value, self._term(step))]
        if self._fold.scales:
            kept = emitter.op(arith.MuliOp, value, step.scale)
        else:
            kept = emitter.select(step.scale, value, emitter.identity(kind, self._type))
        return [emitter.combine(kind, self._term(step), kept)]


class _Offer(NamedTuple):
    valid: SSAValue  # whether anything is offered
    forced: SSAValue  # whether it is taken whatever the key is
    values: State


class _Selecting(Network[_Offer]):
    """An ordered comparison never takes a NaN. An unordered one takes it, and the offer after it."""

    def __init__(self, selection: Selection, loop: Counted, emitter: Emitter, start: State) -> None:
        super().__init__(loop, emitter, start)
        self._selection = selection

    def _step(self, lane: Copier) -> _Offer:
        emitter, predicate = self._emitter, self._selection.predicate
        values = lane.all(self._selection.offers, emitter)
        valid, forced = all_hold(self._selection.guards, lane, emitter), emitter.number(0, i1)
        if predicate and is_float(values[0].type):
            if predicate.startswith("o"):
                valid = emitter.all_of([valid, emitter.compare("ord", values[0], values[0])])
            else:
                forced = emitter.all_of([valid, emitter.compare("uno", values[0], values[0])])
        return _Offer(valid, forced, values)

    def _compose(self, first: _Offer, second: _Offer) -> _Offer:
        emitter = self._emitter
        empty = emitter.op(arith.XOrIOp, first.valid, -1)
        values = self._apply(second._replace(forced=emitter.any_of([second.forced, empty])), first.values)
        valid, forced = (
            emitter.any_of([first.valid, second.valid]),
            emitter.any_of([first.forced, second.forced]),
        )
        return _Offer(valid, forced, values)

    def _apply(self, step: _Offer, state: State) -> State:
        emitter, selection = self._emitter, self._selection
        if selection.predicate:
            wins = emitter.compare(selection.predicate, step.values[0], state[0])
        else:
            copier = Copier()
            copier.bind([self._block.args[selection.positions[0] + 1]], state[:1])
            for op in selection.ops:
                copier.copy(op, emitter)
            wins = all_hold(selection.tests, copier, emitter)
        taken = emitter.all_of([step.valid, emitter.any_of([step.forced, wins])])
        return [emitter.select(taken, new, old) for new, old in zip(step.values, state, strict=True)]


AnyNetwork = _Folding | _Selecting


def network(scan: Scan, loop: Counted, emitter: Emitter, start: State) -> AnyNetwork:
    if isinstance(scan, Fold):
        return _Folding(scan, loop, emitter, start)
    return _Selecting(scan, loop, emitter, start)


def all_hold(tests: Sequence[Test], copier: Copier, emitter: Emitter) -> SSAValue:
    bits = [emitter.op(arith.XOrIOp, copier.value(bit, emitter), 0 if holds else -1) for bit, holds in tests]
    return tree(lambda a, b: emitter.all_of([a, b]), bits) if bits else emitter.number(1, i1)
