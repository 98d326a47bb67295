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
from xdsl.ir import Dialect

DIALECT = Dialect(
    "vector",
    [
        *(LoadOp, StoreOp, TransferReadOp, TransferWriteOp),
        *(BroadcastOp, ExtractOp, InsertOp, ShuffleOp, FMAOp, ReductionOp),
    ],
    [CombiningKindAttr],
)
