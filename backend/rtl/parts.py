"""What a task is made of: pipelines, host ports, units and banks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

from amaranth.hdl import Const, Module, Mux, Shape, Signal, Value
from amaranth.lib.wiring import In, Out

from ...hardware.graph import Kind, Node, Unit
from ...hardware.scheduling.schedule import schedule_unit
from ...hardware.storage import Bank, RamKind
from ...ir.errors import Place
from ...targets.family import Fabric, Rams
from ..design import HostLogic, Pipeline
from ..interface import Ram, Wire
from .datapath import Datapath, shape_of
from .elaboration import elaborate
from .entity import Entity, Heading, Words, source
from .logic import delayed, members_of, select
from .netlist import Filling
from .verilog import to_verilog


def _timing(interval: int, latency: int) -> str:
    return f"interval {interval}, depth {latency + 1}"


def description(pipeline: Pipeline) -> str:
    timing = _timing(pipeline.schedule.interval, pipeline.schedule.latency)
    return f"Pipeline {pipeline.name}, from {source(pipeline.place)}: {timing}."


class PipelineModule(Datapath):
    """A pipeline. Its first cycle follows one with `launch` high, and `done` is high in its last.

    Bit k of `phases` is high in the cycles k, k + interval, ... of a run.
    """

    launch: Signal
    done: Signal
    phases: Signal

    def __init__(self, pipeline: Pipeline, *, stalls: bool = False) -> None:
        ports = {"launch": In(1), "start": Out(1), "done": Out(1), "phases": Out(pipeline.schedule.interval)}
        heading = Heading(pipeline.name, description(pipeline))
        super().__init__(heading, pipeline.schedule, ports, stalls=stalls)

    def _active(self, stage: int) -> Value:
        return Value.cast(self.phases[stage % len(self.phases)])

    def _build(self, module: Module) -> None:
        following = Mux(self.done, 0, self.phases.rotate_left(1)) | self.launch
        module.d.sync += [self.ports_["start"].eq(self.launch), self.phases.eq(following)]
        self._run(module, clear=self.done)


class HostModule(Datapath):
    """The logic between a host port and its array's banks, whose ports it has while `idle` is high."""

    idle: Signal

    def __init__(self, host: HostLogic, place: Place | None, *, stalls: bool = False) -> None:
        timing = _timing(1, host.schedule.latency)
        heading = Heading(
            f"host_{host.port.name}", f"Host port {host.port.name}, of {source(place)}: {timing}."
        )
        ports = {"idle": In(1), **members_of(host.port.pins())}
        super().__init__(heading, host.schedule, ports, stalls=stalls)

    def _active(self, stage: int) -> Value:
        return self.idle

    def _build(self, module: Module) -> None:
        self._run(module)


class ProductModule(Entity):
    """One product, which synthesis maps apart from the registers and adders around it."""

    def __init__(self, a: Shape, b: Shape, unit: Heading) -> None:
        name = f"product_{a.width}x{b.width}"
        heading = Heading(name, f"A multiplier alone. {unit.comment}", (name, a, b), is_kept=True)
        super().__init__(heading, {"a": In(a), "b": In(b), "result": Out((Signal(a) * Signal(b)).shape())})

    def _build(self, module: Module) -> None:
        module.d.comb += self.ports_["result"].eq(self.ports_["a"] * self.ports_["b"])


class UnitModule(Datapath):
    """A unit. It takes operands `a`, `b`, ... every cycle; `result` follows after its schedule's latency.

    An iterative unit takes them only with `start`, and then needs its `wait` before the next.
    """

    def __init__(
        self, unit: Unit, fabric: Fabric, place: Place | None = None, *, stalls: bool = False
    ) -> None:
        schedule = schedule_unit(unit, fabric)
        timing = _timing(max(unit.wait, 1), schedule.latency + unit.wait)
        comment = f"Unit {unit.name}, first used by {source(place)}: {timing}."
        ports = {node.parameter: In(shape_of(node.span)) for node in unit.inputs}
        ports["result"] = Out(shape_of(unit.result.span))
        super().__init__(Heading(unit.name, comment, (unit, fabric, stalls)), schedule, ports, stalls=stalls)
        self._family = fabric.family

    def _logic(self, module: Module, node: Node, operands: Sequence[Any]) -> Any:
        if node.kind is not Kind.MUL or not self._family.isolates_products:
            return super()._logic(module, node, operands)
        a, b = operands
        product = ProductModule(a.shape(), b.shape(), self.heading_)
        module.submodules[self._schedule.problem.names[node]] = product
        module.d.comb += [product.ports_["a"].eq(a), product.ports_["b"].eq(b)]
        return product.ports_["result"]

    def _build(self, module: Module) -> None:
        self._run(module, resets=False)


