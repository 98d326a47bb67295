"""How tools synthesise, place and route a family."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Any

Cells = Collection[Mapping[str, Any]]  # as in Yosys's JSON


@dataclass(frozen=True, kw_only=True)
class Script:
    """Yosys's command, and how much of each resource its cells take."""

    command: str
    flags: tuple[str, str]  # to keep the hierarchy, and to flatten it
    lut: Mapping[str, int]
    ff: Mapping[str, int]
    dsp: Mapping[str, int]
    bram: Mapping[str, int]
    further_luts: Callable[[Cells], int] | None = None  # those that other cells keep from being used


@dataclass(frozen=True, kw_only=True)
class Router:
    """How nextpnr places and routes a family, and what makes a bitstream of that."""

    programs: tuple[str, str]  # its own name, and that of its build in the `synth` extra
    options: str  # with fields for the part, the package and any speed grade
    packages: Mapping[str, str]  # each part's default
    speeds: tuple[int, ...] = ()  # the first is the default
    lut: str  # the cell that its report counts LUTs in
    flip_flop: tuple[str, str, str, str]  # a plain one: its type, and its clock, input and output pins
    flip_flop_parameters: Mapping[str, str] = field(default_factory=dict[str, str])
    flip_flop_luts: int = 0  # that a flip-flop with no logic before it takes
    # These cells, with the LUTs that a part has for each one that it can hold.
    lut_rams: Mapping[str, int] = field(default_factory=dict[str, int])
    dsp_mhz: float = inf  # the most that a DSP block is rated for, if nextpnr does not time it
    pins: str  # the option that reads a file of pins, and that file's suffix
    layout: str  # the option that writes what the packer reads
    packers: tuple[str, str]  # as `programs`


@dataclass(frozen=True)
class Project:
    """How FuseSoC synthesises a family."""

    flow: str
    constraints: str  # FuseSoC's type for the file that gives the clock, which is also its suffix
    options: Mapping[str, object]  # they stop the flow before placement, which would need pins
