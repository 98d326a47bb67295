"""MLIR text to verified IR."""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.rewriter import InsertPoint, Rewriter

from ...ir.text import check_size
from .checks import verify
from .parser import read_module


def parse(text: str, name: str) -> ModuleOp:
    """One flat module in which every op is located in `text`, the contents of the file `name`."""
    check_size(name, len(text))
    module = read_module(text, name)
    verify(module)
    _flatten(module)
    return module


def _flatten(module: ModuleOp) -> None:
    """Move the contents of nested modules into `module`, numbering the symbols whose names are taken."""
    inner_modules = [op for op in module.ops if isinstance(op, ModuleOp)]
    taken = {op.properties.get("sym_name") for op in module.ops if not isinstance(op, ModuleOp)}
    for inner in inner_modules:
        _flatten(inner)
        renamed: dict[SymbolRefAttr, SymbolRefAttr] = {}
        for op in inner.ops:
            old = new = op.properties["sym_name"]
            assert isinstance(old, StringAttr)
            number = 0
            while new in taken:
                number += 1
                new = StringAttr(f"{old.data}_{number}")
            assert isinstance(new, StringAttr)
            taken.add(new)
            op.properties["sym_name"] = new
            renamed[SymbolRefAttr(old)] = SymbolRefAttr(new)
        for op in inner.walk():
            op.properties |= {
                key: renamed[x] for key, x in op.properties.items() if isinstance(x, SymbolRefAttr)
            }
        Rewriter.inline_block(inner.body.block, InsertPoint.before(inner))
        Rewriter.erase_op(inner)
