"""Warnings of a clock rate that a design cannot reach, or that a loop gains nothing from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import floor

from ...backend.design import Pipeline, ScheduledDesign
from ...hardware.graph import Kind, Node
from ...hardware.scheduling.schedule import at_interval, pose, schedule_unit, timing_of
from ...ir.marks import Remark
from ...targets.family import Fabric

_LEAST_GAIN = 1.05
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
    for each in design.pipelines:
        if each.limit.startswith("recurrence") and (clock := _better_clock(each, fabric)):
            interval = each.schedule.interval
            text = f"this loop is quicker at a slower clock: its interval is {interval}, but at {clock} MHz"
            yield Remark(each.place, f"{text} it would be {interval - 1}")


def _nodes(design: ScheduledDesign) -> Iterator[Node]:
    schedules = [each.schedule for each in design.pipelines]
    schedules += [schedule_unit(unit, design.fabric) for unit in design.units]
    return (node for schedule in schedules for node in schedule.nodes if node.kind is not Kind.CALL)


def _step(node: Node, fabric: Fabric) -> float:
    """The nanoseconds of a node that no register can divide."""
    timing = timing_of(node, fabric)
    return max(timing.delay, timing.arrival)


def _better_clock(pipeline: Pipeline, fabric: Fabric) -> int | None:
    """The fastest clock at which the interval is a cycle shorter, if an iteration then takes less time."""
    problem, shorter = pipeline.schedule.problem, pipeline.schedule.interval - 1

    def suits(clock: int) -> bool:
        return bool(
            at_interval(pose(problem.nodes[0].graph, problem.orders, replace(fabric, clock=clock)), shorter)
        )

    high = floor(min(fabric.clock, fabric.family.fastest))
    low = floor(high * shorter / (shorter + 1) * _LEAST_GAIN)
    if low >= high or not suits(low):
        return None
    while high > low * _LEAST_GAIN + 1:
        middle = (low + high) // 2
        low, high = (middle, high) if suits(middle) else (low, middle)
    return low
