"""What vendors' tools want beside a design's Verilog: its buses marked, its clock, and a FuseSoC core."""

from __future__ import annotations

from dataclasses import replace

import yaml

from ..targets.family import Fabric, Family
from .interface import Interface
from .rtl import Netlist

_INFO, _PARAMETER = "X_INTERFACE_INFO", "X_INTERFACE_PARAMETER"
_ADDRESS = "id addr len size burst lock cache prot qos region"
# Vivado's name for each kind of bus, with the payload of each of its channels.
_CHANNELS = {
    "axis": {"t": "data strb keep last id dest user"},
    "aximm": {
        "aw": _ADDRESS,
        "w": "data strb last",
        "b": "id resp",
        "ar": _ADDRESS,
        "r": "id data resp last",
    },
}


def labelled(top: Netlist, interface: Interface, family: Family) -> Netlist:
    """For a family of Vivado's, `top` with the attributes by which a block design knows its ports (UG994)."""
    if family.project.flow != "vivado":
        return top
    outputs = {wire.name: wire.output for wire in interface.wires()}
    buses = _buses(outputs)
    ports = {
        name: {_INFO: f"xilinx.com:interface:{kind}:1.0 {bus} {signal.upper()}"}
        for bus, kind in buses.items()
        for channel, payload in _CHANNELS[kind].items()
        for signal in (channel + part for part in (*payload.split(), "valid", "ready"))
        if (name := f"{bus}_{signal}") in outputs
    }
    clocked = [f"ASSOCIATED_BUSIF {':'.join(buses)}"] * bool(buses) + ["ASSOCIATED_RESET rst"]
    ports["clk"] = {_INFO: "xilinx.com:signal:clock:1.0 clk CLK", _PARAMETER: ", ".join(clocked)}
    ports["rst"] = {_INFO: "xilinx.com:signal:reset:1.0 rst RST", _PARAMETER: "POLARITY ACTIVE_HIGH"}
    if outputs.get("irq"):
        ports["irq"] = {
            _INFO: "xilinx.com:signal:interrupt:1.0 irq INTERRUPT",
            _PARAMETER: "SENSITIVITY LEVEL_HIGH",
        }
    return replace(top, port_attributes=ports)


def _buses(outputs: dict[str, bool]) -> dict[str, str]:
    """The kind of each, by its prefix. Only a bus has a `valid` and a `ready` that go opposite ways."""
    return {
        bus: kind
        for name, is_output in outputs.items()
        for kind, channel in (("axis", "t"), ("aximm", "aw"), ("aximm", "ar"))
        if (bus := name.removesuffix(f"_{channel}valid")) != name
        and outputs.get(f"{bus}_{channel}ready") == (not is_output)
    }


def constraints(top: str, fabric: Fabric) -> dict[str, str]:
    """The clock, in the form that Vivado, Quartus, Radiant and nextpnr all read."""
    text = f"# The clock that {top} was scheduled for: {fabric.clock:g} MHz.\n"
    text += f"create_clock -name clk -period {1000 / fabric.clock:.3f} [get_ports clk]\n"
    return {f"{top}.{fabric.family.project.constraints.lower()}": text}


def core(top: str, fabric: Fabric) -> dict[str, str]:
    """A core that depends on this one gets only the Verilog, since its own top level has the clock's pin."""
    project = fabric.family.project
    description = {
        "name": f"::{top}:0",
        "description": f"Written by tepal, for {fabric.clock:g} MHz on {fabric.family.name}",
        "filesets": {
            "rtl": {"files": [f"{top}.v"], "file_type": "verilogSource"},
            "constraints": {"files": [*constraints(top, fabric)], "file_type": project.constraints},
        },
        "targets": {
            "default": {"filesets": ["rtl"]},
            "lint": {
                "filesets": ["rtl"],
                "toplevel": top,
                "flow": "lint",
                "flow_options": {"tool": "verilator"},
            },
            "synth": {
                "filesets": ["rtl", "constraints"],
                "toplevel": top,
                "flow": project.flow,
                "flow_options": dict(project.options),
            },
        },
    }
    return {f"{top}.core": "CAPI=2:\n" + yaml.safe_dump(description, sort_keys=False)}
