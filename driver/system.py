"""A design with the ports that connect it to the rest of a system."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..backend.buses.address_map import header, mapped
from ..backend.buses.axi_lite import AxiLite
from ..backend.buses.axi_stream import AxiStream, streamed
from ..backend.buses.banks import banked
from ..backend.calyx import Program
from ..backend.design import ScheduledDesign
from ..backend.interface import Interface
from ..backend.rtl import Task
from ..backend.rtl.entity import Entity
from ..ir.errors import TepalError
from .design import Design, Formats
from .kernel import Data
from .settings import unknown
from .testbench import bench_files

if TYPE_CHECKING:
    from ..sim.verification import Simulation


@dataclass(frozen=True)
class Connection:
    """One way to connect a design."""

    ports: Callable[[ScheduledDesign], Interface]
    top: Callable[[ScheduledDesign, Interface], Entity]
    driver: str  # the public class that drives it under cocotb


INTERFACES: Mapping[str, Connection] = {
    "native": Connection(lambda design: design.interface, Task, "Driver"),
    "axi-lite": Connection(mapped, AxiLite, "AxiLiteDriver"),
    "axi-stream": Connection(streamed, AxiStream, "AxiStreamDriver"),
    "banks": Connection(banked, Task, "BanksDriver"),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class System(Design):
    """A design whose component, Verilog, RTLIL, report and synthesis have the ports of `connection`."""

    core: Design
    connection: Connection

    @property
    def interface(self) -> Interface:
        return self.connection.ports(self.schedule)

    @cached_property
    def calyx(self) -> Program:
        if self.connection is not INTERFACES["native"]:
            raise TepalError("Calyx comes only with the native interface")
        return self.core.calyx

    def component(self) -> Any:
        return self.connection.top(self.schedule, self.interface)

    def simulate(self, data: Data = None, **options: Any) -> Simulation:
        """Simulate the kernel through its native ports. The testbench is what drives the others."""
        return self.core.simulate(data, **options)

    def write(
        self,
        folder: str | PathLike[str],
        emit: Formats = "verilog",
        *,
        testbench: bool = False,
        data: Data = None,
    ) -> list[Path]:
        """Also write the C header of an address map and, if asked, a cocotb bench that runs on `data`."""
        interface, texts = self.interface, self._files(emit)
        if interface.regions:
            texts[f"{interface.name}.h"] = header(interface)
        if testbench:
            texts |= bench_files(self, self.connection.driver, self.data if data is None else data)
        return self._write(folder, texts, data)


def connect(design: Design, interface: str = "native") -> System:
    """`design` with one of the `INTERFACES`."""
    if interface not in INTERFACES:
        raise TepalError(unknown("interface", interface, INTERFACES))
    parts = {field.name: getattr(design, field.name) for field in fields(Design)}
    return System(**parts, core=design, connection=INTERFACES[interface])
