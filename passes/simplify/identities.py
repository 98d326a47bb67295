"""Exact identities of single ops. Each rule gives a simpler value for the op's result, or None."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import cast

from xdsl.dialects.builtin import FloatAttr, MemRefType, i1
from xdsl.ir import Operation, SSAValue

from ...ir.constants import constant_of, integer_of
from ...ir.dialects import arith, memref
from ...ir.marks import may_flush
from ...ir.types import ScalarType, bit_width, is_float
from ..analysis.effects import DIVISIONS
from ..rewriting.emit import SCALAR_OPS, Emitter

_Rule = Callable[[Operation], SSAValue | int | None]

_OPPOSITES = {"eq": "ne", "slt": "sge", "sle": "sgt", "ult": "uge", "ule": "ugt"}
_OPPOSITES |= {opposite: predicate for predicate, opposite in _OPPOSITES.items()}

_MOST_CONDITIONS = 4  # of a choice among constants that an op is folded into

COMMUTATIVE = frozenset(
    f"arith.{name}" for name in ("addi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui")
)


def _binary(
    *,
    neutral: int | None = None,
    gives: dict[int, int] | None = None,
    twice: str = "",
    then: _Rule | None = None,
) -> _Rule:
    """`neutral` on the right leaves the left; other constants there fix the result, as `gives` says.

    `twice` is the result for equal operands: "same" or "zero".
    """

    def rule(op: Operation) -> SSAValue | int | None:
        left, right = op.operands
        if (constant := integer_of(right)) is not None:
            if constant == neutral:
                return left
            if gives and constant in gives:
                return gives[constant]
        if left is right and twice:
            return left if twice == "same" else 0
        return then(op) if then else None

    return rule


def _add_constants(op: Operation) -> SSAValue | None:
    """(x + a) + b is x + (a + b)."""
    inner, outer = op.operands[0].owner, integer_of(op.operands[1])
    if outer is None or not isinstance(inner, arith.AddiOp) or (first := integer_of(inner.rhs)) is None:
        return None
    return Emitter.before(op).op(arith.AddiOp, inner.lhs, first + outer)


def _negate_comparison(op: Operation) -> SSAValue | None:
    test = op.operands[0].owner
    if integer_of(op.operands[1]) != -1 or not isinstance(test, arith.CmpiOp):
        return None
    return Emitter.before(op).compare(_OPPOSITES[test.mnemonic], test.lhs, test.rhs)


def _compare(op: Operation) -> SSAValue | int | None:
    (left, right), predicate = op.operands, cast(arith.CmpiOp, op).mnemonic
    if left is right:
        return int(predicate == "eq" or predicate[1:] in ("le", "ge"))
    # C front ends widen a truth value, then compare it with zero.
    source = left.owner.operands[0] if isinstance(left.owner, arith.ExtUIOp | arith.ExtSIOp) else left
    if source.type != i1 or predicate not in ("eq", "ne") or integer_of(right) != 0:
        return None
    return source if predicate == "ne" else Emitter.before(op).op(arith.XOrIOp, source, -1)


def _select(op: Operation) -> SSAValue | None:
    condition, chosen, otherwise = op.operands
    if chosen is otherwise:
        return chosen
    if (known := integer_of(condition)) is not None:
        return chosen if known else otherwise
    test = condition.owner
    if isinstance(test, arith.CmpiOp) and {chosen, otherwise} == {*test.operands} and len(test.mnemonic) == 3:
        is_least = (test.mnemonic[1] == "l") == (chosen is test.lhs)
        return Emitter.before(op).op(
            SCALAR_OPS[f"arith.{'min' if is_least else 'max'}{test.mnemonic[0]}i"], chosen, otherwise
        )
    return truth_value(Emitter.before(op), condition, chosen, otherwise)


def truth_value(
    emitter: Emitter, condition: SSAValue, chosen: SSAValue, otherwise: SSAValue
) -> SSAValue | None:
    """A choice between the constants 1 and 0, written without the choice."""
    pair = integer_of(chosen), integer_of(otherwise)
    one = -1 if chosen.type == i1 else 1
    if pair not in ((one, 0), (0, one)):
        return None
    truth = condition if pair[0] else emitter.op(arith.XOrIOp, condition, -1)
    return emitter.resize(truth, chosen.type, is_signed=False)


def _undo_cast(op: Operation) -> SSAValue | None:
    """Casting back what a cast kept whole."""
    inner = op.operands[0].owner
    if not isinstance(inner, Operation) or inner.name not in _WIDENINGS:
        return None
    source = inner.operands[0]
    whole = source.type == op.results[0].type and bit_width(source.type) <= bit_width(inner.results[0].type)
    return source if whole else None


_WIDENINGS = ("arith.extsi", "arith.extui", "arith.index_cast", "arith.index_castui")


def _float_neutral(spelling: str) -> _Rule:
    def rule(op: Operation) -> SSAValue | None:
        right = constant_of(op.operands[1])
        is_neutral = isinstance(right, FloatAttr) and repr(right.value.data) == spelling
        return op.operands[0] if is_neutral and not may_flush(op) else None

    return rule


def _involution(op: Operation) -> SSAValue | None:
    inner = op.operands[0].owner
    return inner.operands[0] if isinstance(inner, Operation) and inner.name == op.name else None


def _among_constants(op: Operation) -> SSAValue | None:
    """An op on choices among constants is a choice among its results, which needs no unit."""
    conditions: dict[SSAValue, None] = {}
    pending = list(op.operands)
    for value in pending:  # which grows
        if isinstance(choice := value.owner, arith.SelectOp) and len(pending) < 1 << _MOST_CONDITIONS + 2:
            conditions[choice.cond] = None
            pending += choice.operands[1:]
        elif constant_of(value) is None:
            return None
    emitter = Emitter.before(op)

    def given(held: Mapping[SSAValue, bool], value: SSAValue) -> SSAValue:
        while isinstance(choice := value.owner, arith.SelectOp) and choice.cond in held:
            value = choice.lhs if held[choice.cond] else choice.rhs
        return value

    def result(held: Mapping[SSAValue, bool]) -> SSAValue:
        operands = [given(held, value) for value in op.operands]
        if choice := next((x.owner for x in operands if isinstance(x.owner, arith.SelectOp)), None):
            return emitter.select(
                choice.cond, *(result({**held, choice.cond: side}) for side in (True, False))
            )
        return emitter.insert(op.clone(dict(zip(op.operands, operands, strict=True)))).results[0]

    return result({}) if 0 < len(conditions) <= _MOST_CONDITIONS else None


def _dimension(op: Operation) -> SSAValue | int | None:
    source, axis = op.operands[0], integer_of(op.operands[1])
    while isinstance(source.owner, memref.CastOp):
        source = source.owner.operands[0]
    shape = source.type.get_shape() if isinstance(source.type, MemRefType) else ()
    if axis is None or axis not in range(len(shape)):
        return None
    if shape[axis] >= 0:
        return shape[axis]
    if isinstance(source.owner, memref.Allocation):
        return source.owner.operands[sum(size < 0 for size in shape[:axis])]
    return None


_RULES: dict[str, _Rule] = {
    "arith.addi": _binary(neutral=0, then=_add_constants),
    "arith.subi": _binary(neutral=0, twice="zero"),
    "arith.muli": _binary(neutral=1, gives={0: 0}),
    "arith.andi": _binary(neutral=-1, gives={0: 0}, twice="same"),
    "arith.ori": _binary(neutral=0, gives={-1: -1}, twice="same"),
    "arith.xori": _binary(neutral=0, twice="zero", then=_negate_comparison),
    **{f"arith.{name}": _binary(neutral=0) for name in ("shli", "shrsi", "shrui")},
    **{name: _binary(gives={1: 0}) if "rem" in name else _binary(neutral=1) for name in DIVISIONS},
    **{f"arith.{name}": _binary(twice="same") for name in ("minsi", "maxsi", "minui", "maxui")},
    **{f"arith.{name}": _undo_cast for name in ("trunci", "index_cast", "index_castui")},
    "arith.cmpi": _compare,
    "arith.select": _select,
    "arith.addf": _float_neutral("-0.0"),
    "arith.subf": _float_neutral("0.0"),
    "arith.mulf": _float_neutral("1.0"),
    "arith.divf": _float_neutral("1.0"),
    "arith.negf": _involution,
    "memref.dim": _dimension,
}


def simpler(op: Operation) -> SSAValue | None:
    """A value equal to the result of `op`. Any new ops that it takes are put before `op`."""
    rule, types = _RULES.get(op.name), (*op.operand_types, *op.result_types)
    is_costly = op.name == "arith.muli" or (rule is not _select and any(map(is_float, types)))
    is_scalar = len(op.results) == 1 and all(isinstance(each, ScalarType) for each in types)
    if is_costly and is_scalar and (chosen := _among_constants(op)):
        return chosen
    if rule is None or not (isinstance(op.results[0].type, ScalarType) or rule is _select):
        return None
    commutes = op.name in COMMUTATIVE or op.name in ("arith.addf", "arith.mulf")
    if commutes and constant_of(op.operands[0]) is not None:
        op.operands = op.operands[::-1]
    found = rule(op)
    return Emitter.before(op).number(found, op.results[0].type) if isinstance(found, int) else found
