"""High-level synthesis: loop kernels to pipelined, banked, verified hardware.

The public names are imported when first used, so that each command loads only what it needs.
"""

import re
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .driver.accelerator import Accelerator
    from .driver.api import compile, connect, explore, run
    from .driver.design import Design
    from .driver.explore.exploration import Exploration
    from .driver.kernel import Kernel, load
    from .driver.python import PythonKernel, kernel
    from .driver.report.summary import Report
    from .driver.settings import Settings, Space
    from .driver.synthesis import Synthesis, Target, synthesise
    from .frontend.python.control.iteration import parallel
    from .frontend.python.directives import pipelined, reassociate, rolled, storage, unrolled
    from .frontend.python.kept import State, state
    from .frontend.python.scalars.bits import bits, from_bits, to_bits, with_bits
    from .frontend.python.stream_type import Stream
    from .frontend.python.types import (
        boolean,
        f16,
        f32,
        f64,
        i8,
        i16,
        i32,
        i64,
        signed,
        u8,
        u16,
        u32,
        u64,
        unsigned,
    )
    from .ir.errors import TepalError
    from .sim.benches.cocotb_axi import AxiLiteDriver, AxiMasterDriver, AxiStreamDriver
    from .sim.benches.cocotb_driver import BanksDriver, Driver
    from .sim.reference import Execution
    from .sim.verification import Simulation

# Python prefers a checkout that it is started in to an installed copy, and there the folders lie beside this.
if (_checkout := Path(__file__).parents[1]).joinpath("pyproject.toml").is_file():
    __path__.append(str(_checkout))

_HOMES = {
    ".driver.accelerator": ("Accelerator",),
    ".driver.api": ("compile", "connect", "explore", "run"),
    ".driver.design": ("Design",),
    ".driver.explore.exploration": ("Exploration",),
    ".driver.kernel": ("Kernel", "load"),
    ".driver.python": ("PythonKernel", "kernel"),
    ".driver.report.summary": ("Report",),
    ".driver.settings": ("Settings", "Space"),
    ".driver.synthesis": ("Synthesis", "Target", "synthesise"),
    ".frontend.python.control.iteration": ("parallel",),
    ".frontend.python.directives": ("pipelined", "reassociate", "rolled", "storage", "unrolled"),
    ".frontend.python.kept": ("State", "state"),
    ".frontend.python.scalars.bits": ("bits", "from_bits", "to_bits", "with_bits"),
    ".frontend.python.stream_type": ("Stream",),
    ".frontend.python.types": ("boolean", "f16", "f32", "f64", "signed", "unsigned"),
    ".ir.errors": ("TepalError",),
    ".sim.benches.cocotb_axi": ("AxiLiteDriver", "AxiMasterDriver", "AxiStreamDriver"),
    ".sim.benches.cocotb_driver": ("BanksDriver", "Driver"),
    ".sim.reference": ("Execution",),
    ".sim.verification": ("Simulation",),
}

__all__ = [
    "Accelerator",
    "AxiLiteDriver",
    "AxiMasterDriver",
    "AxiStreamDriver",
    "BanksDriver",
    "Design",
    "Driver",
    "Execution",
    "Exploration",
    "Kernel",
    "PythonKernel",
    "Report",
    "Settings",
    "Simulation",
    "Space",
    "State",
    "Stream",
    "Synthesis",
    "Target",
    "TepalError",
    "bits",
    "boolean",
    "compile",
    "connect",
    "explore",
    "f16",
    "f32",
    "f64",
    "from_bits",
    "i8",
    "i16",
    "i32",
    "i64",
    "kernel",
    "load",
    "parallel",
    "pipelined",
    "reassociate",
    "rolled",
    "run",
    "signed",
    "state",
    "storage",
    "synthesise",
    "to_bits",
    "u8",
    "u16",
    "u32",
    "u64",
    "unrolled",
    "unsigned",
    "with_bits",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home, __name__), name)
    if integer := re.fullmatch(r"([iu])([1-9]\d*)", name):  # i32, u8, and any other width
        return __getattr__("signed" if integer[1] == "i" else "unsigned")(int(integer[2]))
    raise AttributeError(f"module 'tepal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
