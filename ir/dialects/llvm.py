"""The one op of the `llvm` dialect that C front ends leave in a kernel."""

from xdsl.ir import Attribute, Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, result_def, traits_def
from xdsl.traits import Pure


@irdl_op_definition
class UndefOp(IRDLOperation):
    name = "llvm.mlir.undef"

    res = result_def()

    traits = traits_def(Pure())
    assembly_format = "attr-dict `:` type($res)"

    def __init__(self, result_type: Attribute) -> None:
        super().__init__(result_types=[result_type])


DIALECT = Dialect("llvm", [UndefOp])
