"""Choosing the dividers and roots that are iterative."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod

from ...hardware.cost import cost_model
from ...hardware.graph import Unit
from ...hardware.scheduling.iterative import iterated, iterative_for
from ...passes.analysis.polyhedra import typical_trips
from ..design import Branch, Control, Pipeline, Repeat, ScheduledDesign, Series

_SPARE = 0.01  # the share of a design's cycles that they may add, unless it has a budget


def with_iterative_units(design: ScheduledDesign, spare: float | None = None) -> ScheduledDesign:
    """Each unit that can be smaller, with no longer interval and at most `spare` more cycles in all.

    A unit is replaced in all its pipelines or in none, since those that keep it would share it with the rest.
    """
    fabric, model = design.fabric, cost_model(design.fabric)
    twins = [twin for unit in design.units if (twin := iterative_for(unit, fabric))]
    area = {unit: model.weigh(model.unit(unit)) for twin in twins for unit in (twin, twin.pipelined)}
    for twin in sorted(twins, key=lambda twin: area[twin] - area[twin.pipelined]):
        changed: dict[Pipeline, Pipeline] = {}
        for each in (each for each in design.pipelines if _uses(each, twin.pipelined)):
            if not (schedule := iterated(each.schedule, twin, fabric, once=not each.loops)):
                break
            changed[each] = replace(each, schedule=schedule)
        else:
            runs = dict(_runs(design.control, 1))
            if spare is None:
                spare = _SPARE * sum(n * x.cycles(_iterations(x)) for x, n in runs.items())
            added = sum(runs[old] * (new.cycles(1) - old.cycles(1)) for old, new in changed.items())
            other = replace(design, control=_with(design.control, changed))
            before, after = design.units[twin.pipelined], other.units[twin]
            if added <= spare and after * area[twin] < before * area[twin.pipelined]:
                design, spare = other, spare - added
    return design


def _uses(pipeline: Pipeline, unit: Unit) -> bool:
    return any(node.parameter is unit for node in pipeline.schedule.slots)


def _iterations(pipeline: Pipeline) -> int:
    return max(prod(typical_trips(pipeline.loops)), 1) if pipeline.loops else 1


def _runs(control: Control, count: int) -> Iterator[tuple[Pipeline, int]]:
    """About how often each pipeline runs."""
    match control:
        case Pipeline():
            yield control, count
            parts = ()
        case Series(parts):
            pass
        case Branch(_, then, otherwise):
            parts = (then, otherwise)
        case Repeat(head, _, body, loop):
            parts, count = (head, body), count * typical_trips([loop])[0]
    for part in parts:
        yield from _runs(part, count)


def _with(control: Control, changed: Mapping[Pipeline, Pipeline]) -> Control:
    match control:
        case Pipeline():
            return changed.get(control, control)
        case Series(steps):
            return Series(tuple(_with(step, changed) for step in steps))
        case Branch(_, then, otherwise):
            return replace(control, then=_with(then, changed), otherwise=_with(otherwise, changed))
        case Repeat(head, _, body):
            return replace(control, head=_with(head, changed), body=_with(body, changed))
