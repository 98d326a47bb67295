"""The attributes by which settings reach the passes, and their decisions reach the report."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation

from .dialects import arith
from .errors import Place, TepalError, place_of

FACTOR = "unparallelize.factor"  # lanes asked of one loop
NEST_FACTOR = "tepal.factor"  # on an outermost loop: lanes for its nest, on whichever loops suit
LANES = "tepal.lanes"  # on a loop that was split: into how many lanes
LANE_LOOP = "tepal.lane_loop"  # on the loop whose iterations are the lanes
NOTE = "tepal.note"  # why a loop has fewer lanes than were asked for
CLEARED = "tepal.cleared"  # on an allocation: no word of it is read before it is written
UNROLL = "tepal.unroll"  # on a loop: 1 to unroll it whatever the factor, 0 to keep it rolled
STORAGE = "tepal.storage"  # on an argument, an allocation or a `get_global`: what the array is built of
ITEMS = "tepal.items"  # on a FIFO argument: the type of the elements, below the bit of the end token
REGISTERS, LUTRAM, BLOCKRAM = STORAGES = "registers", "lutram", "blockram"  # the values of `STORAGE`
PIPELINE = "tepal.pipeline"  # on a loop: the interval to pipeline it at, with the loops inside it unrolled
FOLD = "tepal.fold"  # on a loop: the least interval of its pipeline, whose ops then share fewer units
CHAINED = "tepal.chained"  # on a loop with a `FACTOR`: each of its lanes may wait for the one before
APART = "tepal.apart"  # on an outermost loop: its statements get nests of their own wherever they can
NUMBER = "tepal.number"  # on an innermost loop: which pipeline of a plan it is
CAPPED = "tepal.capped"  # on an outermost loop: the most lanes that a budget may give its nest
LABEL = "tepal.label"  # on a loop: its label in the source, and any other names for the settings
REASSOCIATE = "tepal.reassociate"  # on a loop or a function: its float sums and products may be regrouped
FLUSH = "tepal.flush_subnormals"  # on a module: its float arithmetic takes subnormal numbers for zeros
REMARKS = "tepal.remarks"  # on a function: see `remark`
ADVICE = "tepal.advice"  # on a function: remarks that hold only where their line gets a `WIDE` unit
INDEPENDENT = "tepal.independent"  # on a loop: the arrays through which its iterations never conflict
ARRAY = "tepal.array"  # on an argument, an allocation or a `get_global`: its number in `INDEPENDENT`
BANK_FACTORS = "banking.factors"
BANK_DIMENSIONS = "banking.dimensions"

WIDE = 48  # bits of an operand
MAX_INTERVAL = 1024  # that can be asked for

# Any other name that starts with "tepal." is refused as a misspelling.
KNOWN = tuple(x for key, x in dict(globals()).items() if key.isupper() and str(x).startswith("tepal."))


def integers(attribute: Attribute | None, name: str, at: Operation) -> list[int]:
    """One integer, an array of them, or none."""
    if attribute is None:
        return []
    items = attribute.data if isinstance(attribute, ArrayAttr) else [attribute]
    numbers = [item.value.data for item in items if isinstance(item, IntegerAttr)]
    if len(numbers) < len(items):
        raise TepalError(f"{name} must be an integer or an array of integers, not {attribute}", at)
    return numbers


def given_factors(loop: Operation, count: int) -> list[int]:
    """Those of a loop with `count` induction variables: none, the last variable's, or one for each."""
    factors = integers(loop.attributes.get(FACTOR), FACTOR, loop)
    if len(factors) not in (0, 1, count):
        raise TepalError(f"expected one factor, or {count}: one for each variable of the loop", loop)
    return factors


def number(op: Operation, name: str) -> int | None:
    return next(iter(integers(op.attributes.get(name), name, op)), None)


def settings_of(op: Operation) -> dict[str, Attribute]:
    """The attributes that an op which stands in for `op` takes over: all that are not its dialect's own."""
    return {key: value for key, value in op.attributes.items() if "." in key}


def labels_of(loop: Operation) -> list[str]:
    labels = loop.attributes.get(LABEL)
    return labels.data.split() if isinstance(labels, StringAttr) else []


def note_of(op: Operation) -> str:
    note = op.attributes.get(NOTE)
    return note.data if isinstance(note, StringAttr) else ""


def mark(op: Operation, name: str, value: int | str) -> None:
    op.attributes[name] = StringAttr(value) if isinstance(value, str) else IntegerAttr(value, i64)


def flushes_subnormals(op: Operation) -> bool:
    top = op.get_toplevel_object()
    return isinstance(top, Operation) and FLUSH in top.attributes


def may_flush(op: Operation) -> bool:
    """Also if it is in no module yet."""
    return flushes_subnormals(op) or not isinstance(op.get_toplevel_object(), ModuleOp)


def allow_reassociation(op: object) -> None:
    """Lets the passes regroup `op`, if it is a float sum, difference or product."""
    if isinstance(op, arith.AddfOp | arith.SubfOp | arith.MulfOp):
        flags = op.properties.get("fastmath")
        earlier = flags.data if isinstance(flags, arith.FastMathFlagsAttr) else ()
        op.properties["fastmath"] = arith.FastMathFlagsAttr([*earlier, FastMathFlag.REASSOC])


@dataclass(frozen=True)
class Remark:
    """What the report says of a line of the source."""

    place: Place | None
    text: str


def remark(op: Operation, text: str, name: str = REMARKS) -> None:
    """Tells the report what a pass has made of `op`. The function keeps it, so `op` may then be erased."""
    place, function = place_of(op) or Place("", 0, 0), op
    while not isinstance(function, FuncOp) and (parent := function.parent_op()):
        function = parent
    numbers = (IntegerAttr(each, i64) for each in (place.line, place.column))
    entry = ArrayAttr[Attribute]([StringAttr(text), StringAttr(place.file), *numbers])
    if entry not in (earlier := _entries(function, name)):
        function.attributes[name] = ArrayAttr([*earlier, entry])


def remarks_of(function: Operation, name: str = REMARKS) -> list[Remark]:
    remarks = []
    for entry in _entries(function, name):
        match entry:
            case ArrayAttr(data=(StringAttr(data=text), StringAttr(data=file), *rest)) if len(rest) == 2:
                line, column = integers(ArrayAttr(rest), name, function)
                remarks.append(Remark(Place(file, line, column) if line else None, text))
    return remarks


def _entries(function: Operation, name: str) -> tuple[Attribute, ...]:
    entries = function.attributes.get(name)
    return entries.data if isinstance(entries, ArrayAttr) else ()
