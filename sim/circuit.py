"""Hardware as the simulators take it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from amaranth.lib import wiring

from ..backend.interface import Interface

WAVES = "waves.vcd"  # what a simulator leaves in its folder when asked for waves


@dataclass(frozen=True)
class Circuit:
    """One design in each of the forms that some simulator reads. The costly ones are made on demand."""

    interface: Interface
    rtlil: str
    verilog: Callable[[], str]
    component: Callable[[], wiring.Component]  # a new instance, in the `sync` domain
