"""The one op of the `llvm` dialect that C front ends leave in a kernel."""

from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, result_def, traits_def
from xdsl.traits import Pure


@irdl_op_definition
class UndefOp(IRDLOperation):
    name = "llvm.mlir.undef"

    res = result_def()

    traits = traits_def(Pure())
    assembly_format = "attr-dict `:` type($res)"


DIALECT = Dialect("llvm", [UndefOp])
