"""Which of a function's ops share a task: those that must, and those that are smaller for it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from math import prod

from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from ...hardware.components import components
from ...hardware.cost import Cost, CostModel
from ...ir.dialects import channel, memref, ub
from ...ir.types import bit_width, element_type, is_array
from ..analysis.effects import is_speculatable
from ..analysis.polyhedra import typical_trips
from ..analysis.queries import Loop, accesses_in, ancestors, body_of, holds_loop, is_innermost, walk, yielded
from ..loops.trials import Trial
from ..parallelise.lane_costs import is_foreseeable
from .arrays import is_mover, stream_length, words_in

Group = tuple[Operation, ...]  # in program order

_TASK = 100  # the area of a task's control and of a FIFO, in LUTs
_SPARE = 0.8  # of the period, which nests that share a task may fill by their forecasts
_LONG = 4096  # steps of a kernel with no streams, below which tasks are not tried
_SLIGHT = 0.1  # of those steps, below which a nest gets no task of its own
_Declaration = (
    memref.Allocation
    | memref.GetGlobalOp
    | channel.CreateOp
    | channel.SourceOp
    | channel.SinkOp
    | channel.PortOp
)


def free_ops(function: FuncOp) -> set[Operation]:
    """Those that belong to no task: declarations, and arithmetic that any task can do for itself."""
    free: set[Operation] = set()
    for op in body_of(function.body.block):
        is_known = all(isinstance(x, BlockArgument) or x.owner in free for x in op.operands)
        if isinstance(op, _Declaration | ub.PoisonOp) or (
            is_known and not op.regions and is_speculatable(op)
        ):
            free.add(op)
    return free


def bound_groups(function: FuncOp) -> list[Group]:
    """The smallest that channels allow, each after those that feed it."""
    free = free_ops(function)
    ops = [op for op in body_of(function.body.block) if op not in free]
    needs = _needs(ops, function)
    homes = _homes(components(needs), needs)
    for home in dict.fromkeys(homes.values()):
        _tie([op for op in ops if homes[op] == home], needs)
    place = {op: at for at, op in enumerate(ops)}
    return [tuple(sorted(group, key=place.__getitem__)) for group in components(needs)]


def _tie(ops: Sequence[Operation], needs: Mapping[Operation, list[Operation]]) -> None:
    for first, second in pairwise(ops):
        needs[first].append(second)
        needs[second].append(first)


def _needs(ops: Sequence[Operation], function: FuncOp) -> dict[Operation, list[Operation]]:
    """What each op needs to be in an earlier task, or in its own."""
    needs: dict[Operation, list[Operation]] = {op: [] for op in ops}
    users: dict[SSAValue, dict[Operation, bool]] = {}  # of each array and channel, with whether they write it
    for op in ops:
        needs[op] += (
            x.op for each in op.walk() for x in each.operands if isinstance(x, OpResult) and x.op in needs
        )
        uses = [(access.memory, access.writes) for access in accesses_in(op)]
        uses += [(each.channel, isinstance(each, channel.Giving)) for each in channel.transfers_in(op)]
        for value, writes in uses:
            users.setdefault(value, {})[op] = writes or users.get(value, {}).get(op, False)
    returned = yielded(function.body.block)
    for value, own in users.items():
        order, writers = list(own), [op for op, writes in own.items() if writes]
        later = order[order.index(writers[-1]) + 1 :] if writers else order
        # A host port reaches one task's banks, and a global that changes is the state of one task.
        is_hosted = is_array(value.type) and (isinstance(value, BlockArgument) or value in returned)
        if is_hosted or (writers and isinstance(value.owner, memref.GetGlobalOp)):
            later = []
        _tie(order[: len(order) - len(later)], needs)
        if not is_array(value.type):
            _tie(later, needs)
        for op in later:
            needs[op] += writers[-1:]
    return needs


def _homes(
    groups: Sequence[list[Operation]], needs: Mapping[Operation, list[Operation]]
) -> dict[Operation, int]:
    """For each op, the number of the group that it goes with.

    Straight code joins the first loop that needs it, or else the last that it needs; but never a mover.
    """
    number = {op: at for at, group in enumerate(groups) for op in group}
    sources = [{number[other] for op in group for other in needs[op]} for group in groups]
    movers = {at for at, group in enumerate(groups) if all(map(is_mover, group))}
    homes = {at: at for at, group in enumerate(groups) if at not in movers and any(map(holds_loop, group))}
    straight = [at for at in range(len(groups)) if at not in homes and at not in movers]
    for at in reversed(straight):
        if users := [home for user, home in homes.items() if at in sources[user]]:
            homes[at] = min(users)
    for at in (at for at in straight if at not in homes):
        homes[at] = max((homes[source] for source in sources[at] if source in homes), default=-1)
    return {op: homes.get(at, at) for op, at in number.items()}


def could_overlap(function: FuncOp, model: CostModel) -> bool:
    """Whether long nests with no unit in common could be tasks of their own, in a kernel with no streams."""
    if sum(map(holds_loop, function.body.ops)) < 2 or not is_foreseeable(function):
        return False
    return steps_of([function]) >= _LONG and len(Grouping(function, 1, 0, model).groups) > 1


class Grouping:
    """The tasks of a function. With no `cycles` to keep to, the period is that of its slowest group."""

    def __init__(self, function: FuncOp, factor: int, cycles: int, model: CostModel) -> None:
        self._model, self._cost = model, cache(self._cost)
        groups, ends = bound_groups(function), (op.channel.owner for op in channel.transfers_in(function))
        self._overlaps = any(not isinstance(end, channel.CreateOp) for end in ends)  # its runs, for streams
        self._steps = steps_of([function])
        self.period = cycles or max(
            [stream_length(function.body.ops), *(steps_of(x) / factor for x in groups)]
        )
        self._place = {op: at for at, op in enumerate(function.body.ops)}
        self.groups: list[Group] = []
        for group in groups:
            if self.groups and self._are_better_together(self.groups[-1], group):
                group = self._joined(self.groups.pop(), group)
            self.groups.append(group)

    def has_time(self, group: Group) -> bool:
        """Whether it keeps to the period with no lanes."""
        return (
            self._overlaps
            and steps_of(group) <= self.period
            and self._cost(group).cycles * _SPARE <= self.period
        )

    def _joined(self, first: Group, second: Group) -> Group:
        return tuple(sorted((*first, *second), key=self._place.__getitem__))

    def _cost(self, group: Group) -> Cost:
        return Trial(group).cost(1, self._model)

    def _are_better_together(self, first: Group, second: Group) -> bool:
        """Together they share units, but their arrays must wait in memory while the other one runs."""
        both = self._joined(first, second)
        if any(map(is_mover, both)) or _is_piped(first, second):
            return False
        if not self._overlaps:
            units = (
                {unit for op in walk(x) for unit in self._model.logic(op) if unit} for x in (first, second)
            )
            return (
                bool(next(units) & next(units)) or min(map(steps_of, (first, second))) < self._steps * _SLIGHT
            )
        if steps_of(both) > self.period * _SPARE:
            return False
        inside = set(walk(both))
        apart = self._cost(first).area + self._cost(second).area + _TASK
        for memory in dict.fromkeys(access.memory for access in accesses_in(*both)):
            sides = sum(any(a.memory is memory for a in accesses_in(*side)) for side in (first, second))
            is_passed = sides > 1 or any(use.operation not in inside for use in memory.uses)
            if is_passed and isinstance(memory.owner, memref.Allocation):
                apart -= sides * self._model.memory(words_in(memory), bit_width(element_type(memory.type)))
        return self._cost(both).area < apart and self._cost(both).cycles <= self.period * _SPARE


def _is_piped(first: Group, second: Group) -> bool:
    """Whether a channel of the author's joins them: it has no room for all that the first pushes."""
    channels = ({each.channel for each in channel.transfers_in(*side)} for side in (first, second))
    return bool(set[SSAValue].intersection(*channels))


def steps_of(group: Sequence[Operation]) -> float:
    """About how often its innermost loops' bodies run."""
    innermost = (op for op in walk(group) if isinstance(op, Loop) and is_innermost(op))
    nests = ([op for op in (loop, *ancestors(loop)) if isinstance(op, Loop)][::-1] for loop in innermost)
    return sum(prod(typical_trips(loops)) for loops in nests)
