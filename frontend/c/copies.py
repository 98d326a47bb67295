"""Assigning, copying and filling whole objects."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from xdsl.dialects.builtin import IntegerType

from ...ir.constants import integer_of
from ...ir.dialects import arith
from ...passes.analysis.linear import Linear
from .builder import Known, Term, known
from .context import Context
from .memory import null
from .objects import ZERO
from .operators import advanced, convert
from .types import Arithmetic, Array, Float, Pointer, Record, Type, scalars_in, unsigned, words_of
from .values import Address, Number, Value

BYTE = unsigned(8)
_MAX_UNROLLED = 16  # scalars; more are copied by a loop


def member(address: Address, offset: int, type: Type) -> Address:
    return address.moved(type, lambda at: at.member(offset, type))


def assign(t: Context, target: Address, value: Value) -> None:
    """`value` has the type of `target`."""
    assert value is not None
    if isinstance(value, Address) and isinstance(target.type, Record | Array):
        _each_scalar(t, lambda to, source: _move(t, to, source), target, replace(value, type=target.type))
    else:
        t.note_set(target)
        t.memory.store(target, value)


def clear(t: Context, target: Address) -> None:
    _each_scalar(t, lambda to: _spread(t, to, known(0, BYTE.ir)), target)


def _move(t: Context, target: Address, source: Address) -> None:
    t.memory.store(target, t.memory.load(source))


def _spread(t: Context, target: Address, byte: Term) -> None:
    """Each byte of the scalar `target` becomes `byte`."""
    b, type = t.b, target.type
    if isinstance(type, Pointer):
        b.require(b.compare("eq", byte, 0), "this fills a pointer with something other than zeros")
        return t.memory.store(target, null(type.target))
    if not isinstance(type, Arithmetic):
        return None
    start = target.positions[0].from_root().offset % 8 if target.positions else 0  # of a bit field
    count = -(-(start + type.size) // 8)
    bits = b.op(arith.MuliOp, b.resize(byte, IntegerType(8 * count)), (1 << 8 * count) // 255)
    bits = b.op(arith.ShRUIOp, bits, start) if start else bits
    term = b.op(arith.BitcastOp, bits, to=type.ir) if isinstance(type, Float) else b.resize(bits, type.ir)
    t.memory.store(target, Number(type, term))


def _each_scalar(t: Context, act: Callable[..., None], *objects: Address, in_loop: bool = False) -> None:
    """Calls `act` with the like scalars of some objects of one type."""
    type = words_of(objects[0].type) or objects[0].type
    if isinstance(type, Array):
        firsts = [each.first_element(type.element) for each in objects]
        _each_element(t, act, Linear(type.length or 0), *firsts, in_loop=in_loop)
    elif isinstance(type, Record):
        for field in type.fields:
            _each_scalar(t, act, *(member(x, field.offset, field.type) for x in objects), in_loop=in_loop)
    else:
        act(*(replace(each, type=type) for each in objects))


def _each_element(
    t: Context,
    act: Callable[..., None],
    count: Linear,
    *firsts: Address,
    is_backward: bool = False,
    in_loop: bool = False,
) -> None:
    def visit(position: Linear, in_loop: bool) -> None:
        index = count - 1 - position if is_backward else position
        _each_scalar(t, act, *(advanced(each, index) for each in firsts), in_loop=in_loop)

    most = 1 if in_loop else max(_MAX_UNROLLED // max(scalars_in(firsts[0].type), 1), 1)
    if count.constant is not None and count.offset <= most:
        for position in range(count.offset):
            visit(Linear(position), in_loop)
        return
    with t.b.emit.nest([count]) as (body, (position,)), t.b.inside(body.point.block):
        visit(position, True)


def length_of(t: Context, term: Term) -> Linear:
    """A number of bytes, with any constant factor, as in `n * sizeof(int)`, kept apart."""
    if not isinstance(term, Known) and isinstance(product := term.owner, arith.MuliOp):
        for factor, other in (product.operands, product.operands[::-1]):
            if (constant := integer_of(factor) or 0) > 0:
                return length_of(t, other) * constant
    return t.b.form(term)


def _unit(target: Address, length: Linear, *, is_whole: bool = True) -> Type:
    """What to write at a time: the type that is there, or with `is_whole` its rows too."""
    types = {at.part.type if at.offset == ZERO else BYTE for at in target.positions}
    type = types.pop() if len(types) == 1 else BYTE
    while isinstance(type, Array) and not (is_whole and type.size and length * 8 % type.size == ZERO):
        type = type.element
    return type if type.size % 8 == 0 and type.size else BYTE


def _in_units(
    t: Context,
    act: Callable[..., None],
    length: Linear,
    unit: Type,
    *objects: Address,
    is_backward: bool = False,
) -> None:
    """All the whole units in `length` bytes, and the bytes that are left."""
    size = unit.size // 8
    count, rest = length // size, length % size
    runs = [(count, [_as(each, unit) for each in objects])]
    runs.append((rest, [advanced(_as(each, BYTE), count * size) for each in objects]))
    for count, firsts in runs[::-1] if is_backward else runs:
        _each_element(t, act, count, *firsts, is_backward=is_backward)


def _as(address: Address, type: Type) -> Address:
    return address.moved(type, lambda at: at.taken_as(type).flat())


def fill(t: Context, target: Address, byte: Value, length: Linear) -> None:
    value = convert(t.b, byte, BYTE)
    assert isinstance(value, Number)
    _in_units(t, lambda to: _spread(t, to, value.term), length, _unit(target, length), target)


def copy(t: Context, target: Address, source: Address, length: Linear, *, may_overlap: bool) -> None:
    def run(unit: Type, is_backward: bool) -> None:
        _in_units(t, lambda *pair: _move(t, *pair), length, unit, target, source, is_backward=is_backward)

    b, owners = t.b, [{at.part.owner for at in each.positions} for each in (target, source)]
    if owners[0].isdisjoint(owners[1]):
        return run(_unit(target, length), False)
    (owner, to), (other, start) = (t.memory.owner_and_offset(each, 8) for each in (target, source))
    ahead = b.op(arith.SubiOp, to, start)
    clobbers = b.both(b.compare("sgt", ahead, 0), b.compare("slt", ahead, b.index(length)))
    clobbers = b.both(b.compare("eq", owner, other), clobbers)
    unit = _unit(target, length, is_whole=False)
    unit = unit if unit == _unit(source, length, is_whole=False) else BYTE
    if not may_overlap:
        b.require(b.negated(clobbers), "the two ranges of this memcpy overlap; use memmove")
        return run(unit, False)
    b.when(clobbers, lambda: run(unit, True))
    b.when(b.negated(clobbers), lambda: run(unit, False))
