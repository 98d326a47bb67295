"""Warnings of a clock rate that a design cannot reach, or that makes it slower."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...backend.design import ScheduledDesign
from ...hardware.graph import Kind, Node
from ...hardware.scheduling.schedule import schedule_unit, timing_of
from ...ir.errors import TepalError
from ...ir.marks import Remark
from ...targets.family import Fabric
from .. import flow
from ..kernel import Data, Kernel
from .estimate import Estimate

_LUCK = 1.35  # how much quicker than the model a well-placed block can be, where place and route will tell
_STEPS = {Kind.LOAD: "its RAMs", Kind.STORE: "its RAMs", Kind.MUL: "its multipliers"}


def clock_warnings(design: ScheduledDesign) -> Iterator[Remark]:
    """Every design suits its family's default clock."""
    fabric, family = design.fabric, design.fabric.family
    if fabric.clock <= family.clock:
        return
    steps = ((_step(node, fabric), _STEPS.get(node.kind, "its logic")) for node in _nodes(design))
    delay, slowest = max(steps, default=(0, ""))
    reached, reasons = 1000 / (delay + family.delays.register) * (_LUCK if family.router else 1), []
    if reached < fabric.clock:
        reasons.append(f"{slowest} can run at up to about {reached:.0f} MHz")
    if family.fastest < fabric.clock:
        reasons.append(f"it is scheduled for {family.fastest} MHz, past which {family.name} gains nothing")
    if reasons:
        yield Remark(
            design.place,
            f"the design is not expected to reach {fabric.clock:g} MHz: {', and '.join(reasons)}",
        )


def slower_than_default(
    design: ScheduledDesign, estimate: Estimate, kernel: Kernel, data: Data
) -> Iterator[Remark]:
    """A recurrence takes whole cycles, so one that no longer fits can cost more than a faster clock gains.

    Only then is the kernel compiled again, for its family's default clock.
    """
    settings, usual = kernel.settings, design.fabric.family.clock
    bound = [each for each in design.pipelines if each.limit.startswith("recurrence") or each.replays]
    if settings.clock <= usual or settings.cycles or not (bound and estimate.cycles):
        return
    plain = replace(kernel, settings=settings.override(clock=usual))
    try:
        cycles = Estimate.of(flow.compiled(plain, data)[0], plain, data).cycles
    except TepalError:  # a request that only the faster design meets
        return
    time = estimate.cycles.total / settings.clock
    if cycles and cycles.total / usual < time:
        text = f"the design takes {time:,.1f} us, but only {cycles.total / usual:,.1f} at {usual} MHz"
        yield Remark(bound[0].place, f"{text}, where this loop's recurrence takes fewer cycles")


def _nodes(design: ScheduledDesign) -> Iterator[Node]:
    schedules = [each.schedule for each in design.pipelines]
    schedules += [schedule_unit(unit, design.fabric) for unit in design.units]
    return (node for schedule in schedules for node in schedule.nodes if node.kind is not Kind.CALL)


def _step(node: Node, fabric: Fabric) -> float:
    """The nanoseconds of a node that no register can divide."""
    timing, delays = timing_of(node, fabric), fabric.family.delays
    if node.kind is Kind.MUL and timing.delay == delays.dsp:
        return delays.registered_dsp or delays.dsp
    return max(timing.delay, timing.arrival)
