"""The counter of a loop in a flat nest: a plain one, or one that looks ahead, for fast clocks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from ...hardware.graph import BIT, Node, Span
from ...hardware.scheduling import timing
from ...passes.analysis.linear import Division, Linear
from ...passes.analysis.queries import Constraint, counters_of, defined_in
from ...passes.analysis.tracing import bounds_of, range_of
from ...targets.family import Fabric
from .dataflow import Dataflow
from .hazards import Overlap


@dataclass(frozen=True)
class Peeling:
    """Whether what stands before, and after, the innermost loop has an iteration to itself.

    That costs a cycle. It can then share a port with the loop's body, and the bounds have more time.
    """

    prologue: bool = False
    epilogue: bool = False


@dataclass(frozen=True)
class Count:
    value: Node
    runs: Node  # whether the loop has any iteration; with an epilogue, whether this is one
    more: Node  # whether the loop has a further one of its own
    close: Callable[
        [Node | None], None
    ]  # takes the bit that says that an inner loop goes on, if there is one


def is_hurried(loops: Sequence[Operation], fabric: Fabric) -> bool:
    """Whether plain counters would take longer than a cycle.

    Each is chosen, compared with its end, and so decides whether the counter around it steps.
    """
    family, delays = fabric.family, fabric.family.delays
    width = max((range_of(counter).width for loop in loops for counter in counters_of(loop)), default=0)
    select, nested = delays.select + delays.fanout * width, len(loops) > 1
    comparison = delays.gate * (2 * width - 1).bit_length() + delays.gate * (1 + len(loops))
    return select * (1 + nested) + max(timing.carry_delay(width, family), comparison) > fabric.budget


class Counter:
    """`continuing` is clear in the first flat iteration of each run of the loop."""

    def __init__(
        self, flow: Dataflow, overlap: Overlap, counter: SSAValue, peeling: Peeling, continuing: Node
    ) -> None:
        self._flow, self._overlap, self._peeling, self._continuing = flow, overlap, peeling, continuing
        self._bounds, self._span = bounds_of(counter), range_of(counter)
        self._lower = flow.extreme(self._bounds.lowers, greatest=True)

    def plain(self, active: Node, thread: Node, threads: int) -> Count:
        """The iterations go to `threads` threads in turn."""
        flow, bounds, span, peeling = self._flow, self._bounds, self._span, self._peeling
        graph, continuing, lower, step = flow.graph, self._continuing, self._lower, flow.form(bounds.step)
        if threads > 1:
            lower, step = lower + thread * bounds.step.offset, step * threads
        wide = span | lower.span | Span(span.low, span.high + step.span.high) if peeling.epilogue else span
        previous, following = self._overlap.state(wide)
        first = lower.within(*wide)
        current = previous if peeling.prologue else continuing.mux(previous, first)

        # After a prologue, bounds come from the iteration before. That gives them a cycle more to settle.
        settled = self._previous if peeling.prologue else lambda node: node
        if peeling.epilogue:
            runs = goes_on = graph.all(current < settled(flow.form(upper)) for upper in bounds.uppers)
        elif threads > 1:
            runs = graph.all(lower < flow.form(upper) for upper in bounds.uppers)
            goes_on = runs & graph.all(current < flow.form(upper) - step for upper in bounds.uppers)
        else:
            runs = settled(self._exceeds(0))
            ends = [settled(self._end(upper - bounds.step)) for upper in bounds.uppers]
            exact = bounds.step.constant == 1
            goes_on = runs & graph.all(current.ne(end) if exact else current < end for end in ends)

        def close(inside: Node | None) -> None:
            value = (current + step).within(*wide)
            value = value if inside is None else inside.mux(current, value)
            following.connect(continuing.mux(value, first) if peeling.prologue else value)

        more = active & (goes_on | ~continuing if peeling.prologue else goes_on)
        return Count(current.within(*span), runs, more, close)

    def can_look_ahead(self, nest: Operation) -> bool:
        values = (value for form in self._bounds.forms() for value in form.values())
        return self._bounds.step.constant is not None and not any(defined_in(v, nest) for v in values)

    def looking_ahead(self, starting: Node) -> Count:
        """A run starts where `starting` is set.

        The count starts from a constant, which its register can be reset to, and so passes only its adder. It
        is compared with the end an iteration early, so the comparison has a cycle to itself.
        """
        flow, peeling, lower, step = self._flow, self._peeling, self._lower, self._bounds.step.offset
        base = flow.graph.node(0) if lower.constant is not None else lower
        origin = (lower.constant or 0) - step * peeling.prologue
        span = Span(origin, max(self._span.high - base.span.low + step * peeling.epilogue, origin + step))
        previous, following = self._overlap.state(span)
        count = self._continuing.mux(previous, origin)

        def is_last_but_one(upper: Linear) -> Node:
            limit = flow.form(upper - step * (2 - peeling.epilogue)) - base
            if limit.constant is None:
                return count >= limit
            return count.eq(max(limit.parameter + (origin - limit.parameter) % step, origin))

        (was_going, going), steps = self._overlap.state(BIT), flow.graph.link(BIT)
        near = flow.graph.any(map(is_last_but_one, self._bounds.uppers))
        several = 1 if peeling.prologue else self._exceeds(0 if peeling.epilogue else step)
        more = (was_going & ~(self._previous(near) & self._previous(steps))) | (starting & several)
        going.connect(more)

        def close(inside: Node | None) -> None:
            steps.connect(bit := flow.graph.node(1) if inside is None else ~inside)
            following.connect((count + bit.mux(step, 0)).within(*span))

        return Count((base + count).within(*self._span), self._exceeds(0), more, close)

    def _end(self, form: Linear) -> Node:
        """Lanes make an end of `(i + 1) floordiv 2 - 1`. As `(i - 1) floordiv 2`, it passes one adder."""
        match [*form.terms.items()]:
            case [(Division(dividend, divisor, False), 1)] if dividend.offset and divisor.bit_count() == 1:
                return self._flow.form(dividend + form.offset * divisor) >> divisor.bit_length() - 1
        return self._flow.form(form)

    def _exceeds(self, distance: int) -> Node:
        """Whether the end is more than `distance` above the start."""
        margins = (
            upper - lower - distance - 1 for lower in self._bounds.lowers for upper in self._bounds.uppers
        )
        known = ((margin, Constraint(margin).decide()) for margin in margins)
        return self._flow.graph.all(self._flow.natural(m) if holds is None else holds for m, holds in known)

    def _previous(self, node: Node) -> Node:
        if node.constant is not None:
            return node
        value, following = self._overlap.state(node.span)
        following.connect(node)
        return value
