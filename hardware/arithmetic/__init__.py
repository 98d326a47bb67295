"""The hardware of every scalar `arith` and `math` op, as integer dataflow.

An `iN` value is any node congruent to it modulo 2 ** N that fits N bits, signed or unsigned. A float is
its unsigned bit pattern. Cheap ops are built in the caller's graph; the rest are calls to shared units.
"""

from .ops import lower, software, span_of
from .products import multiply
from .quotients import floor_divide, floor_modulo

__all__ = ["floor_divide", "floor_modulo", "lower", "multiply", "software", "span_of"]
