"""C's conversions and operators, on numbers and on pointers."""

from __future__ import annotations

from math import gcd

from xdsl.ir import Operation

from ...ir.dialects import arith
from ...passes.analysis.linear import Linear
from .builder import FALSE, Builder, Known, Term, known
from .memory import Memory, null
from .types import BOOL, LONG, VOID, Arithmetic, Array, Float, Integer, Opaque, Pointer, Record, Type
from .values import Address, Number, Value

# The op for floats, for signed integers and for unsigned ones.
_ARITHMETIC: dict[str, tuple[type[Operation] | None, type[Operation], type[Operation]]] = {
    "+": (arith.AddfOp, arith.AddiOp, arith.AddiOp),
    "-": (arith.SubfOp, arith.SubiOp, arith.SubiOp),
    "*": (arith.MulfOp, arith.MuliOp, arith.MuliOp),
    "/": (arith.DivfOp, arith.DivSIOp, arith.DivUIOp),
    "%": (None, arith.RemSIOp, arith.RemUIOp),
    "&": (None, arith.AndIOp, arith.AndIOp),
    "|": (None, arith.OrIOp, arith.OrIOp),
    "^": (None, arith.XOrIOp, arith.XOrIOp),
    "<<": (None, arith.ShLIOp, arith.ShLIOp),
    ">>": (None, arith.ShRSIOp, arith.ShRUIOp),
}
COMPARISONS = {
    "==": ("oeq", "eq", "eq"),
    "!=": ("une", "ne", "ne"),
    "<": ("olt", "slt", "ult"),
    "<=": ("ole", "sle", "ule"),
    ">": ("ogt", "sgt", "ugt"),
    ">=": ("oge", "sge", "uge"),
}
SHIFTS = ("<<", ">>")


def _column(type: Arithmetic) -> int:
    return 0 if isinstance(type, Float) else 1 if type.is_signed else 2


def truth(b: Builder, value: Value) -> Term:
    if isinstance(value, Address):
        is_null = FALSE if value.cases else b.negated(FALSE)
        for guard in (guard for guard, at in value.cases if at is None):
            is_null = guard if is_null == FALSE else b.op(arith.OrIOp, is_null, guard)
        return b.negated(is_null)
    value = number(b, value)
    if isinstance(value.type, Integer) and value.type.width == 1:
        return value.term
    return b.compare(COMPARISONS["!="][_column(value.type)], value.term, 0)


def number(b: Builder, value: Value) -> Number:
    if not isinstance(value, Number):
        raise b.error("tepal has no numbers for addresses; use an index" if value else "this gives no value")
    return value


def pointer(b: Builder, value: Value) -> Address:
    if isinstance(value, Number) and isinstance(value.term, Known) and not value.term.number:
        return null(VOID)
    if not isinstance(value, Address):
        raise b.error("tepal cannot make a pointer of a number; pass the memory as an array")
    return value


def convert(b: Builder, value: Value, to: Type) -> Value:
    if to is VOID:
        return None
    if isinstance(to, Opaque):
        raise b.error(to.refusal)
    if isinstance(to, Pointer):
        address, target = pointer(b, value), to.target
        keeps = target is VOID or target == address.type
        return address.moved(target, lambda at: at if keeps else at.taken_as(target))
    if isinstance(to, Record | Array):
        if not isinstance(value, Address):
            raise b.error("tepal has no casts to a union; assign to its member")
        return value
    return Number(BOOL, truth(b, value)) if to == BOOL else cast(b, number(b, value), to)


def cast(b: Builder, value: Number, to: Arithmetic) -> Number:
    source, term = value.type, value.term
    if source == to:
        return value
    if isinstance(to, Integer) and to.is_bool:
        return Number(to, truth(b, value))
    if isinstance(source, Integer):
        if isinstance(to, Integer):
            return Number(to, b.resize(term, to.ir, is_signed=source.is_signed))
        return Number(to, b.op(arith.SIToFPOp if source.is_signed else arith.UIToFPOp, term, to=to.ir))
    if isinstance(to, Float):
        return Number(to, b.op(arith.ExtFOp if to.size > source.size else arith.TruncFOp, term, to=to.ir))
    end = 1 << to.width - to.is_signed
    least = -end if to.is_signed else 0
    # One below the least may round to the least itself.
    below = known(least - 1, source.ir) if to.width < 128 else known(-float("inf"), source.ir)
    is_above = b.compare("oge" if below.number == least else "ogt", term, below)
    is_below = b.compare("olt", term, known(end if to.width < 128 else float("inf"), source.ir))
    b.require(b.both(is_above, is_below), f"this {source} is out of the range of {to}")
    return Number(to, b.op(arith.FPToSIOp if to.is_signed else arith.FPToUIOp, term, to=to.ir))


