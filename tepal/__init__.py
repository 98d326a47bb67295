"""High-level synthesis: loop kernels to pipelined, banked, verified hardware.

The public names are imported when first used, so that each command loads only what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .driver.api import compile, run
    from .driver.design import Design
    from .driver.kernel import Kernel, load
    from .driver.report import Report
    from .driver.settings import Settings
    from .driver.synthesis import Synthesis, Target, synthesise
    from .ir.errors import TepalError
    from .sim.cocotb_driver import Driver
    from .sim.reference import Execution
    from .sim.verification import Simulation

_HOMES = {
    ".driver.api": ("compile", "run"),
    ".driver.design": ("Design",),
    ".driver.kernel": ("Kernel", "load"),
    ".driver.report": ("Report",),
    ".driver.settings": ("Settings",),
    ".driver.synthesis": ("Synthesis", "Target", "synthesise"),
    ".ir.errors": ("TepalError",),
    ".sim.cocotb_driver": ("Driver",),
    ".sim.reference": ("Execution",),
    ".sim.verification": ("Simulation",),
}

__all__ = [
    "Design",
    "Driver",
    "Execution",
    "Kernel",
    "Report",
    "Settings",
    "Simulation",
    "Synthesis",
    "Target",
    "TepalError",
    "compile",
    "load",
    "run",
    "synthesise",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home, __name__), name)
    raise AttributeError(f"module 'tepal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
