"""A design as RTLIL and Verilog text, with each distinct unit and bank elaborated once."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from amaranth.back import rtlil as amaranth_rtlil
from amaranth.hdl import ClockDomain, ClockSignal, Fragment, Instance, Signal
from amaranth.hdl._mem import MemoryInstance
from amaranth.lib import wiring

from ..design import Design
from ..graph import Unit
from ..names import Names
from .parts import UnitModule
from .top import Accelerator, Library
from .translation import to_verilog

# Where contents that were skipped belong, with their width and depth.
_SKIPPED = re.compile(
    r"(  cell \$meminit_v2 .*\n(?:    .*\n)*?"
    r"    parameter \\WIDTH (\d+)\n    parameter \\WORDS (\d+)\n(?:    .*\n)*?    connect \\DATA )\{ +\}"
)


def _convert(component: wiring.Component, name: str, *, resettable: bool) -> str:
    """The clock and the reset are ports even where nothing uses them."""
    domain = ClockDomain("sync", reset_less=not resettable)
    body = Fragment.get(component, None)
    body.add_domains(domain)
    ports = [
        domain.clk,
        *[domain.rst] * resettable,
        *(getattr(component, port) for port in component.signature.members),
    ]
    for fragment, *_ in body.subfragments:
        _skip_zeros(fragment)
    text = amaranth_rtlil.convert(body, name=name, ports=ports, emit_src=False)
    return _SKIPPED.sub(lambda cell: f"{cell[1]}{int(cell[2]) * int(cell[3])}'0", text)


def _skip_zeros(fragment: Any) -> None:
    """Amaranth writes a memory's contents out a bit at a time, which would be most of a build's time."""
    if isinstance(fragment, MemoryInstance) and not any((contents := fragment._data.init)._raw):
        contents._raw = []


class _Modules:
    """A library of parts that converts each kind once, and gives instances of it."""

    def __init__(self, prefix: str) -> None:
        self.texts: list[str] = []
        self._prefix, self._names = prefix, Names()
        self._known: dict[Hashable, tuple[str, wiring.Signature]] = {}

    def __call__(
        self, name: str, key: Hashable, make: Callable[[], wiring.Component]
    ) -> tuple[Any, dict[str, Signal]]:
        if key not in self._known:
            part = make()
            self._known[key] = (f"{self._prefix}_{self._names.take(name)}", part.signature)
            self.texts.append(_convert(part, self._known[key][0], resettable=False))
        module, signature = self._known[key]
        ports = {
            port: Signal(member.shape, name=f"{name}_{port}") for port, member in signature.members.items()
        }
        flows = [
            ("i" if member.flow is wiring.In else "o", port, ports[port])
            for port, member in signature.members.items()
        ]
        return Instance(module, ("i", "clk", ClockSignal()), *flows), ports


def to_rtlil(make: Callable[[Library], wiring.Component], name: str) -> str:
    """RTLIL for the top module `name`, which `make` builds from a library of parts."""
    modules = _Modules(name)
    top = _convert(make(modules), name, resettable=True)
    return top + "".join(text.replace("attribute \\top 1\n", "") for text in modules.texts)


def rtlil(design: Design) -> str:
    return to_rtlil(lambda library: Accelerator(design, library=library), design.interface.name)


def verilog(design: Design) -> str:
    return to_verilog(rtlil(design))


def unit_verilog(unit: Unit, period: float) -> str:
    return to_verilog(_convert(UnitModule(unit, period), unit.name, resettable=False))


def parts_verilog(parts: Mapping[str, wiring.Component]) -> str:
    """A module of the given name for each unit or bank."""
    texts = (_convert(part, name, resettable=False) for name, part in parts.items())
    return to_verilog("".join(texts).replace("attribute \\top 1\n", ""))
