"""RTLIL and Verilog text, with each distinct unit and bank elaborated once."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from amaranth._toolchain.yosys import find_yosys
from amaranth.back import rtlil as amaranth_rtlil
from amaranth.hdl import ClockDomain, ClockSignal, Fragment, Instance, Signal
from amaranth.lib import wiring

from ..design import Design
from ..graph import Unit
from ..names import Names
from .parts import UnitModule
from .top import Accelerator, Library

# Yosys would declare these `signed`, and then write an unsigned comparison or sum of two as a signed one.
_SIGNED_WIRE = re.compile(r"^(  wire .*) signed(?= )", re.MULTILINE)
_ZEROS = re.compile(r"  cell \$meminit_v2 .*\n(?:    .*\n)*?    connect \\DATA \d+'0*\n(?:    .*\n)*  end\n")
_MEMORY = re.compile(r"^(  reg (?:\[\d+:0\] )?((?!mem )\w+)) \[(\d+):0\];\n(?=(  initial)?)", re.MULTILINE)
_SIMULATED = """\
`ifdef SYNTHESIS
{declaration} [{last}:0];
`else
{declaration} [{top}:0];
  integer {name}_at;
  initial for ({name}_at = {first}; {name}_at <= {top}; {name}_at = {name}_at + 1) {name}[{name}_at] = 0;
`endif
"""
_READ_REGISTER = re.compile(r"^  reg (?:\[\d+:0\] )?(_\d+_);\n", re.MULTILINE)
_CLEARED = "\\g<0>`ifndef SYNTHESIS\n  initial \\1 = 0;\n`endif\n"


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
    return amaranth_rtlil.convert(body, name=name, ports=ports, emit_src=False)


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


def _simulated(memory: re.Match[str]) -> str:
    """In simulation a memory has a word at every address, so that a wild read gives no X."""
    declaration, name, last, filled = memory.groups()
    top, first = (1 << int(last).bit_length()) - 1, int(last) + 1 if filled else 0
    return _SIMULATED.format(declaration=declaration, name=name, last=last, top=top, first=first)


def to_verilog(text: str) -> str:
    """Verilog for RTLIL `text`.

    All logic becomes continuous assignments, since under SystemVerilog's rules an `always @*` block stays
    at X until an input changes. A memory of zeros gets a loop in place of a line for each word, and in
    simulation its read registers start at 0.
    """
    text = _SIGNED_WIRE.sub(r"\1", _ZEROS.sub("", text))
    script = f"read_rtlil <<tepal_rtlil\n{text}\ntepal_rtlil\n"
    script += "proc -norom; memory_collect; write_verilog -norename"
    verilog = find_yosys(lambda version: version >= (0, 40)).run(["-q", "-"], script, ignore_warnings=True)
    return _READ_REGISTER.sub(_CLEARED, _MEMORY.sub(_simulated, verilog))


def verilog(design: Design) -> str:
    return to_verilog(rtlil(design))


def unit_verilog(unit: Unit, period: float) -> str:
    return to_verilog(_convert(UnitModule(unit, period), unit.name, resettable=False))


def parts_verilog(parts: Mapping[str, wiring.Component]) -> str:
    """A module of the given name for each unit or bank."""
    texts = (_convert(part, name, resettable=False) for name, part in parts.items())
    return to_verilog("".join(texts).replace("attribute \\top 1\n", ""))
