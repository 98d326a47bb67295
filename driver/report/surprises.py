"""Costly units that their author may not have meant, each at its line, with what to write instead."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...backend.design import ScheduledDesign, line_of
from ...hardware.components import closure
from ...hardware.graph import Kind, Unit
from ...ir import marks
from ...ir.errors import place_of
from ...ir.marks import Remark
from ...ir.types import is_array, is_float
from ...passes.analysis.queries import Loop, ancestors
from .clocks import clock_warnings

_DIVISIONS = {
    f"arith.{x}" for x in ["divf", "divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui"]
}


def surprises(design: ScheduledDesign, function: FuncOp) -> tuple[Remark, ...]:
    """At most one for a line, and then those of the clock. `function` is what the design was made of."""
    units, found = _units_by_line(design), dict[tuple[str, int], Remark]()
    candidates = (
        *((each, _is_wide) for each in marks.remarks_of(function, marks.ADVICE)),
        *((each, _is_divider) for each in _fixed_divisors(function)),
    )
    for advice, is_meant in candidates:
        if (place := advice.place) and (
            built := sorted(x.name for x in units.get(place.line, ()) if is_meant(x))
        ):
            text = f"this line builds {', '.join(built)}: {advice.text}"
            found.setdefault((place.file, place.line), Remark(place, text))
    return (*(found[line] for line in sorted(found)), *clock_warnings(design))


def _units_by_line(design: ScheduledDesign) -> dict[int, set[Unit]]:
    units: dict[int, set[Unit]] = {}
    for schedule in (pipeline.schedule for pipeline in design.pipelines):
        for node in (node for node in schedule.slots if node.kind is Kind.CALL):
            units.setdefault(line_of(schedule.problem.names[node]), set()).add(node.parameter)
    return units


def _is_wide(unit: Unit) -> bool:
    return max(each.width for each in (*unit.inputs, unit.result)) >= marks.WIDE


def _is_divider(unit: Unit) -> bool:
    return unit.name.startswith("div_")


def _fixed_divisors(function: FuncOp) -> Iterator[Remark]:
    """Divisions in a loop by a value that only the kernel's scalar arguments decide."""
    for op in function.walk():
        if op.name not in _DIVISIONS or not any(isinstance(each, Loop) for each in ancestors(op)):
            continue
        leaves = [x for x in closure([op.operands[1]], _operands) if not _is_arithmetic(x)]
        if leaves and all(x in function.args and not is_array(x.type) for x in leaves):
            name = " and ".join(sorted(x.name_hint or "an argument" for x in leaves))
            remedy = (
                "pass its reciprocal and multiply, if the last bit may change"
                if is_float(op.results[0].type)
                else "if it is known when compiling, make it a constant, which needs no divider"
            )
            yield Remark(
                place_of(op), f"the divisor comes only from {name}, so a run never changes it; {remedy}"
            )


def _is_arithmetic(value: SSAValue) -> bool:
    op = value.owner
    return isinstance(op, Operation) and op.name.startswith(("arith.", "math.", "affine.apply"))


def _operands(value: SSAValue) -> list[SSAValue]:
    return list(op.operands) if isinstance(op := value.owner, Operation) and _is_arithmetic(value) else []
