"""A scheduled design: the one description that every emitter and every estimate starts from."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from xdsl.ir import Operation, SSAValue

from ..hardware.channels import Channel, Ring
from ..hardware.graph import Kind, Node, Unit
from ..hardware.scheduling.problem import TRANSFERS, Schedule
from ..hardware.storage import Array, Bank, Register
from ..ir.errors import Place
from ..passes.loops.cslow import CSlow
from ..targets.family import Fabric
from .interface import ArrayPort, Elements, Interface


def line_of(name: str) -> int:
    """The source line in the name of a node, or 0."""
    return int(lines[-1]) if (lines := re.findall(r"_l(\d+)(?=_|$)", name)) else 0


@dataclass(frozen=True, eq=False)
class Pipeline:
    """A loop nest, or straight-line code, as one dataflow graph.

    Its input `start` is 1 for the first iteration, and its output `done` for the last. Between runs its
    one-bit delay lines are cleared. Its loads and calls run in every iteration, needed or not.
    """

    name: str
    schedule: Schedule
    place: Place | None
    loops: tuple[Operation, ...] = ()  # outermost first
    limit: str = ""  # what keeps the initiation interval above 1
    remarks: tuple[str, ...] = ()
    prologue: bool = False  # whether each run of the innermost loop has an extra iteration before it
    epilogue: bool = False  # and after it
    replays: bool = False  # whether iterations are run again after a conflict in memory
    cslow: CSlow | None = None  # the loop whose iterations are interleaved
    pace: int = 1  # idle iterations make each run of the innermost loop at least this long
    gap: int = 0  # or so many of them follow each run

    @cached_property
    def transfers(self) -> list[Node]:
        """Its pops and pushes."""
        return [node for node in self.schedule.nodes if node.kind in TRANSFERS]

    def cycles(self, iterations: int) -> int:
        """The length of a run."""
        return (iterations - 1) * self.schedule.interval + self.schedule.latency + 1


@dataclass(frozen=True)
class Series:
    steps: tuple[Control, ...] = ()


@dataclass(frozen=True)
class Branch:
    condition: Register
    then: Control
    otherwise: Control
    origin: Operation


@dataclass(frozen=True)
class Repeat:
    """Run `head`; then, while `condition` is set, `body` and `head` again."""

    head: Control
    condition: Register
    body: Control
    loop: Operation


Control = Pipeline | Series | Branch | Repeat


def walk(control: Control) -> Iterator[Control]:
    yield control
    match control:
        case Series(parts):
            pass
        case Branch(_, first, second) | Repeat(first, _, second):
            parts = (first, second)
        case Pipeline():
            parts = ()
    for part in parts:
        yield from walk(part)


@dataclass(frozen=True)
class HostLogic:
    """The logic between an array's host port and its banks. It runs all the time, at interval 1.

    Its inputs are `en`, `we`, `addr` and `wdata`; its outputs `rdata` and `rvalid`.
    """

    port: ArrayPort
    array: Array
    schedule: Schedule


@dataclass(frozen=True)
class Stream(Elements):
    """An array that comes in or goes out in row-major order; or, if it is not `counted`, a FIFO argument."""

    output: bool
    channel: Channel
    counted: bool = True
    # Where an array moves as the tasks ask: one stream `asks`, and it and that of the words are `partner`s.
    asks: bool = False
    partner: Channel | None = None

    @property
    def port(self) -> str:
        return self.channel.name


@dataclass(frozen=True)
class Link:
    """What one task hands another: a "fifo" of `depth` items, or an array in `banks`.

    Of a "ping-pong" array there are `depth` copies, and of a "buffer" so many slabs. Their `channels` are
    the semaphores `free` and `full`.
    """

    name: str
    kind: str
    depth: int
    width: int
    writer: str | None
    reader: str | None
    channels: tuple[Channel, ...]
    banks: tuple[Bank, ...] = ()
    ring: Ring | None = None
    pieces: tuple[int, ...] = ()  # the depths of a FIFO's memories

    @property
    def words(self) -> int:
        """That it stores."""
        return sum(self.pieces) + sum(bank.depth for bank in self.banks)


@dataclass(frozen=True)
class Timing:
    """Of a design with tasks, if no stream ever stalls. It is not `exact` if the data has a say."""

    period: int
    cycles: int  # of the first run: from the first item in to the last one out, or else from start to done
    periods: Mapping[str, int]  # the cycles that each task needs for a run, by its name
    runs: int  # that may be inside at once
    exact: bool

    @property
    def bottleneck(self) -> str:
        return max(self.periods, key=self.periods.__getitem__)


@dataclass(frozen=True, eq=False)
class ScheduledDesign:
    """A task: one pipeline runs at a time, so all of them share the banks' ports and the units.

    Or else several `tasks`, each a design of its own, which run at once. `control` then only lists theirs.
    """

    interface: Interface
    fabric: Fabric
    control: Control
    arrays: tuple[Array, ...]
    hosts: tuple[HostLogic, ...]
    scalars: Mapping[str, Register]  # by the name of the argument's or result's port
    registers: Mapping[SSAValue, Register]  # the values that are held between pipelines
    place: Place | None  # of the function, or of the task
    tasks: tuple[ScheduledDesign, ...] = ()
    channels: tuple[Link, ...] = ()
    streams: tuple[Stream, ...] = ()
    timing: Timing | None = None

    @property
    def name(self) -> str:
        return self.interface.name

    @cached_property
    def pipelines(self) -> tuple[Pipeline, ...]:
        return tuple(control for control in walk(self.control) if isinstance(control, Pipeline))

    @cached_property
    def first_users(self) -> dict[Unit, Pipeline]:
        uses = ((node, each) for each in reversed(self.pipelines) for node in each.schedule.slots)
        return {node.parameter: pipeline for node, pipeline in uses if node.kind is Kind.CALL}

    @cached_property
    def units(self) -> dict[Unit, int]:
        """How many instances there are of each unit."""
        if self.tasks:
            return dict(sum((Counter(task.units) for task in self.tasks), Counter[Unit]()))
        counts: dict[Unit, int] = {}
        for pipeline in self.pipelines:
            for node, slot in pipeline.schedule.slots.items():
                if node.kind is Kind.CALL:
                    counts[node.parameter] = max(counts.get(node.parameter, 0), slot + 1)
        return counts
