"""Translates the ops that compute values: constants, scalar and complex arithmetic, and indices."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import repeat
from typing import Any

from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    IndexType,
    UnrealizedConversionCastOp,
    VectorType,
    i1,
)
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from ...ir.constants import constant_bits, dense_bits, part_type
from ...ir.dialects import affine, arith, complex, daphne, llvm, ub
from ...ir.errors import TepalError
from ...ir.reductions import COMBINERS
from ...ir.semantics import Scalar, complexes
from ...ir.semantics.scalars import fitted
from ...ir.types import bit_width, element_type, is_array, is_float, is_integer, is_unsigned, shape_of
from .affine_maps import extreme
from .program import Transcript, Translator
from .runtime import Fault, shape_text
from .storage import View, decode, zero


def translate_scalar(program: Transcript, op: Operation) -> None:
    scalar = Scalar.of(op)
    if scalar is None:
        raise TepalError(f"the reference run has no meaning for '{op.name}'", op)
    operands = program.names(op.operands)
    if isinstance(op.operands[0].type, VectorType):
        each = program.invoke(map, program.constant(program.meaning(scalar)), *operands)
        program.define(op, f"zip(*{each})" if len(op.results) > 1 else f"tuple({each})")
    else:
        program.define(op, program.apply(scalar, operands))


def combination(program: Transcript, kind: str, type: Attribute, total: str, value: str) -> str:
    """The source of one step of a reduction."""
    if (combiner := COMBINERS[kind]) is None:
        return value
    scalar = Scalar.uniform(combiner.name, element_type(type))
    if isinstance(type, VectorType):
        return f"tuple(map({program.constant(program.meaning(scalar))}, {total}, {value}))"
    return program.apply(scalar, [total, value])


def _constant(program: Transcript, op: arith.ConstantOp | daphne.ConstantOp | complex.ConstantOp) -> None:
    if isinstance(op, complex.ConstantOp):
        patterns = [constant_bits(part) for part in op.value]
    else:
        patterns = (
            dense_bits(op.value) if isa(op.value, DenseIntOrFPElementsAttr) else [constant_bits(op.value)]
        )
    value = decode(patterns, op.results[0].type)[0]
    program.define(op, str(value) if isinstance(value, int) else program.constant(value))


def _undefined(program: Transcript, op: llvm.UndefOp | ub.PoisonOp) -> None:
    if is_array(type := op.results[0].type):
        rank = len(shape_of(type))
        program.define(op, program.constant(View([None], 0, (0,) * rank, (0,) * rank)))
    else:
        program.define(op, program.constant(zero(type)))


def _reinterpret(program: Transcript, op: UnrealizedConversionCastOp) -> None:
    """Between a matrix and a memref, or between integers that differ only in signedness."""

    def layout(type: Attribute) -> object:
        element = element_type(type)
        return is_array(type), len(shape_of(type)), bit_width(element) if is_integer(element) else element

    if list(map(layout, op.operand_types)) != list(map(layout, op.result_types)):
        raise TepalError("this cast changes how its values are held, so it has no meaning", op)
    program.assign(op.results, program.names(op.operands))


@dataclass(frozen=True)
class _Numbers:
    """Runs the recipes of complex arithmetic."""

    type: Attribute
    meaning: Callable[[str, int], Callable[..., Any]]  # by name and arity

    def __call__(self, name: str, *operands: Any) -> Any:
        return self.meaning(name, len(operands))(*operands)

    def constant(self, value: float) -> float:
        return value

    def compare(self, predicate: str, a: Any, b: Any) -> Any:
        return Scalar("arith.cmpf", (self.type, self.type), (i1,), predicate).function()(a, b)


def _complex(program: Transcript, op: Operation) -> None:
    recipe = complexes.power if isinstance(op, complex.PowiOp) else complexes.RECIPES[op.name]
    part = part_type(op.operands[0].type)
    numbers = _Numbers(
        part, cache(lambda name, arity: program.meaning(Scalar.uniform(name, part, arity), op))
    )
    program.define(op, program.invoke(partial(recipe, numbers), *program.names(op.operands)))


def _matrix_remainder(program: Transcript, op: daphne.EwModOp) -> None:
    type = op.result.type.element_type
    name = "arith.remf" if is_float(type) else "arith.remui" if is_unsigned(type) else "arith.remsi"
    remainder = Scalar.uniform(name, type).function()

    def apply(matrix: View, divisor: Any) -> View:
        if isinstance(divisor, View) and divisor.sizes != matrix.sizes:
            raise Fault(
                f"the matrices differ in shape: {shape_text(matrix.sizes)} and {shape_text(divisor.sizes)}"
            )
        divisors = divisor.elements() if isinstance(divisor, View) else repeat(divisor)
        return View.dense(list(map(remainder, matrix.elements(), divisors)), matrix.sizes)

    program.define(op, program.invoke(apply, *program.names(op.operands)))


def _map(program: Transcript, op: affine.ApplyOp | affine.MinOp | affine.MaxOp) -> None:
    value = extreme(program, "min" if isinstance(op, affine.MinOp) else "max", op.map.data, op.operands)
    program.define(op, fitted(value, IndexType()))


def _linearize(program: Transcript, op: affine.LinearizeIndexOp) -> None:
    total, *digits = program.names(op.multi_index)
    result = program.name(op.linear_index)
    program.define(op, total)
    for digit, radix in zip(digits, program.names(op.radices()), strict=True):
        program.define(op, fitted(f"{result} * {radix} + {digit}", IndexType()))


def _delinearize(program: Transcript, op: affine.DelinearizeIndexOp) -> None:
    first, *digits = program.names(op.multi_index)
    program.emit(f"{first} = {program.name(op.linear_index)}")
    for digit, radix in reversed(list(zip(digits, program.names(op.radices()), strict=True))):
        program.emit(f"{first}, {digit} = divmod({first}, {radix})")


TRANSLATORS: dict[type[Operation], Translator] = {
    **dict.fromkeys(complex.DIALECT.operations, _complex),
    **dict.fromkeys((arith.ConstantOp, daphne.ConstantOp, complex.ConstantOp), _constant),
    **dict.fromkeys((llvm.UndefOp, ub.PoisonOp), _undefined),
    **dict.fromkeys((affine.ApplyOp, affine.MinOp, affine.MaxOp), _map),
    affine.LinearizeIndexOp: _linearize,
    affine.DelinearizeIndexOp: _delinearize,
    daphne.EwModOp: _matrix_remainder,
    UnrealizedConversionCastOp: _reinterpret,
}
