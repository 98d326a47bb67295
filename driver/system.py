"""The ways to connect a design to the rest of a system."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..backend import rtl
from ..backend.buses.address_map import header, mapped
from ..backend.buses.axi_lite import AxiLite
from ..backend.buses.axi_stream import AxiStream, streamed
from ..backend.buses.banks import banked
from ..backend.design import ScheduledDesign
from ..backend.interface import Interface
from ..backend.rtl.entity import Entity
from ..sim.simulators.circuit import Circuit
from .settings import Settings

if TYPE_CHECKING:
    from .design import Design


def _native_circuit(design: Design) -> Circuit:
    ports = design.schedule.interface
    if design.interface == ports:
        return Circuit(ports, design.rtlil, lambda: design.verilog, design.component)
    netlist = rtl.elaborate(rtl.Task(design.schedule), ports.name)
    return Circuit(
        ports, rtl.to_rtlil(netlist), lambda: rtl.to_verilog(netlist), lambda: rtl.Task(design.schedule)
    )


@dataclass(frozen=True)
class Connection:
    """One way to connect a design."""

    ports: Callable[[ScheduledDesign, Settings], Interface]
    top: Callable[[ScheduledDesign, Interface], Entity]
    driver: str  # the public class that drives it under cocotb
    files: Callable[[Interface], dict[str, str]] = lambda _: {}  # that a build writes beside the hardware
    circuit: Callable[[Design], Circuit] = _native_circuit  # what `sim` runs


CONNECTIONS: Mapping[str, Connection] = {
    "native": Connection(lambda design, _: design.interface, rtl.Task, "Driver"),
    "axi-lite": Connection(
        lambda design, _: mapped(design),
        AxiLite,
        "AxiLiteDriver",
        lambda interface: {f"{interface.name}.h": header(interface)},
    ),
    "axi-stream": Connection(lambda design, _: streamed(design), AxiStream, "AxiStreamDriver"),
    "banks": Connection(lambda design, _: banked(design), rtl.Task, "BanksDriver"),
}
