"""The `ub` dialect's poison value."""

from xdsl.dialects.ub import PoisonAttr, PoisonOp
from xdsl.ir import Dialect

DIALECT = Dialect("ub", [PoisonOp], [PoisonAttr])
