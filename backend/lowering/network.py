"""A function of tasks as a design, with channels as deep as its schedules need."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod

from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...hardware.channels import LEAST_RING, SKID, Channel, Ring, fifo_pieces, power_of_two
from ...hardware.storage import Bank
from ...ir import marks
from ...ir.dialects import arith, channel, memref
from ...ir.errors import TepalError, place_of
from ...ir.types import bit_width
from ...passes.analysis.queries import access_of, ancestors, body_of, dimensions_of
from ...targets.family import Fabric
from ..design import Link, ScheduledDesign, Series, Stream
from ..estimate.timeline import Timeline
from ..estimate.timing import Flow, Rates
from .channels import SharedBank, Wiring
from .tasks import Signature, lower_task

_WORTH_SAVING = 256  # words of a ping-pong buffer, from which it has only the copies that a budget needs
_UNSIZED = 15  # items in a FIFO of the author's with no depth, if the data decides how many pass
_PINS = ("_payload", "_valid", "_ready", "_item", "_pop", "_push", "_starved", "_blocked")
_Declaration = (
    channel.CreateOp
    | channel.SourceOp
    | channel.SinkOp
    | channel.PortOp
    | channel.ShareOp
    | memref.Allocation
    | memref.SubviewOp
    | memref.GetGlobalOp
    | arith.ConstantOp
)


def item_width(value: SSAValue) -> int:
    return bit_width(value.type.element_type) if isinstance(value.type, channel.FifoType) else 0


def lower_network(function: FuncOp, fabric: Fabric, spare: int | None) -> ScheduledDesign:
    """A ring's size is in its tasks' addresses, and follows from their schedules: so it is guessed first."""
    for op in body_of(function.body.block):
        if not isinstance(op, channel.TaskOp | _Declaration):
            raise TepalError("in a function that has tasks, this must be in one of them", op)
    slabs: dict[channel.ShareOp, int] = {}
    while True:
        network = _Network(function, fabric, slabs, spare)
        needs = {op: network.needed(op) for op in network.rooms}
        sizes = [
            (network.rooms[op], room.fitting(room.words(needs[op]))) for op, room in network.rooms.items()
        ]
        if all(room.slabs == wanted or (slabs and room.slabs > wanted) for room, wanted in sizes):
            return network.design()
        slabs = {op: max(need, slabs.get(op, 0)) for op, need in needs.items()}


@dataclass(frozen=True)
class _Room:
    """The ring of a shared array whose banks have `frame` words, with room for at least `least` slabs."""

    op: channel.ShareOp
    frame: int
    least: int

    def words(self, slabs: int) -> int:
        """In a ring for so many."""
        reach = self._reach(slabs)
        return min(power_of_two(max(reach, LEAST_RING)), -(-reach // self.frame) * self.frame)

    def fitting(self, words: int) -> int:
        return bisect_right(range(1, words + 1), words, key=self._reach)

    @property
    def slabs(self) -> int:
        return self.fitting(self.words(self.least))

    def _reach(self, slabs: int) -> int:
        count, window, stride, jump = map(self.op.number, ("slabs", "window", "stride", "jump"))
        return window + (slabs - 1) * stride + -(-(slabs - 1) // count) * max(jump - stride, 0)


class _Network:
    def __init__(
        self, function: FuncOp, fabric: Fabric, slabs: Mapping[channel.ShareOp, int], spare: int | None
    ) -> None:
        self._function, self._signature = function, Signature(function, fabric)
        signature, ops, tasks = self._signature, [*function.body.ops], channel.tasks_of(function)
        self._channels: dict[SSAValue, Channel] = {}
        self._streams = [stream for value in signature.keys for stream in self._streams_of(value)]
        streamed = {stream.keys for stream in self._streams}
        hosted = [
            x for x, keys in signature.keys.items() if isinstance(x.type, MemRefType) and keys not in streamed
        ]
        hosts = {memory: signature.host(memory) for memory in hosted}
        signature.add_locals(ops)
        self.rooms: dict[channel.ShareOp, _Room] = {}
        self._banks: dict[Bank, SharedBank] = {}
        self._links = [op for op in ops if isinstance(op, channel.CreateOp | channel.ShareOp)]
        for op in self._links:
            for value in op.results:
                self._add(value, value.name_hint or "channel")
            if isinstance(op, channel.ShareOp):
                self._share(op, slabs.get(op, 2))
        self._check_sharing()
        given = (op for op in self._links if isinstance(op, channel.ShareOp) and op.depth)
        scarce = frozenset(self._channels[semaphore] for op in given for semaphore in op.results)
        wiring, owners = (
            Wiring(self._channels, self._banks, scarce),
            {x: [*_users(x), tasks[0]][0] for x in hosts},
        )
        self._tasks = {
            task: lower_task(task, signature, [hosts[x] for x in hosts if owners[x] is task], wiring, spare)
            for task in tasks
        }
        self._hosts = tuple(hosts.values())
        self._flows = {op: self._flow(op) for op in self._links}
        timelines = {design.name: Timeline(design, task) for task, design in self._tasks.items()}
        self._rates = Rates(timelines, [*self._flows.values()], self._streams, overlap=bool(self._streams))
        frames = {op: prod(dimensions_of(op.memref)) for op in self.rooms if op.number("slabs") == 1}
        large = sorted((op for op in frames if frames[op] >= _WORTH_SAVING), key=lambda op: -frames[op])
        self._rates.economise(
            map(self._flows.__getitem__, large), marks.number(function, channel.PERIOD) or 0
        )

    def _add(self, value: SSAValue, name: str) -> Channel:
        self._channels[value] = Channel(self._signature.names.take(name, _PINS), item_width(value))
        return self._channels[value]

    def _streams_of(self, value: SSAValue) -> list[Stream]:
        name, keys = self._signature.port_names[value], self._signature.keys[value]
        if isinstance(value.type, channel.FifoType):
            ends = [(value, any(isinstance(use.operation, channel.PushOp) for use in value.uses))]
        else:
            users = (use.operation for use in value.uses)
            streams = (op for op in users if isinstance(op, channel.SourceOp | channel.SinkOp))
            ends = sorted(((op.result, isinstance(op, channel.SinkOp)) for op in streams), key=lambda x: x[1])
        found = []
        for end, output in ends:
            own, counted = self._add(end, f"{name}_{'out' if output else 'in'}"), end is not value
            shape = dimensions_of(value) if counted else ()
            found.append(Stream(name, keys, shape, own.width, output, own, counted))
        for op in (
            op for op in self._function.body.ops if isinstance(op, channel.PortOp) and op.memref is value
        ):
            places, words = self._add(op.places, f"{name}_places"), self._add(op.words, f"{name}_words")
            array = name, keys, dimensions_of(value)
            found.append(Stream(*array, places.width, True, places, asks=True, partner=words))
            found.append(
                Stream(*array, words.width, isinstance(op, channel.DepositOp), words, partner=places)
            )
        return found

    def _share(self, op: channel.ShareOp, slabs: int) -> None:
        array, ring = self._signature.memories.arrays[op.memref], None
        if not op.depth:
            room = self.rooms[op] = _Room(op, array.banks[0].depth, slabs)
            ring = Ring(array.name, room.frame, room.words(slabs))
        for bank in array.banks:
            memory = replace(bank, depth=ring.words) if ring else bank
            self._banks[bank] = SharedBank(memory, ring, tuple(self._channels[x] for x in op.results))

    def _check_sharing(self) -> None:
        """What the passes make always holds; tasks that were written by hand may not."""
        shared = {op.memref for op in self._links if isinstance(op, channel.ShareOp)}
        for value in (*self._channels, *self._signature.memories.arrays):
            sides = [_users(value, writes) for writes in (True, False)]
            is_link = value in shared or value in self._channels
            if max(map(len, sides)) > 1 if is_link else len(_users(value)) > 1:
                what = f"%{value.name_hint}" if value.name_hint else "this"
                message = f"tasks may have {what} in common only as a channel, from one of them to one other"
                raise TepalError(
                    message, value.owner if isinstance(value.owner, Operation) else self._function
                )
            if is_link and sides[0] and sides[0] == sides[1]:
                raise TepalError("a task cannot be both ends of a channel; use an array", sides[0][0])

    def _flow(self, op: channel.CreateOp | channel.ShareOp) -> Flow:
        ends = (_users(op.results[-1], writes) for writes in (True, False))
        writer, reader = (self._tasks[tasks[0]].name if tasks else None for tasks in ends)
        channels = [self._channels[value] for value in op.results]
        count = op.number("slabs" if isinstance(op, channel.ShareOp) else "items")
        return Flow(writer, reader, channels[0], channels[-1], count)

    def needed(self, op: channel.CreateOp | channel.ShareOp) -> int:
        return self._rates.depths.get(self._flows[op]) or _UNSIZED

    def _link(self, op: channel.CreateOp | channel.ShareOp) -> Link:
        flow, depth = self._flows[op], op.number("depth")
        ends, rams = (flow.writer, flow.reader), self._signature.fabric.family.rams
        if isinstance(op, channel.CreateOp):
            pieces = fifo_pieces(depth or self.needed(op), rams)
            room = sum(piece - SKID for piece in pieces)
            return Link(flow.full.name, "fifo", room, flow.full.width, *ends, (flow.full,), pieces=pieces)
        array = self._signature.memories.arrays[op.memref]
        banks = [self._banks[bank] for bank in array.banks]
        kind, depth = "buffer" if op.number("slabs") > 1 else "ping-pong", depth or self.rooms[op].slabs
        memories = tuple(bank.memory for bank in banks)
        return Link(
            array.name, kind, depth, array.width, *ends, (flow.free, flow.full), memories, banks[0].ring
        )

    def design(self) -> ScheduledDesign:
        tasks, links = tuple(self._tasks.values()), tuple(map(self._link, self._links))
        rooms = {self._flows[op]: link.depth for op, link in zip(self._links, links, strict=True)}
        return ScheduledDesign(
            self._signature.interface(self._hosts),
            self._signature.fabric,
            Series(tuple(task.control for task in tasks)),
            tuple(array for task in tasks for array in task.arrays),
            self._hosts,
            {},
            {},
            place_of(self._function),
            tasks,
            links,
            tuple(self._streams),
            self._rates.timing(rooms),
        )


def _users(value: SSAValue, writes: bool | None = None) -> list[channel.TaskOp]:
    """The tasks that use an array or a channel: in any way, or only to write it or to read it."""
    tasks: list[channel.TaskOp] = []
    for op in (use.operation for use in value.uses):
        if isinstance(op, memref.SubviewOp):
            tasks += _users(op.result, writes)
        elif (access_of(op) or isinstance(op, channel.Transfer)) and writes in (None, _writes(op)):
            tasks += (each for each in ancestors(op) if isinstance(each, channel.TaskOp))
    return list(dict.fromkeys(tasks))


def _writes(op: Operation) -> bool:
    return not (op.results or isinstance(op, channel.WaitOp))
