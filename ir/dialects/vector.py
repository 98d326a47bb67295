"""The part of the `vector` dialect that tepal reads."""

from xdsl.dialects.vector import (
    BroadcastOp,
    CombiningKindAttr,
    ExtractOp,
    FMAOp,
    InsertOp,
    LoadOp,
    ReductionOp,
    ShuffleOp,
    StoreOp,
    TransferReadOp,
    TransferWriteOp,
)

from ..types import is_float
from . import syntax

AccessOp = LoadOp | StoreOp | TransferReadOp | TransferWriteOp


def combiner_name(op: ReductionOp) -> str:
    """The `arith` op that a reduction repeats, such as "arith.addf"."""
    kind = op.kind.data.value
    if kind in ("add", "mul", "and", "or", "xor"):
        kind += "f" if is_float(op.dest.type) else "i"
    return f"arith.{kind}"


DIALECT = syntax.dialect("vector", globals(), CombiningKindAttr)
