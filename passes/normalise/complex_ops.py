"""The `complex` ops on pairs of scalars, by the recipes that the reference run follows too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import cast

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, Operation, SSAValue

from ...ir.constants import integer_of, part_type
from ...ir.dialects import arith, complex, math, scf
from ...ir.semantics import complexes
from ..rewriting.emit import SCALAR_OPS, Emitter

_Pair = tuple[SSAValue, SSAValue]


@dataclass(frozen=True)
class RecipeSteps:
    """Emits the steps of a complex op's recipe. With no fast-math flags, they round as the reference does."""

    emitter: Emitter
    kind: Attribute

    def __call__(self, name: str, *operands: SSAValue) -> SSAValue:
        return self.emitter.op(SCALAR_OPS[name], *operands, to=operands[-1].type)

    def constant(self, value: float) -> SSAValue:
        return self.emitter.number(value, self.kind)

    def compare(self, predicate: str, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.emitter.compare(predicate, a, b)


def _by_recipe(emitter: Emitter, op: Operation, *operands: Sequence[SSAValue]) -> Sequence[SSAValue]:
    arguments = [tuple(parts) if len(parts) == 2 else parts[0] for parts in operands]
    result = complexes.RECIPES[op.name](RecipeSteps(emitter, part_type(op.operands[0].type)), *arguments)
    return [result] if isinstance(result, SSAValue) else result


def _constant(emitter: Emitter, op: complex.ConstantOp) -> Sequence[SSAValue]:
    return [emitter.constant(part) for part in op.value]


def _power(emitter: Emitter, op: complex.PowiOp, base: Sequence[SSAValue], _: Sequence[SSAValue]) -> _Pair:
    do = RecipeSteps(emitter, part_type(op.lhs.type))
    if (exponent := integer_of(op.rhs)) is not None:
        return complexes.power(do, _pair(base), exponent)
    raised = cache(partial(_raised, do, emitter.op(math.AbsIOp, op.rhs)))
    negative = emitter.compare("slt", op.rhs, 0)
    inverse = complexes.reciprocal_power(do, _pair(base), raised)
    return _choose(emitter, negative, inverse, raised(_pair(base)))


def _raised(do: RecipeSteps, count: SSAValue, base: _Pair) -> _Pair:
    emitter, one = do.emitter, (do.constant(1), do.constant(0))
    loop, test, body = emitter.repeat([count, emitter.number(0, i1), *one, *base])
    test.insert(scf.ConditionOp(test.compare("ne", test.arguments[0], 0), *test.arguments))
    (rest, started, *parts), step = body.arguments, RecipeSteps(body, do.kind)
    product, square = _pair(parts[:2]), _pair(parts[2:])
    odd = body.resize(rest, i1, is_signed=False)
    # The first factor is taken as it is: multiplying by 1 + 0i would turn an infinity into a NaN.
    grown = _choose(body, started, complexes.multiply(step, product, square), square)
    halved = body.op(arith.ShRUIOp, rest, 1) if rest.type != i1 else body.number(0, i1)
    product, square = _choose(body, odd, grown, product), complexes.multiply(step, square, square)
    body.finish([halved, body.op(arith.OrIOp, started, odd), *product, *square])
    return _pair(loop.results[2:4])


def _pair(parts: Sequence[SSAValue]) -> _Pair:
    return cast(_Pair, tuple(parts))


def _choose(emitter: Emitter, condition: SSAValue, chosen: _Pair, otherwise: _Pair) -> _Pair:
    return _pair([emitter.select(condition, *each) for each in zip(chosen, otherwise, strict=True)])


COMPLEX_OPS: dict[str, Callable[..., Sequence[SSAValue]]] = {
    **dict.fromkeys(complexes.RECIPES, _by_recipe),
    "complex.constant": _constant,
    "complex.powi": _power,
}