def unary(b: Builder, operator: str, value: Number) -> Number:
    if operator == "+":
        return value
    if operator == "~":
        return Number(value.type, b.op(arith.XOrIOp, value.term, -1))
    if operator != "-":
        raise b.error(f"tepal has no hardware for {operator}")
    if isinstance(value.type, Float):
        return Number(value.type, b.op(arith.NegfOp, value.term))
    return Number(value.type, b.op(arith.SubiOp, known(0, value.type.ir), value.term))


def binary(memory: Memory, operator: str, left: Value, right: Value) -> Number | Address:
    """The operands have had their usual conversions."""
    b = memory.b
    if isinstance(left, Address) and isinstance(right, Address):
        return Number(LONG, b.resize(_distance(memory, left, right), LONG.ir, is_signed=True))
    if isinstance(right, Address):
        left, right = right, left
    if isinstance(left, Address):
        count = index(b, number(b, right))
        return advanced(left, -count if operator == "-" else count)
    left, right = number(b, left), number(b, right)
    kind = _ARITHMETIC[operator][_column(left.type)]
    assert kind is not None
    other = _shift_count(b, right, left.type) if operator in SHIFTS else cast(b, right, left.type).term
    return Number(left.type, b.op(kind, left.term, other))


def index(b: Builder, value: Number) -> Linear:
    return b.form(value.term, is_signed=isinstance(value.type, Integer) and value.type.is_signed)


def advanced(address: Address, count: Linear) -> Address:
    return address.moved(address.type, lambda at: at.advanced(count, address.type))


def _shift_count(b: Builder, count: Number, shifted: Arithmetic) -> Term:
    """The hardware needs only the bits that a valid count can have."""
    assert isinstance(shifted, Integer) and isinstance(count.type, Integer)
    wide = count.term if count.type.width > LONG.width // 4 else cast(b, count, LONG).term
    width = shifted.width
    b.require(b.compare("ult", wide, width), f"the count of this shift is not from 0 to {width - 1}")
    return b.resize(b.op(arith.AndIOp, wide, (1 << (width - 1).bit_length()) - 1), shifted.ir)


def compare(memory: Memory, operator: str, left: Value, right: Value) -> Term:
    b = memory.b
    if not isinstance(left, Address) and not isinstance(right, Address):
        left, right = number(b, left), number(b, right)
        return b.compare(COMPARISONS[operator][_column(left.type)], left.term, cast(b, right, left.type).term)
    sides = pointer(b, left), pointer(b, right)
    if operator in ("==", "!=") and not all(side.positions for side in sides):
        differs = truth(b, max(sides, key=lambda side: len(side.positions)))
        return differs if operator == "!=" else b.negated(differs)
    forms = [at.from_root() for side in sides for at in side.positions]
    unit = gcd(*(by for form in forms for by in (form.offset, *form.terms.values()))) or 1
    (owner, offset), (other, its_offset) = (memory.owner_and_offset(side, unit) for side in sides)
    is_same, holds = b.compare("eq", owner, other), b.compare(COMPARISONS[operator][1], offset, its_offset)
    if operator == "==":
        return b.both(is_same, holds)
    if operator == "!=":
        return b.select(is_same, holds, b.negated(FALSE))
    b.require(is_same, "these pointers are into different objects, which have no order")
    return holds


def _distance(memory: Memory, left: Address, right: Address) -> Term:
    b = memory.b
    if not left.type.size:
        raise b.error("tepal cannot subtract pointers to rows of variable length; subtract their indices")
    (owner, offset), (other, start) = (
        memory.owner_and_offset(side, left.type.size) for side in (left, right)
    )
    b.require(b.compare("eq", owner, other), "these pointers are into different objects")
    return b.op(arith.SubiOp, offset, start)
