"""A function's body as a tree of control over pipelines.

Blocks are taken from the end backwards, so that each pipeline knows which of its values later ones read.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, reduce

from xdsl.ir import Block, Operation, SSAValue

from ...hardware.graph import BIT, Kind, Node, Span
from ...hardware.names import Names
from ...hardware.scheduling.schedule import pose, straight
from ...hardware.storage import Register
from ...ir.dialects import scf
from ...ir.errors import place_of
from ...passes.analysis.polyhedra import typical_trips
from ...passes.analysis.queries import (
    Access,
    Counted,
    Loop,
    access_of,
    body_of,
    chain,
    holds_loop,
    inits_of,
    terminator,
    yielded,
)
from ...passes.analysis.tracing import bounds_of
from ...passes.analysis.widths import spans
from ...passes.rewriting import bundles
from ...targets.family import Fabric
from ..design import Branch, Control, Pipeline, Repeat, Series
from .arrays import Memories
from .channels import Wiring
from .dataflow import Dataflow, label
from .guards import Guard
from .hazards import Overlap, Remedy
from .intervals import ASKED, IntervalError, asked_of, at_asked_interval
from .pipelining import Candidate, Pipelining

# Adds register writes to the straight-line code that runs just before a piece of control.
Writeback = Callable[[Dataflow], None]


def copying(registers: Sequence[Register | None], values: Sequence[SSAValue]) -> Writeback:
    def writeback(flow: Dataflow) -> None:
        for register, value in zip(registers, values, strict=True):
            if register is not None:
                flow.write(register, flow.value(value))

    return writeback


class Sequencing:
    def __init__(self, memories: Memories, fabric: Fabric, names: Names, wiring: Wiring) -> None:
        self.memories = memories
        self.wiring = wiring
        self.fabric = fabric
        self.access_of: Callable[[Operation], Access | None] = cache(access_of)
        self.span = spans()
        self._names = names
        self.registers: dict[SSAValue, Register] = {}
        self._searches: dict[Pipeline, Callable[[], float]] = {}
        self._alone: dict[Operation, Candidate] = {}  # of each innermost loop that was tried by itself

    def register(self, value: SSAValue) -> Register:
        if value not in self.registers:
            self.registers[value] = self.new_register(f"{value.name_hint or 'value'}_held", self.span(value))
        return self.registers[value]

    def wanted(self, value: SSAValue) -> Register | None:
        return self.registers.get(value)

    def new_register(self, name: str, span: Span = BIT) -> Register:
        return Register(self._names.take(name), span)

    def block(self, block: Block, *writebacks: Writeback) -> Control:
        """The ops of `block`, and then `writebacks`."""
        steps: list[Control] = []
        pending: list[Operation] = []
        origin = terminator(block)
        for op in reversed(body_of(block)):
            if not holds_loop(op):
                pending.append(op)
                continue
            steps += self._straight(pending[::-1], writebacks, origin)
            control, writebacks = self._structure(op)
            steps.append(control)
            pending, origin = [], op
        steps += self._straight(pending[::-1], writebacks, origin)
        return steps[0] if len(steps) == 1 else Series(tuple(reversed(steps)))

    def _straight(
        self, ops: Sequence[Operation], writebacks: Sequence[Writeback], origin: Operation
    ) -> list[Control]:
        flow = Dataflow(self)
        flow.run(ops, Guard())
        for writeback in writebacks:
            writeback(flow)
        kept = [result for op in ops for result in op.results]
        copying([self.wanted(result) for result in kept], kept)(flow)
        start = flow.graph.input("start", BIT)
        ports = Overlap(flow.graph, Remedy(), None).connect(flow.traffic.port_uses(), flow.graph.node(1))
        ports = ports.also(flow.transfers.connect(ports.commit))
        if not flow.graph.effects:
            return []
        flow.graph.effect(Kind.OUTPUT, (start,), "done")
        first = next((op for op in ops if op.operands), origin)
        schedule = straight(pose(flow.graph, ports.orders, self.fabric))
        return [Pipeline(self._names.take(label("code", first)), schedule, place_of(first))]

    def _structure(self, op: Operation) -> tuple[Control, tuple[Writeback, ...]]:
        """The control for an op that holds a loop, and what must be set up before it."""
        if isinstance(op, bundles.Branch):
            return self._branch(op)
        loops = chain(op)
        asked = [asked_of(loop) for loop in loops or [op]][-1]
        if loops is None:
            return self._repeat(op)
        search, name, apart = Pipelining(loops, self), self._names.take(label("loop", op)), None
        if asked:
            try:
                best = at_asked_interval(search, loops, self)
            except IntervalError as error:
                return self._inner_loops_apart(loops, error)
        else:
            best = search.unpeeled()
            if len(loops) == 1:
                self._alone[op] = best
            elif best.mean_interval > 1:
                apart = self._repeat(op)
                best = search.peeled(best, self._alone.get(loops[-1]))
        whole = Pipeline(
            name,
            best.schedule,
            place_of(op),
            tuple(loops),
            best.limit or (ASKED if best.schedule.interval > 1 and asked else ""),
            best.remarks,
            prologue=best.peeling.prologue,
            epilogue=best.peeling.epilogue,
            replays=bool(best.ports.replayed),
            cslow=best.remedy.cslow,
            pace=best.remedy.padding.pace,
            gap=best.remedy.padding.gap,
        )
        self._searches[whole] = lambda: search.cycles(best)
        return apart if apart and self._cycles(apart[0]) < self._cycles(whole) else (whole, ())

    def _inner_loops_apart(
        self, loops: Sequence[Operation], whole: IntervalError
    ) -> tuple[Control, tuple[Writeback, ...]]:
        """A nest that misses its interval may meet it without its outermost loop."""
        if len(loops) == 1:
            raise whole
        try:
            return self._repeat(loops[0])
        except IntervalError as inner:
            raise min(inner, whole, key=lambda error: error.least) from None

    def _cycles(self, control: Control) -> float:
        """An estimate, to choose how to run a nest."""
        match control:
            case Pipeline():
                return self._searches[control]() if control.loops else control.schedule.interval
            case Series(steps):
                return sum(map(self._cycles, steps))
            case Branch(_, then, otherwise):
                return 1 + max(self._cycles(then), self._cycles(otherwise))
            case Repeat(head, _, body, loop):
                return typical_trips([loop])[0] * (1 + self._cycles(head) + self._cycles(body))

    def _branch(self, op: bundles.Branch) -> tuple[Control, tuple[Writeback, ...]]:
        results = [self.wanted(result) for result in op.results]
        blocks = [block for _, block in Dataflow(self).arms(op)]
        conditions = [self.new_register(label("taken", op)) for _ in blocks[:-1]]
        *arms, last = (self.block(b, copying(results, yielded(b))) if b else Series() for b in blocks)

        def decide(flow: Dataflow) -> None:
            for condition, (fact, _) in zip(conditions, flow.arms(op), strict=False):
                flow.write(condition, fact.bit)

        cases = reversed(list(zip(conditions, arms, strict=True)))
        return reduce(lambda otherwise, case: Branch(*case, otherwise, op), cases, last), (decide,)

    def _repeat(self, loop: Operation) -> tuple[Control, tuple[Writeback, ...]]:
        assert isinstance(loop, Loop)
        again = self.new_register(label("again", loop))
        results = [self.register(result) for result in loop.results]
        if isinstance(loop, scf.WhileOp):
            before, after = loop.before_region.block, loop.after_region.block
            arguments = [self.register(argument) for argument in before.args]
            self.registers |= zip(after.args, results, strict=True)
            body = self.block(after, copying(arguments, yielded(after)))
            head = self.block(before, copying([again, *results], yielded(before)))
            return Repeat(head, again, body, loop), (copying(arguments, loop.operands),)

        assert isinstance(loop, Counted)
        block = loop.body.block
        counter, bounds = block.args[0], bounds_of(block.args[0])
        self.registers |= zip(block.args[1:], results, strict=True)

        def go_to(position: Callable[[Dataflow], Node]) -> Writeback:
            def writeback(flow: Dataflow) -> None:
                flow.write(self.register(counter), at := position(flow))
                flow.write(again, flow.graph.all(at < flow.form(upper) for upper in bounds.uppers))

            return writeback

        advance = go_to(lambda flow: flow.value(counter) + flow.form(bounds.step))
        body = self.block(block, advance, copying(results, yielded(block)))
        enter = go_to(lambda flow: flow.extreme(bounds.lowers, greatest=True))
        return Repeat(Series(), again, body, loop), (enter, copying(results, inits_of(loop)))
