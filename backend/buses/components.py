"""A design as an Amaranth component whose streams are `amaranth.lib.stream` interfaces."""

# Amaranth has no annotations, and pyright infers wrong types for its slices, shapes and blocks.
# pyright: reportArgumentType=false

from __future__ import annotations

from typing import Any

from amaranth.hdl import Module, Value
from amaranth.lib import data, stream, wiring

from ..interface import Interface, StreamPort
from ..rtl.entity import Entity


def _layout(port: StreamPort) -> data.StructLayout:
    return data.StructLayout({pin.name[1:]: pin.width for pin in port.payload()})


class WithStreams(wiring.Component):
    """The ports of `top`, with those of each stream as one member that is named by their prefix.

    Its payload has the fields `data`, `last`, `keep` and `user`, as far as the stream has those ports. Each
    port's own name, such as `s_axis_x_tdata`, is an attribute for that part of the member.
    """

    def __init__(self, top: Entity, interface: Interface) -> None:
        members, streams = dict(top.signature.members), interface.streams
        for port in streams:
            for part in ("valid", "ready", *dict(_layout(port))):
                del members[f"{port.prefix}_t{part}"]
            members[port.prefix] = (wiring.Out if port.output else wiring.In)(stream.Signature(_layout(port)))
        super().__init__(members)
        self._top = top
        for port in streams:
            end = getattr(self, port.prefix)
            parts = {"valid": end.valid, "ready": end.ready} | {
                x: end.payload[x] for x in dict(_layout(port))
            }
            vars(self).update({f"{port.prefix}_t{name}": value for name, value in parts.items()})

    def elaborate(self, platform: Any) -> Module:
        module = Module()
        module.submodules.top = self._top
        for name, member in self._top.signature.members.items():
            outer: Value = getattr(self, name)
            inner = self._top.ports_[name]
            module.d.comb += outer.eq(inner) if member.flow is wiring.Out else inner.eq(outer)
        return module
