"""Kernels with no single right answer, and the software run of the hardware's own algorithms for them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Operation

from ..backend.arithmetic import software
from ..ir import affine, arith
from ..ir.functions import clone, top_function
from ..ir.types import is_float
from .arrays import arguments, from_bits, results, to_bits
from .reference import execute

# The passes may turn these into other ops that round differently.
_REWRITTEN = frozenset({"math.powf", "math.fpowi", "complex.powi"})


def algorithms_of(source: ModuleOp, normalised: ModuleOp) -> ModuleOp | None:
    """The IR whose software run the hardware must match; None if it must match the source's.

    Where the passes may reorder float operations this is `normalised` itself, which they go on to change.
    """
    if any(map(_reassociates, normalised.walk())):
        return normalised
    if any(map(software, normalised.walk())) or any(op.name in _REWRITTEN for op in source.walk()):
        return clone(normalised)
    return None


def _reassociates(op: Operation) -> bool:
    if isinstance(flags := op.properties.get("fastmath"), arith.FastMathFlagsAttr):
        return FastMathFlag.REASSOC in flags.data
    return isinstance(op, affine.ParallelOp) and any(is_float(result.type) for result in op.results)


def run_algorithms(normalised: ModuleOp, inputs: Mapping[str, Sequence[int]]) -> dict[str, list[int]]:
    """The outputs' bit patterns. Those of the inputs are the source's, whatever their types have become."""
    function = top_function(normalised)
    given = {
        f.key: from_bits(inputs[f.key], f.type, cast(Sequence[int], f.shape)) for f in arguments(function)
    }
    outputs = execute(normalised, given, overrides=software).outputs
    fields = [field for field in arguments(function) + results(function) if field.key in outputs]
    return {field.key: to_bits(outputs[field.key], field.type) for field in fields}
