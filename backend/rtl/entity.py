"""A component that is printed as a module of its own."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from amaranth.hdl import EnableInserter, Module, Signal
from amaranth.lib import memory, wiring

from ...hardware.names import Names
from ...ir.errors import Place
from .netlist import Filling


@dataclass(frozen=True)
class Heading:
    """A module's name, and the comment that it starts with. Entities with equal keys share one module.

    No line of the comment may start with a user's name: tools obey one that starts with their own.
    """

    name: str
    comment: str
    key: Hashable = None
    is_kept: bool = False  # whether synthesis must not flatten it


def source(place: Place | None) -> str:
    """A place for a comment: with no folder, and nothing that could end the comment or make a pragma."""
    if place is None:
        return "an unknown line"
    return f"{quote(os.fsencode(PurePath(place.file).name), safe='<>')}:{place.line}"


@dataclass(frozen=True)
class Outline:
    """The platform on which `entity` alone is elaborated. The entities inside it stay empty."""

    entity: Entity


class Entity(wiring.Component):
    """A component in the `sync` domain.

    One that `stalls` has a further input, `enable`. At an edge at which that is low, nothing in the entity
    changes, unless it is reset. The attributes here end in `_`, as no port's name does.
    """

    def __init__(self, heading: Heading, ports: Mapping[str, wiring.Member], *, stalls: bool = False) -> None:
        enable = Names(ports).take("enable")
        super().__init__({**ports, enable: wiring.In(1, init=1)} if stalls else dict(ports))
        self.heading_ = heading
        self.ports_: dict[str, Signal] = {name: getattr(self, name) for name in self.signature.members}
        self.enable_ = self.ports_.get(enable)
        self.stalls_ = stalls

    def elaborate(self, platform: Any) -> Any:
        module = Module()
        if isinstance(platform, Outline) and platform.entity is not self:
            return module
        self._build(module)
        return module if self.enable_ is None else EnableInserter(self.enable_)(module)

    def _build(self, module: Module) -> None:
        raise NotImplementedError

    def _add(self, module: Module, name: str, entity: Entity) -> dict[str, Signal]:
        """Put `entity` inside this one, so that they stall together, and give its ports."""
        module.submodules[name] = entity
        if self.enable_ is not None:
            assert entity.enable_ is not None, f"{name} cannot stall"
            module.d.comb += entity.enable_.eq(self.enable_)
        return entity.ports_


class Words(memory.Memory):
    """A memory that hands Amaranth its contents only when it needs them, as it is slow to take them."""

    def __init__(self, width: int, depth: int, contents: tuple[int, ...], filling: Filling) -> None:
        # Schedules never use a read that collides with a write, so synthesis need not emulate any order.
        super().__init__(shape=width, depth=depth, init=(), attrs={"no_rw_check": 1})
        self.contents, self.filling = contents, filling

    def elaborate(self, platform: Any) -> Any:
        if not isinstance(platform, Outline):
            self.init = self.contents
        return super().elaborate(platform)
