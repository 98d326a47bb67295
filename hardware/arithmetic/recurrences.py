"""Quotients and roots, a bit at a time: with a subtractor for each bit, or one for all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from ..graph import BIT, Node, Span, Unit
from .bits import subtract


def division_step(rest: Node, divisor: Node) -> tuple[Node, Node]:
    """Take the divisor from `rest` if it goes: whether it did, and what is left. Both are unsigned."""
    too_wide = (divisor >> rest.width).ne(0)
    trial = subtract(rest, too_wide.append(divisor, rest.width))
    goes = trial >= 0
    width = min(rest.width, divisor.width)
    return goes, goes.mux(trial.wrap(width), rest.wrap(width))


@dataclass(frozen=True, kw_only=True)
class Recurrence:
    """`count` times: bring `taken` bits down to `rest`, and append to `digits` whether `divisor` goes.

    The bits are those of `source` from bit `width` - 1 down, and then zeros.
    """

    count: int
    rest: Node
    digits: Node
    source: Node
    width: int
    taken: int = 1
    divisor: Callable[[Node], Node]  # from the digits so far

    def step(self, digits: Node, rest: Node, bits: Node) -> tuple[Node, Node]:
        goes, rest = division_step(rest.append(bits, self.taken), self.divisor(digits))
        return digits.append(goes, 1), rest


class Steps:
    """Builds each step of a recurrence, so that new operands can come in every cycle."""

    def kept(self, value: Node) -> Node:
        """A value from before the recurrence, for use in it or after it."""
        return value

    def run(self, recurrence: Recurrence) -> tuple[Node, Node]:
        """The digits, and what is left."""
        digits, rest, source = recurrence.digits, recurrence.rest, recurrence.source
        for step in range(1, recurrence.count + 1):
            at = recurrence.width - step * recurrence.taken
            bits = source >> at if at >= 0 else (source * (-at < recurrence.taken)) << -at
            digits, rest = recurrence.step(digits, rest, bits)
        return digits, rest


class _OneStep(Steps):
    """Builds one step, which takes `pace` cycles. Its registers are loaded when `start` is set."""

    def __init__(self, start: Node, pace: int) -> None:
        self._start, self._pace = start, pace
        self.cycles = 0

    def kept(self, value: Node) -> Node:
        if value.constant is not None:
            return value
        held = value.graph.link(value.span, 1)
        held.connect(self._start.mux(value, held))
        return held

    def run(self, recurrence: Recurrence) -> tuple[Node, Node]:
        graph, count, width = self._start.graph, recurrence.count, recurrence.width
        first = recurrence.digits.span
        digits = graph.link(Span(0, ((first.high + 1) << count) - 1), self._pace)
        so_far = digits.wrap(digits.width - 1)
        rest = graph.link(Span.bits(recurrence.divisor(so_far).width), self._pace)
        source = graph.link(Span.bits(width), self._pace)
        moved = source << recurrence.taken
        following = (*recurrence.step(so_far, rest, moved >> width), moved)
        starts = recurrence.digits, recurrence.rest, recurrence.source
        for register, begun, then in zip((digits, rest, source), starts, following, strict=True):
            value = self._start.mux(begun.wrap(register.width), then.wrap(register.width))
            register.connect(value.within(*register.span))
        self.cycles = (count + 1) * self._pace
        return digits.within(first.low << count, digits.span.high), rest


class Stepped(Unit):
    """A unit with one recurrence in it. `build` takes a `Steps`, and then the operands."""

    def __init__(self, name: str, spans: Sequence[Span], build: Callable[..., Node]) -> None:
        super().__init__(name, spans, partial(build, Steps()))
        self.build = build


class Iterative(Unit):
    """Gives what `pipelined` gives, with one subtractor. Its last operand is the bit that starts it."""

    def __init__(self, pipelined: Stepped, pace: int) -> None:
        def build(*operands: Node) -> Node:
            steps = _OneStep(operands[-1], pace)
            result = pipelined.build(steps, *operands[:-1])
            self.wait = steps.cycles
            return result.wrap(pipelined.result.width).within(*pipelined.result.span)

        names = (*(each.parameter for each in pipelined.inputs), "start")
        super().__init__(f"{pipelined.name}_iterative", (*pipelined.spans, BIT), build, ports=names)
        self.pipelined = pipelined

    def evaluate_all(self, *columns: Sequence[int]) -> Sequence[int]:
        return self.pipelined.evaluate_all(*columns[:-1])
