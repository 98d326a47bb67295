"""Seeded random inputs on which an unknown kernel is likely to run to its end."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from random import Random

import numpy as np
from xdsl.dialects.builtin import IndexType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...ir.constants import part_type
from ...ir.dialects import cf
from ...ir.errors import TepalError
from ...ir.functions import call_order, functions, top_function
from ...ir.types import bit_width, element_type, is_array, is_float, shape_of
from ...passes.analysis.effects import DIVISIONS
from ..flows import Vertex, data_flows, sources_of
from ..reference import StepLimitError, execute
from .arrays import Field, arguments, check_shape, conform, from_bits

_LARGEST = 256  # of a value used as a bound or an index
_PACKET = 256  # the items in an input stream
_TRIAL_STEPS = 200_000

# The operands, by op, for which most values of their type have no meaning, or one of no interest.
_FIRST, _SECOND = slice(0, 1), slice(1, 2)
_DELICATE: dict[str, slice] = {
    **dict.fromkeys((*DIVISIONS, "arith.shli", "arith.shrsi", "arith.shrui"), _SECOND),
    **{f"math.{name}": _FIRST for name in ("sqrt", "rsqrt", "log", "log2", "log10", "powf")},
    **dict.fromkeys(("math.ipowi", "math.fpowi", "complex.powi", "daphne.ewMod"), _SECOND),
    **dict.fromkeys(("scf.condition", "cf.cond_br", "cf.switch"), _FIRST),
    "scf.for": slice(0, 3),
    "enzyme.binomial_progress": slice(0, 2),
}


def random_inputs(
    module: ModuleOp,
    *,
    top: str | None = None,
    sizes: Mapping[str, Sequence[int]] | None = None,
    seed: int = 0,
) -> dict[str, np.ndarray]:
    """An input for each argument, keyed "arg0" and so on. `sizes` gives the shapes of those with a `?`.

    Integers take any value of their type, and floats lie between -1 and 1. But what reaches an index, a loop
    bound, a divisor or a root is small and positive, and shrinks until a short trial run meets no fault.
    So is what reaches an assertion, if that fails otherwise.
    """
    function = top_function(module, top)
    fields = arguments(function)
    shapes = [_shape(field, (sizes or {}).get(field.key), function) for field in fields]
    ops = [op for callee in call_order(module, function) for op in callee.walk()]
    checked = [op.arg for op in ops if isinstance(op, cf.AssertOp)]
    delicate, doubtful = (_delicate_values(ops, functions(module), more) for more in ([], checked))

    def draw(small: set[Vertex], bound: int) -> dict[str, np.ndarray]:
        random = Random(seed)
        return {
            field.key: _draw(random, field, shape, bound if argument in small else None)
            for field, shape, argument in zip(fields, shapes, function.args, strict=True)
        }

    local = [shape_of(value.type) for op in ops for value in op.results if is_array(value.type)]
    largest = min([_LARGEST, *(size for shape in shapes + local for size in shape if size and size > 1)])
    trials = [(doubtful, bound) for bound in _shrinking(largest) if not doubtful.isdisjoint(function.args)]
    if any(each in doubtful and each not in delicate for each in function.args):
        trials.insert(0, (delicate, largest))
    for small, bound in trials:
        inputs = draw(small, bound)
        try:
            execute(module, inputs, top=top, max_steps=_TRIAL_STEPS)
        except StepLimitError:
            if small is not doubtful:  # an assertion may yet fail
                continue
        except TepalError:
            continue
        return inputs
    return draw(doubtful, largest)


def _shrinking(largest: int) -> Iterator[int]:
    yield from dict.fromkeys([largest, largest - 1, *(largest >> halvings for halvings in range(1, 10))])


def _shape(field: Field, given: Sequence[int] | None, function: FuncOp) -> tuple[int, ...]:
    if field.stream:
        return (_PACKET if field.stream == "in" else 0,)
    shape = field.shape if given is None else (*given, *shape_of(element_type(field.type)))
    known = tuple(size for size in shape if size is not None)
    if len(known) < len(shape):
        raise TepalError(f"{field} has a `?` size; give it with --data, or in the settings file", function)
    try:
        check_shape(known, field)
    except ValueError as error:
        raise TepalError(f"{field} {error}", function) from None
    return known


def _draw(random: Random, field: Field, shape: tuple[int, ...], bound: int | None) -> np.ndarray:
    """A lone integer equals `bound`, as a trip count would, and those of an array lie below it."""
    part = part_type(field.scalar)
    count, width = prod(shape) * (1 if part == field.scalar else 2), bit_width(part)
    if is_float(part):
        low = -1 if bound is None else 0.25
        parts = np.array([random.uniform(low, 1) for _ in range(count)], np.float64)
        return conform((parts if part == field.scalar else parts.view(np.complex128)).reshape(shape), field)
    if bound is None or width == 1:
        patterns = [random.getrandbits(width) for _ in range(count)]
    else:
        bound = min(bound, (1 << width - 1) - 1)
        patterns = [
            random.randint(min(bound, 1), max(bound - 1, min(bound, 1))) if shape else bound
            for _ in range(count)
        ]
    return from_bits(patterns, field.type, shape)


def _delicate_values(
    ops: Sequence[Operation], known: Mapping[str, FuncOp], more: Sequence[Vertex]
) -> set[Vertex]:
    """All that may reach an index or a delicate operand, through values or through memory."""
    operands = [value for op in ops for value in op.operands[_DELICATE.get(op.name, slice(0))]]
    indices = [value for op in ops for value in op.operands if value.type == IndexType()]
    return sources_of([*operands, *indices, *more], (edge for op in ops for edge in data_flows(op, known)))
