"""The ways to connect a design to the rest of a system."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..backend import rtl
from ..backend.buses import axi_master, c_driver
from ..backend.buses.address_map import header, mapped
from ..backend.buses.axi_lite import AxiLite
from ..backend.buses.axi_stream import AxiStream, latency, streamed
from ..backend.buses.banks import banked
from ..backend.design import ScheduledDesign
from ..backend.estimate.cycles import Cycles
from ..backend.interface import Interface
from ..backend.rtl.entity import Entity
from ..hardware.names import identifier
from ..ir.errors import TepalError
from ..sim.benches.deadlock import Wait
from ..sim.benches.dram import RigWithMemory
from ..sim.benches.host import Bench
from ..sim.benches.lite_bench import LiteBench
from ..sim.benches.master_bench import MasterBench
from ..sim.benches.memories import WithMemories, hosted
from ..sim.benches.rig import Rig
from ..sim.benches.stream_bench import StreamBench
from ..sim.data.arrays import arguments
from ..sim.simulators.circuit import Circuit
from .kernel import Kernel
from .settings import Settings, unknown

if TYPE_CHECKING:
    from .design import Design


def interface_for(kernel: Kernel) -> str | None:
    """The interface that replaces the settings' own: a stream's native port is an AXI4-Stream."""
    settings, streams = kernel.settings, [field for field in arguments(kernel.function) if field.stream]
    if streams and settings.interface not in ("native", "axi-stream"):
        message = (
            f"'{streams[0].name}' is a stream, and {settings.interface} has no port for one; use axi-stream"
        )
        raise TepalError(message, settings.places.get(("interface",)) or kernel.function)
    return "axi-stream" if streams else None


def _circuit(top: Callable[[], Entity], interface: Interface, bench: Bench | None = None) -> Circuit:
    netlist = rtl.elaborate(top(), (bench or interface).name)
    return Circuit(interface, rtl.to_rtlil(netlist), lambda: rtl.to_verilog(netlist), top, rigged=bench)


def _alone(design: Design) -> Circuit:
    return Circuit(design.interface, design.rtlil, lambda: design.verilog, design.top)


def _with_memories(design: Design) -> Circuit:
    circuit = _circuit(lambda: WithMemories(design.top(), design.interface), hosted(design.interface))
    return replace(circuit, banked=design.interface.memories)


def _with_master(design: Design) -> Circuit:
    bench = LiteBench(design.interface)
    return _circuit(lambda: Rig(design.top(), bench), design.interface, bench)


def _with_memory(design: Design) -> Circuit:
    bench = MasterBench(design.interface)
    return _circuit(lambda: RigWithMemory(design.top(), bench), design.interface, bench)


def _with_streams(design: Design) -> Circuit:
    schedule, interface = design.schedule, design.interface
    waits = (
        Wait(f"{link.name}_{state}", task, other, link.name, link.depth, state == "blocked")
        for link in schedule.channels
        for state, task, other in (
            ("blocked", link.writer, link.reader),
            ("starved", link.reader, link.writer),
        )
        if task and other
    )
    bench = StreamBench(interface, tuple(waits))
    return _circuit(lambda: Rig(AxiStream(schedule, interface, bench.probes()), bench), interface, bench)


def _stream_ports(design: ScheduledDesign, settings: Settings) -> Interface:
    plain = streamed(design, settings.framing, {}).streams
    if isinstance(settings.beat, int):
        return streamed(design, settings.framing, {port.name: settings.beat for port in plain})
    known, beats = {name: port.name for port in plain for name in (port.name, *port.keys)}, {}
    for name, beat in settings.beat.items():
        if (found := known.get(name) or known.get(identifier(name))) is None:
            raise settings.error(unknown("stream", name, known), "beat", name)
        beats[found] = beat
    return streamed(design, settings.framing, beats)


@dataclass(frozen=True)
class Connection:
    """One way to connect a design."""

    ports: Callable[[ScheduledDesign, Settings], Interface]
    top: Callable[[ScheduledDesign, Interface], Entity]
    driver: str  # the public class that drives it under cocotb
    circuit: Callable[[Design], Circuit]  # what `sim` runs
    can_stall: bool = False
    # The modules that it adds to the design's own, and the design's cycles as its ports show them.
    wrappers: Callable[[ScheduledDesign, Interface], Sequence[Entity]] = lambda *_: ()
    timed: Callable[[Cycles, Interface], Cycles] = lambda cycles, _: cycles
    files: Callable[[Interface], dict[str, str]] = lambda _: {}  # that a build writes beside the hardware


CONNECTIONS: Mapping[str, Connection] = {
    "native": Connection(lambda design, _: design.interface, rtl.native, "Driver", _alone),
    "axi-lite": Connection(
        lambda design, _: mapped(design.interface),
        AxiLite,
        "AxiLiteDriver",
        _with_master,
        can_stall=True,
        wrappers=lambda *given: [AxiLite(*given)],
        files=lambda interface: {f"{interface.name}.h": header(interface)},
    ),
    "axi-stream": Connection(
        _stream_ports,
        AxiStream,
        "AxiStreamDriver",
        _with_streams,
        can_stall=True,
        wrappers=lambda *given: [AxiStream(*given)],
        timed=lambda cycles, ports: replace(cycles, total=cycles.total + latency(ports)),
    ),
    "axi-master": Connection(
        lambda design, settings: axi_master.mastered(design, settings.bus_bits),
        axi_master.top,
        "AxiMasterDriver",
        _with_memory,
        can_stall=True,
        wrappers=axi_master.wrappers,
        timed=axi_master.timed,
        files=lambda ports: {
            f"{ports.name}.h": header(ports),
            f"{ports.name}_driver.h": c_driver.driver(ports),
        },
    ),
    "banks": Connection(lambda design, _: banked(design), rtl.Task, "BanksDriver", _with_memories),
}
