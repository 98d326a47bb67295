"""The passes that take a kernel to hardware, for its settings."""

from __future__ import annotations

from xdsl.passes import ModulePass

from . import pipeline
from .annotate import ApplySettings
from .kernel import Data, Kernel


def front(kernel: Kernel, data: Data = None) -> list[ModulePass]:
    return [*pipeline.front(kernel.settings.top, kernel.sizes(data)), ApplySettings(kernel.settings)]


def back(kernel: Kernel) -> list[ModulePass]:
    return pipeline.back(kernel.settings.factor, kernel.settings.clock)
