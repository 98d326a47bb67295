"""Which ops may be moved, merged or dropped."""

from __future__ import annotations

from xdsl.ir import Operation

from ...ir.constants import integer_of

_PURE_DIALECTS = ("arith.", "math.", "complex.")
_PURE = frozenset(
    {
        "affine.apply",
        "affine.delinearize_index",
        "affine.linearize_index",
        "affine.max",
        "affine.min",
        "enzyme.binomial_progress",
        "llvm.mlir.undef",
        "memref.cast",
        "memref.collapse_shape",
        "memref.dim",
        "memref.expand_shape",
        "memref.extract_strided_metadata",
        "memref.get_global",
        "memref.memory_space_cast",
        "memref.reinterpret_cast",
        "memref.subview",
        "ub.poison",
        "vector.broadcast",
        "vector.extract",
        "vector.fma",
        "vector.insert",
        "vector.reduction",
        "vector.shuffle",
    }
)
DIVISIONS = frozenset(
    f"arith.{name}" for name in ("divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui")
)


def is_pure(op: Operation) -> bool:
    """Whether the results of `op` follow from its operands, and are all that it gives."""
    return op.name.startswith(_PURE_DIALECTS) or op.name in _PURE


def is_speculatable(op: Operation) -> bool:
    """Whether `op` may also run where the source would not have run it."""
    if op.name in DIVISIONS:
        return integer_of(op.operands[1]) not in (None, 0, -1)
    return is_pure(op) and op.name != "math.ipowi"
