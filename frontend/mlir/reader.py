"""MLIR text to verified IR."""

from __future__ import annotations

from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr, SymbolRefAttr, TensorType
from xdsl.rewriter import InsertPoint, Rewriter

from ...ir.text import check_size
from .checks import verify, verify_ops
from .parser import TENSOR_DIALECTS, read_module


def parse(text: str, name: str) -> ModuleOp:
    """One flat module in which every op is located in `text`, the contents of the file `name`."""
    check_size(name, len(text))
    module = read_module(text, name)
    if _has_tensors(module):
        from .tensors.lowering import lower

        verify_ops(module)
        lower(module)
    verify(module)
    _flatten(module)
    return module


def _has_tensors(module: ModuleOp) -> bool:
    """Those of an `enzyme` op are left for `tepal opt` to pass on."""
    found = False
    for op in module.walk():
        type = op.properties.get("function_type")
        signature = (*type.inputs, *type.outputs) if isinstance(type, FunctionType) else ()
        has_tensor = any(isinstance(type, TensorType) for type in (*op.result_types, *signature))
        if has_tensor and op.dialect_name() == "enzyme":
            return False
        found |= has_tensor or op.dialect_name() in TENSOR_DIALECTS
    return found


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
