"""What only a compilation can tell of a C kernel: which pragmas can be met, and which functions to share."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..backend.lowering.intervals import IntervalError
from ..frontend.c.module import Translation, translate
from ..frontend.c.pragmas import Concession, Pragma
from ..ir.errors import TepalError
from .c import kernel_of
from .kernel import Kernel

if TYPE_CHECKING:
    from .design import Design

Build = Callable[[Kernel], "Design"]

# Each trial is a compilation, so only the functions whose copies are a good part of the kernel get one.
_MAX_TRIALS = 3
_LEAST_NODES, _LEAST_SHARE = 60, 0.2  # that sharing would save
_MOST_DELAY = 0.1  # as a share of the cycles; the share of the LUTs that is saved must be thrice as large
_LEAST_SAVING = 0.05


def settled(kernel: Kernel, build: Build) -> Design:
    design, tried = _conceding(kernel, build), set[str]()
    while len(tried) < _MAX_TRIALS:
        c = _translation(design.kernel)
        if (name := next((each for each in _worth_a_trial(c) if each not in tried), None)) is None:
            break
        tried.add(name)
        with suppress(TepalError):
            if _is_better(other := build(_changed(design.kernel, shared=c.request.shared | {name})), design):
                design = other
    return design


def _translation(kernel: Kernel) -> Translation:
    assert kernel.c is not None
    return kernel.c


def _changed(kernel: Kernel, **changes: Any) -> Kernel:
    return kernel_of(translate(replace(_translation(kernel).request, **changes)), kernel.settings)


def _worth_a_trial(c: Translation) -> list[str]:
    saved = {name: sum(sizes) - max(sizes) for name, sizes in c.copies.items()}
    least = max(_LEAST_NODES, _LEAST_SHARE * c.nodes)
    return sorted((name for name in saved if saved[name] >= least), key=lambda name: -saved[name])


def _is_better(shared: Design, copied: Design) -> bool:
    new, old, device = shared.estimate, copied.estimate, copied.kernel.settings.device
    times = [each.cycles.total if each.cycles else each.least for each in (new, old)]
    if not times[0] or not times[1] or new.area[device].dsp > old.area[device].dsp:
        return False
    delay, saving = times[0] / times[1] - 1, 1 - new.area[device].lut / max(old.area[device].lut, 1)
    delay *= not copied.kernel.settings.cycles  # both are within the budget
    return delay <= _MOST_DELAY and saving >= max(_LEAST_SAVING, 3 * delay)


def _conceding(kernel: Kernel, build: Build) -> Design:
    """Gives up each pragma that the compilation fails on. One is to blame if the error goes with it."""
    outcome = _attempt(kernel, build)
    while isinstance(error := outcome, TepalError):
        c = _translation(kernel)
        for pragma in _suspects(c, error):
            interval = error.least if isinstance(error, IntervalError) and pragma.name == "pipeline" else None
            earlier = c.request.concessions.get(pragma)
            concession = Concession(error.message.splitlines()[0], None if earlier else interval)
            other = _changed(kernel, concessions={**c.request.concessions, pragma: concession})
            if not isinstance(outcome := _attempt(other, build), TepalError) or outcome.args != error.args:
                kernel = other
                break
        else:
            raise error
    assert not isinstance(outcome, TepalError)
    return outcome


def _attempt(kernel: Kernel, build: Build) -> Design | TepalError:
    try:
        return build(kernel)
    except TepalError as error:
        return error


def _suspects(c: Translation, error: TepalError) -> list[Pragma]:
    """Those of the arrays that the error names, then of the loops around its line, then the rest."""

    def rank(pragma: Pragma) -> tuple[int, int]:
        if extent := c.pragmas.met[pragma]:
            is_around = error.place is not None and extent[0] <= error.place <= extent[1]
            return 1 if is_around else 2, -extent[0].line
        is_named = pragma.options.get("variable") in error.message.replace("'", " ").split()
        return 0 if is_named and not isinstance(error, IntervalError) else 3, 0

    return sorted(c.pragmas.met, key=rank)
