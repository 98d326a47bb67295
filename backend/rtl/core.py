"""A design with several tasks: those, the channels between them, and the runs that are inside."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from amaranth.hdl import Cat, Module, Signal, Value

from ...hardware.channels import OUTLET, Channel, power_of_two
from ...hardware.names import Names
from ..design import Link, ScheduledDesign, Stream
from ..interface import Interface, Ram, ScalarPort, Wire
from .channels import Fifo, Queue, Tokens
from .entity import Entity, Heading, source
from .logic import members_of, union, update
from .netlist import Filling
from .parts import RamModule, rams_of
from .task import Task


class _Running:
    """A task with its enable: one register, which is low in the cycle after any of its `waits` is high."""

    def __init__(self, design: ScheduledDesign, links: Sequence[Link]) -> None:
        self.design, self.entity = design, Task(design, stalls=True, links=links)
        self.pins, self.enable = self.entity.ports_, Signal(init=1, name=f"{design.name}_enable")
        self.rams, self.waits = rams_of(design.pipelines), list[Value]()


class Core(Entity):
    """A run is taken, with its scalars, at an edge at which `start` and `ready_` are high.

    `done` is high for one cycle for each run, in order, and the results are valid in that cycle. Each
    stream has `<port>_payload`, `<port>_valid` and `<port>_ready`. With `probes`, each link and stream
    has `<name>_starved`, high while its reader waits, and `<name>_blocked`, while its writer does.

    Unless it `overlaps` its runs, its ports are those of a `Task`.
    """

    start: Signal
    busy: Signal
    done: Signal

    def __init__(self, design: ScheduledDesign, *, overlaps: bool = True, probes: bool = False) -> None:
        self._overlaps = overlaps
        self._design, wires = design, [*design.interface.wires(), *_stream_wires(design.streams)]
        watched = [*(link.name for link in design.channels), *(stream.port for stream in design.streams)]
        wires += (
            Wire(f"{x}_{state}", 1, True) for x in watched if probes for state in ("starved", "blocked")
        )
        ready = Names(wire.name for wire in wires).take("ready")
        wires += [Wire(ready, 1, True)] * self._overlaps
        lines = [f"The tasks of {design.name}, from {source(design.place)}. They run at once."]
        lines += [f"  Task {task.name}, from {source(task.place)}." for task in design.tasks]
        lines += [
            f"  Channel {x.name}: {x.kind} of {x.depth}, {x.writer} to {x.reader}." for x in design.channels
        ]
        super().__init__(Heading("core", "\n".join(lines)), members_of(wires))
        self.ready_ = self.ports_[ready] if self._overlaps else Signal(name=ready)

    def _build(self, module: Module) -> None:
        design = self._design
        self._tasks = [_Running(task, design.channels) for task in design.tasks]
        for task in self._tasks:
            self._add(module, task.design.name, task.entity)
        self._runs(module)
        for link in design.channels:
            (self._fifo if link.kind == "fifo" else self._buffer)(module, link)
        for stream in design.streams:
            self._stream(module, stream)
        for task in self._tasks:
            assert task.entity.enable_ is not None
            module.d.sync += task.enable.eq(~union(task.waits))
            module.d.comb += task.entity.enable_.eq(task.enable)
            for wire in (wire for host in task.design.hosts for wire in host.port.wires()):
                inner, outer = task.pins[wire.name], self.ports_[wire.name]
                is_request = any(wire.name == f"{host.port.name}_en" for host in task.design.hosts)
                given = outer & ~self.busy if is_request else outer
                module.d.comb += outer.eq(inner) if wire.output else inner.eq(given)

    def _runs(self, module: Module) -> None:
        """Each task has a queue of the runs that it has yet to start, and one of those that it has ended."""
        most = self._design.timing.runs if self._design.timing and self._overlaps else 1
        inside, takes = Signal(range(most + 1), name="runs_inside"), self.start & self.ready_
        module.d.sync += inside.eq(inside + takes - self.done)
        module.d.comb += [self.ready_.eq((inside != most) | self.done), self.busy.eq(inside != self.done)]

        def queue(
            name: str, ports: Sequence[ScalarPort], sources: dict[str, Signal], sinks: dict[str, Signal]
        ) -> Queue:
            if not ports:
                self._add(module, name, tokens := Tokens(most))
                return tokens
            fifo = Fifo(sum(port.width for port in ports), [power_of_two(max(most, 2))])
            self._add(module, name, fifo)
            module.d.comb += fifo.item.eq(Cat(sources[port.name] for port in ports))
            low = 0
            for port in ports:
                module.d.comb += sinks[port.name].eq(fifo.head[low : (low := low + port.width)])
            return fifo

        finished = []
        for task in self._tasks:
            entity, interface = task.entity, task.design.interface
            waiting = queue(f"{interface.name}_waiting", interface.scalars, self.ports_, task.pins)
            module.d.comb += [waiting.push.eq(takes), entity.start.eq(waiting.valid)]
            module.d.comb += waiting.pop.eq(waiting.valid & ~entity.busy & task.enable)
            if not self._overlaps:  # One run is inside, so a task holds its own results.
                module.d.comb += [
                    self.ports_[port.name].eq(task.pins[port.name]) for port in interface.results
                ]
            ended = queue(
                f"{interface.name}_ended",
                interface.results if self._overlaps else (),
                task.pins,
                self.ports_,
            )
            module.d.comb += [ended.push.eq(entity.done & task.enable), ended.pop.eq(self.done)]
            finished.append(ended.valid)
        module.d.comb += self.done.eq(Value.cast(Cat(finished)).all())

    def _probe(self, module: Module, name: str, waits: Value) -> None:
        if name in self.ports_:
            module.d.sync += self.ports_[name].eq(waits)

    def _reader(
        self, module: Module, channel: Channel, valid: Value, head: Value | None, probe: str
    ) -> Value:
        """Gives the bit that asks for an item. One that is not there stays asked for, and the task stalls."""
        asks = Signal(name=f"{channel.name}_asks")
        for task in (task for task in self._tasks if f"{channel.name}_pop" in task.pins):
            pending = Signal(name=f"{channel.name}_pending")
            module.d.comb += asks.eq((task.pins[f"{channel.name}_pop"] & task.enable) | pending)
            module.d.sync += pending.eq(asks & ~valid)
            task.waits.append(asks & ~valid)
            self._probe(module, probe, asks & ~valid)
            if head is not None:
                word = Signal(channel.width, name=f"{channel.name}_word", reset_less=True)
                update(module, asks, (word, head))
                module.d.comb += task.pins[f"{channel.name}_item"].eq(word)
        return asks

    def _writer(self, module: Module, channel: Channel, queue: Queue, probe: str = "") -> None:
        for task in (task for task in self._tasks if f"{channel.name}_push" in task.pins):
            module.d.comb += queue.push.eq(task.pins[f"{channel.name}_push"] & task.enable)
            if isinstance(queue, Fifo):
                module.d.comb += queue.item.eq(task.pins[f"{channel.name}_item"])
                task.waits.append(queue.crowded)
                self._probe(module, probe, queue.crowded)

    def _fifo(self, module: Module, link: Link) -> None:
        self._add(module, f"fifo_{link.name}", fifo := Fifo(link.width, link.pieces))
        self._writer(module, link.channels[0], fifo, f"{link.name}_blocked")
        asks = self._reader(module, link.channels[0], fifo.valid, fifo.head, f"{link.name}_starved")
        module.d.comb += fifo.pop.eq(asks & fifo.valid)

    def _stream(self, module: Module, stream: Stream) -> None:
        payload, valid, ready = (self.ports_[wire.name] for wire in _stream_wires([stream]))
        if not stream.output:
            module.d.comb += ready.eq(
                self._reader(module, stream.channel, valid, payload, f"{stream.port}_starved")
            )
            return
        self._add(module, f"fifo_{stream.port}", fifo := Fifo(stream.width, [OUTLET]))
        self._writer(module, stream.channel, fifo, f"{stream.port}_blocked")
        module.d.comb += [payload.eq(fifo.head), valid.eq(fifo.valid), fifo.pop.eq(ready & fifo.valid)]

    def _buffer(self, module: Module, link: Link) -> None:
        """The reader has a copy of a bank for each word that it reads from it in a cycle."""
        for semaphore, first, state in zip(
            link.channels, (link.depth, 0), ("blocked", "starved"), strict=True
        ):
            self._add(module, semaphore.name, tokens := Tokens(link.depth, first))
            self._writer(module, semaphore, tokens)
            asks = self._reader(module, semaphore, tokens.valid, None, f"{link.name}_{state}")
            module.d.comb += tokens.pop.eq(asks & tokens.valid)
        rams = self._design.fabric.family.rams
        for bank in link.banks:
            users = [(task, task.rams[bank]) for task in self._tasks if bank in task.rams]
            for reader, slot in ((task, slot) for task, ram in users for slot in ram.reading):
                shape = Ram(bank.depth, bank.width, (0,), (1,), kind=bank.kind)
                memory = RamModule(shape, rams, Filling.PRESET, self._design.place, shared=True)
                pins = self._add(module, f"bank_{bank.name}_{slot}", memory)
                module.d.comb += [
                    pins["advance"].eq(reader.enable),
                    pins["addr0"].eq(reader.pins[f"{bank.name}_addr{slot}"]),
                    reader.pins[f"{bank.name}_rdata{slot}"].eq(pins["rdata0"]),
                ]
                for writer, port in ((task, port) for task, ram in users for port in ram.writing):
                    address, word, write = (
                        writer.pins[f"{bank.name}_{x}{port}"] for x in ("addr", "wdata", "we")
                    )
                    module.d.comb += [pins["addr1"].eq(address), pins["wdata1"].eq(word)]
                    module.d.comb += pins["we1"].eq(write & writer.enable)


def native(design: ScheduledDesign, interface: Interface | None = None) -> Task | Core:
    """The top module with `start`, `busy`, `done` and host ports."""
    return Core(design, overlaps=False) if design.tasks else Task(design, interface)


def _stream_wires(streams: Sequence[Stream]) -> Iterator[Wire]:
    for each in streams:
        parts = Wire("payload", each.width, each.output), Wire("valid", 1, each.output)
        yield from (part.under(each.port) for part in (*parts, Wire("ready", 1, not each.output)))
