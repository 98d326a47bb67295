"""A whole loop nest as one dataflow graph, whose iterations are those of the innermost loop.

Each loop has a bit, `continuing`, that is clear in its first flat iteration, and a bit, `more`, that is
clear in its last. What stands before an inner loop runs in that loop's first iteration, and what stands
after it in its last. A loop with no iterations takes one, with its body switched off.
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue

from ...hardware.graph import ALWAYS, BIT, Kind, Need, Node, Span
from ...ir import marks
from ...ir.dialects import scf, ub
from ...passes.analysis.dependence import NestDependences
from ...passes.analysis.queries import Counted, body_of, holds_loop, inits_of, yielded
from ...passes.analysis.tracing import bounds_of
from ...passes.rewriting.bundles import Branch
from .counters import Counter, Peeling, is_hurried
from .dataflow import Dataflow, Scope, fitted, label
from .guards import Fact, Guard
from .hazards import Connections, Overlap, Remedy


class Nest(Dataflow):
    def __init__(
        self,
        loops: Sequence[Operation],
        scope: Scope,
        dependences: NestDependences,
        peeling: Peeling,
        remedy: Remedy,
    ) -> None:
        super().__init__(scope, dependences)
        self.graph.least_interval = max(marks.number(loop, marks.FOLD) or 1 for loop in loops)
        self._loops, self._peeling = list(loops), peeling
        peeled = peeling.prologue + peeling.epilogue
        self._overlap = Overlap(self.graph, remedy, dependences, peeled, prologue=peeling.prologue)
        self._continuing = {loop: self._overlap.state(BIT) for loop in loops}
        self._more: dict[Operation, Node] = {}
        self._ends: dict[Operation, list[Fact]] = {}  # if padded: what holds in the last real iteration
        self._holding: Node | None = None
        self._cslow, threads = remedy.cslow, remedy.threads
        self._is_in_order = threads == 1 and not remedy.replay
        self._is_padded = remedy.spacing is not None
        self._thread, opening = _threads_of(self.graph.input("start", BIT), threads)
        self._opening, self._live = opening, (opening | self._continuing[loops[0]][0]).named("valid")
        self._is_hurried = threads == 1 and not self._is_padded and is_hurried(loops, scope.fabric)
        # In a hurry, the inner loops run on after the last iteration, so that they wait for no outer one.
        self._counts = _ever(opening).named("started") if self._is_hurried else self._live
        self._loop(loops[0], Guard())
        self.ports: Connections = self._overlap.connect(self.traffic.port_uses(), self._live)
        unfinished = self.graph.any(self._more[loops[0]].earlier(back) for back in range(threads))
        done = (self.ports.commit & ~(unfinished | (opening & self._thread.ne(threads - 1)))).named("last")
        self.graph.effect(Kind.OUTPUT, (done,), "done")
        for result in loops[0].results:
            if register := scope.wanted(result):
                self.write(register, self.value(result), done)
        self.ports = self.ports.also(self.transfers.connect(self.ports.commit))

    def loaded(self, value: Node, op: Operation) -> Node:
        """A word read before an inner loop is kept for as long as that loop runs."""
        if self._holding is None:
            return value
        held, following = self._overlap.state(value.span)
        following.connect(self._holding.mux(held, value.named(label(None, op))))
        return following.operands[0]

    def _block(self, block: Block, guard: Guard, depth: int) -> None:
        ops = body_of(block)
        at = next((at for at, op in enumerate(ops) if holds_loop(op)), None)
        if at is None:
            self.run(ops, guard)
            return
        inner, holder = self._loops[depth:], ops[at]
        # A loop starts, and ends, together with all those inside it.
        self._holding = self._continuing[inner[0]][0]
        self._beside(holder, ops[:at], guard.also(*(Fact.that(~self._continuing[x][0]) for x in inner)))
        self._holding = None
        if isinstance(holder, Branch):
            results = self.branch(holder, guard, lambda arm, under: self._block(arm, under, depth))
            self._bind(holder.results, results, holder)
        else:
            self._loop(holder, guard)
        ends = (self._ends.get(loop) or [Fact.that(~self._more[loop])] for loop in inner)
        self._beside(holder, ops[at + 1 :], guard.also(*(fact for facts in ends for fact in facts)))

    def _beside(self, holder: Operation, ops: Sequence[Operation], guard: Guard) -> None:
        """Ops before or after an inner loop need their units only once for each run of it."""
        if self._is_in_order and ops:
            self.graph.need = Need(self._live & guard.bit(self.graph), _least_iterations(holder))
        self.run(ops, guard)
        self.graph.need = ALWAYS

    def _bind(self, values: Sequence[SSAValue], nodes: Sequence[Node], op: Operation) -> None:
        for value, node in zip(values, nodes, strict=True):
            self.define(value, node, op)

    def _loop(self, loop: Operation, guard: Guard) -> None:
        continuing, following = self._continuing[loop]
        active = (self._live if loop is self._loops[0] else self._counts) & guard.bit(self.graph)
        if isinstance(loop, scf.WhileOp):
            more = self._while(loop, guard, continuing, active)
        else:
            assert isinstance(loop, Counted)
            more = self._counted(loop, guard, continuing, active)
        self._more[loop] = more.named(label("more", loop))
        following.connect(more)

    def _while(self, loop: scf.WhileOp, guard: Guard, continuing: Node, active: Node) -> Node:
        before, after = loop.before_region.block, loop.after_region.block
        states = [self._overlap.state(self.scope.span(argument)) for argument in before.args]
        inits = [fitted(self.value(init), s.span) for init, (s, _) in zip(loop.operands, states, strict=True)]
        self._bind(before.args, [continuing.mux(s, i) for (s, _), i in zip(states, inits, strict=True)], loop)
        self.run(body_of(before), guard)
        condition, *passed = map(self.value, yielded(before))
        self._bind([*after.args, *loop.results], [*map(self.narrowed, after.args, passed)] * 2, loop)
        self.run(body_of(after), guard.also(Fact.that(more := active & condition.wrap(1))))
        for (_, following), value in zip(states, yielded(after), strict=True):
            following.connect(fitted(self.value(value), following.span))
        return more

    def _counted(self, loop: Counted, guard: Guard, continuing: Node, active: Node) -> Node:
        block = loop.body.block
        counter, *arguments = block.args
        peeling = self._peeling if loop is self._loops[-1] else Peeling()
        counting = Counter(self, self._overlap, counter, peeling, continuing)
        if self._is_hurried and counting.can_look_ahead(self._loops[0]):
            count = counting.looking_ahead(self._opening if loop is self._loops[0] else active & ~continuing)
        else:
            threads = (
                self._cslow.threads if self._cslow and loop is self._loops[self._cslow.loop.level] else 1
            )
            count = counting.plain(active, self._thread, threads)
        spans = [self.scope.span(argument) for argument in arguments]
        states = [self._overlap.state(span) for span in spans]
        firsts = [*map(fitted, map(self.value, inits_of(loop)), spans)]
        currents = [
            s if peeling.prologue or isinstance(init.owner, ub.PoisonOp) else continuing.mux(s, first)
            for (s, _), first, init in zip(states, firsts, inits_of(loop), strict=True)
        ]
        if peeling == Peeling() and count.runs.constant and loop is not self._loops[0]:
            currents = [firsts[at] if self._passes_through(loop, at) else x for at, x in enumerate(currents)]
        self._bind(block.args, [count.value, *currents], loop)

        more, runs = count.more, count.runs
        facts = [Fact.that(more if peeling.epilogue else runs), *[Fact.that(continuing)] * peeling.prologue]
        if self._is_padded:
            self._ends[loop] = [Fact.that(~more)]
            if loop is self._loops[-1]:
                real, more = self._overlap.padding(more, continuing, active)
                facts.append(Fact.that(real))
                self._ends[loop].append(Fact.that(real))
        depth = self._loops.index(loop) + 1
        self._block(block, guard.also(*facts), depth)
        inside = self._more[self._loops[depth]] if depth < len(self._loops) else None

        count.close(inside)
        nexts = [*map(fitted, map(self.value, yielded(block)), spans)]
        for at, (_, following) in enumerate(states):
            value = nexts[at]
            if inside is not None and not _only_starts_loop(arguments[at], self._loops):
                value = inside.mux(currents[at], value)
            following.connect(continuing.mux(value, firsts[at]) if peeling.prologue else value)
        skipped = currents if peeling.prologue else firsts
        results = (
            currents if peeling.epilogue else [runs.mux(n, f) for n, f in zip(nexts, skipped, strict=True)]
        )
        self._bind(loop.results, results, loop)
        if inside is None:
            return more
        return (self._live & inside if self._is_hurried and loop is self._loops[0] else inside) | more

    def _passes_through(self, loop: Counted, at: int) -> bool:
        """Whether the loop around only hands a carried value from run to run. Its state then serves both."""
        init, outer, result = inits_of(loop)[at], loop.parent_op(), loop.results[at]
        if not (isinstance(outer, Counted) and init in outer.body.block.args[1:] and init.has_one_use()):
            return False
        argument = loop.body.block.args[at + 1]
        if loop is not self._loops[-1] and not _only_starts_loop(argument, self._loops):
            return False  # It must be held while an inner loop runs.
        is_alike = len({*map(self.scope.span, (init, argument, result))}) == 1
        return is_alike and yielded(outer.body.block)[outer.body.block.args.index(init) - 1] is result


def _threads_of(start: Node, threads: int) -> tuple[Node, Node]:
    """The thread that this iteration belongs to, and whether it is that thread's first."""
    graph = start.graph
    if threads == 1:
        return graph.node(0), start
    following, still_opening = graph.link(Span(0, threads - 1), 1), graph.link(BIT, 1)
    thread, opening = start.mux(0, following).named("thread"), (start | still_opening).named("opening")
    following.connect(thread.eq(threads - 1).mux(0, thread + 1).within(0, threads - 1))
    still_opening.connect(opening & thread.ne(threads - 1))
    return thread, opening


def _least_iterations(op: Operation) -> int:
    """The flat iterations that an op with loops in it is sure to take."""
    if not isinstance(op, Counted):
        return 1
    bounds = bounds_of(op.body.block.args[0])
    lengths = [(upper - lower).constant or 0 for lower in bounds.lowers for upper in bounds.uppers]
    if not (step := bounds.step.constant) or min(lengths) <= 0:
        return 1
    inner = (_least_iterations(each) for each in body_of(op.body.block) if holds_loop(each))
    return -(-min(lengths) // step) * next(inner, 1)


def _ever(bit: Node) -> Node:
    before = bit.graph.link(BIT, 1)
    before.connect(bit | before)
    return bit | before


def _only_starts_loop(argument: SSAValue, loops: Sequence[Operation]) -> bool:
    """Whether a carried value is only read as the inner loop starts, and so need not be kept."""
    use = argument.get_unique_use()
    if use is None or use.operation not in loops or use.operation.parent is not argument.owner:
        return False
    inner = use.operation
    return isinstance(inner, Counted) and use.index >= len(inner.operands) - len(inner.results)
