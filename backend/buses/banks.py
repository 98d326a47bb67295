"""A design whose argument arrays are the user's own memories."""

from __future__ import annotations

from dataclasses import replace

from ...hardware.names import Names
from ..design import HostLogic, ScheduledDesign
from ..interface import BankPort, Interface, MemoryPort, Ram
from ..rtl.parts import rams_of

_SUFFIXES = tuple(f"_{part}{n}" for part in ("addr", "we", "wdata", "rdata") for n in (0, 1))


def banked(design: ScheduledDesign) -> Interface:
    """RAM ports in place of the arguments' host ports. An array that is only returned stays inside."""
    inside = replace(design.interface, arrays=tuple(p for p in design.interface.arrays if not p.is_argument))
    rams, names = rams_of(design.pipelines), Names()
    for wire in inside.wires():
        names.take(wire.name)

    def outside(host: HostLogic) -> MemoryPort:
        port, array = host.port, host.array
        banks = (
            BankPort(names.take(bank.name, _SUFFIXES), rams.get(bank, Ram(bank.depth, bank.width, (), ())))
            for bank in array.banks
        )
        return MemoryPort(
            port.name, port.keys, port.shape, port.width, array.factors, tuple(banks), array.scheme
        )

    return replace(inside, memories=tuple(outside(host) for host in design.hosts if host.port.is_argument))
