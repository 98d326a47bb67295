"""Hardware as the simulators take it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

from amaranth.lib import wiring

from ...backend.interface import Interface, MemoryPort
from ..benches.host import Bench

WAVES = "waves.vcd"  # what a simulator leaves in its folder when asked for waves

# Patterns for a module's name and body, and for the kind of each cell in it.
_RTLIL = r"^module (\S+)\n(.*?)^end$", r"^ +cell (\S+)"
_VERILOG = r"^module (\w+)(.*?)^endmodule", r"^ *(assign(?=.*[^\w =;\n])|always|\w+(?= #| \w+ ?\())"


@dataclass(frozen=True)
class Circuit:
    """One design in each of the forms that some simulator reads. The costly ones are made on demand.

    One that did not come from Amaranth has neither RTLIL nor a component, and its Verilog is SystemVerilog.
    """

    interface: Interface
    rtlil: str | None
    verilog: Callable[[], str]
    component: Callable[[], wiring.Component] | None  # a new instance, in the `sync` domain
    banked: tuple[MemoryPort, ...] = ()  # with any, the interface's arrays are these memories' banks
    rigged: Bench | None = None  # if the top module is a rig around the design

    @property
    def bench(self) -> Bench:
        return self.rigged or Bench(self.interface)

    @cached_property
    def cells(self) -> int:
        """How many cells there are, with a module's counted again for each of its instances."""
        text, (module, cell) = (self.rtlil, _RTLIL) if self.rtlil else (self.verilog(), _VERILOG)
        modules = re.findall(module, text, re.MULTILINE | re.DOTALL)
        parts = {name: Counter(re.findall(cell, body, re.MULTILINE)) for name, body in modules}

        @cache
        def size(kind: str) -> int:
            return sum(count * size(part) for part, count in parts[kind].items()) if kind in parts else 1

        return max(map(size, parts))
