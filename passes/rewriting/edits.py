"""The small edits that most passes make."""

from __future__ import annotations

from collections.abc import Iterable

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import Rewriter


def substitute(old: SSAValue, new: SSAValue) -> None:
    """Redirects the uses of `old`. A nameless value inherits its name, unless it names a port."""
    name = new.name_hint
    old.replace_all_uses_with(new)
    if name is None and isinstance(new.owner, Block) and isinstance(new.owner.parent_op(), FuncOp):
        new.name_hint = None


def replace(op: Operation, values: Iterable[SSAValue] = ()) -> None:
    for old, new in zip(op.results, values, strict=True):
        substitute(old, new)
    Rewriter.erase_op(op)


def retype(value: SSAValue, kind: Attribute) -> SSAValue:
    return value if value.type == kind else Rewriter.replace_value_with_new_type(value, kind)
