"""The names and the places that a front end gives to what it builds."""

from __future__ import annotations

import re
from functools import lru_cache

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr
from xdsl.ir import SSAValue

from ..ir.dialects import arith
from ..ir.errors import Place


@lru_cache(maxsize=1024)
def location_of(place: Place) -> FileLineColLoc:
    return FileLineColLoc(StringAttr(place.file), IntAttr(place.line), IntAttr(place.column))


def give_name(value: SSAValue, name: str) -> None:
    """The first name stays. MLIR's names are ASCII."""
    if value.name_hint is None and not isinstance(value.owner, arith.ConstantOp):
        # The setter of `name_hint` would make both x_0 and x_1 into x.
        value._name = re.sub(r"\W", lambda c: f"u{ord(c[0]):x}", name.replace(" ", "_"), flags=re.ASCII)
