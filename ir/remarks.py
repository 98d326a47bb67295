"""What a pass did with a loop or an array that is no longer there to carry a mark, for the report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from .errors import place_of

REMARKS = "tepal.remarks"  # on a function: [[line, text], ...]


@dataclass(frozen=True, order=True)
class Remark:
    line: int  # 0 if it is not known
    text: str


def remark(op: Operation, text: str) -> None:
    """Notes `text` on the function around `op`, at the line of `op`."""
    place, function = place_of(op), op
    while not isinstance(function, FuncOp):
        function = cast(Operation, function.parent_op())
    every = sorted({*remarks_of(function), Remark(place.line if place else 0, text)})
    rows = (ArrayAttr([IntegerAttr(each.line, i64), StringAttr(each.text)]) for each in every)
    function.attributes[REMARKS] = ArrayAttr(rows)


def remarks_of(function: FuncOp) -> list[Remark]:
    """In the order of their lines."""
    found: list[Remark] = []
    rows = function.attributes.get(REMARKS)
    for row in rows.data if isinstance(rows, ArrayAttr) else ():
        match row:
            case ArrayAttr(data=(IntegerAttr() as line, StringAttr(data=text))):
                found.append(Remark(line.value.data, text))
            case _:
                pass
    return found