def unit_verilog(unit: Unit, fabric: Fabric) -> str:
    return to_verilog(elaborate(UnitModule(unit, fabric), resets=False))


def rams_of(users: Iterable[Pipeline | HostLogic]) -> dict[Bank, Ram]:
    """The memory that each bank must be, to serve these users."""
    ports: dict[Bank, dict[Kind, set[int]]] = {}
    for user in users:
        for node, slot in user.schedule.slots.items():
            if node.kind in (Kind.LOAD, Kind.STORE):
                ports.setdefault(node.parameter, {Kind.LOAD: set(), Kind.STORE: set()})[node.kind].add(slot)
    return {
        bank: Ram(
            bank.depth,
            bank.width,
            (*sorted(used[Kind.LOAD]),),
            (*sorted(used[Kind.STORE]),),
            bank.contents,
            bank.kind,
        )
        for bank, used in ports.items()
    }


def _style(ram: Ram) -> str:
    """The word by which synthesis knows the kind of RAM. LUTs that are never written are plain logic."""
    if ram.kind is RamKind.BLOCK:
        return "block"
    return "distributed" if ram.writing else "logic"


class RamModule(Entity):
    """A bank, with the ports that `ram` describes. `filling` says where its first contents come from.

    The reads of one that is `shared` stall by themselves, in cycles in which its input `advance` is low.
    """

    def __init__(
        self,
        ram: Ram,
        rams: Rams,
        filling: Filling = Filling.HOST,
        place: Place | None = None,
        *,
        stalls: bool = False,
        shared: bool = False,
    ) -> None:
        self._ram, self._rams, self._filling = ram, rams, filling
        size, timing = f"{ram.depth}x{ram.width}", _timing(1, rams.read_latency(ram.depth))
        heading = Heading(
            f"ram_{size}", f"Bank {size}, of {source(place)}: {timing}.", (ram, filling, stalls, shared)
        )
        super().__init__(heading, members_of([*ram.wires(), *[Wire("advance", 1)] * shared]), stalls=stalls)

    def _build(self, module: Module) -> None:
        ram, ports, advance = self._ram, self.ports_, self.ports_.get("advance")
        depths = [ram.depth] if self._filling is Filling.BENCH else self._rams.pieces(max(ram.depth, 2))
        whole = len(depths) == 1
        reads: dict[int, list[tuple[Value, Value]]] = {n: [] for n in ram.reading}
        for start, depth in zip(accumulate(depths, initial=0), depths, strict=False):
            name = f"{self._filling.value}_from_{start}" if start else self._filling.value
            words = Words(ram.width, depth, ram.contents[start : start + depth], self._filling)
            if ram.kind:
                words.attrs["ram_style"] = _style(ram)
            module.submodules[name] = words
            bits = (depth - 1).bit_length()
            here = {n: ports[f"addr{n}"][bits:] == start >> bits for n in (*ram.reading, *ram.writing)}
            for n in ram.writing:
                write: Any = words.write_port()
                module.d.comb += [
                    write.addr.eq(ports[f"addr{n}"]),
                    write.data.eq(ports[f"wdata{n}"]),
                    write.en.eq(ports[f"we{n}"] if whole else ports[f"we{n}"] & here[n]),
                ]
            for n in ram.reading:
                read: Any = words.read_port()
                module.d.comb += read.addr.eq(ports[f"addr{n}"])
                module.d.comb += [] if advance is None else [read.en.eq(advance)]
                chosen = Const(1) if whole else delayed(module, here[n], 2, f"{name}_chosen{n}", advance)
                word = delayed(
                    module, read.data, self._rams.read_latency(ram.depth) - 1, f"{name}_rdata{n}", advance
                )
                reads[n].append((chosen, word))
        module.d.comb += [ports[f"rdata{n}"].eq(select(cases)) for n, cases in reads.items()]
