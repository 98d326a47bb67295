"""Hardware as the simulators take it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from ..backend.interface import Interface

if TYPE_CHECKING:
    from amaranth.lib import wiring


WAVES = "waves.vcd"  # what a simulator leaves in its folder when asked for waves


class Circuit(Protocol):
    """One design in each of the forms that some simulator reads."""

    @property
    def interface(self) -> Interface: ...

    @property
    def rtlil(self) -> str: ...

    @property
    def verilog(self) -> str: ...

    def component(self) -> wiring.Component:
        """A new instance, in the `sync` domain."""
        ...
