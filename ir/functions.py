"""The functions of a module: which is the kernel, and what it calls."""

from __future__ import annotations

from xdsl.dialects.builtin import FunctionType, ModuleOp, TensorType, UnrankedTensorType
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation, SSAValue

from .errors import TepalError
from .limits import MAX_NESTING


def functions(module: ModuleOp) -> dict[str, FuncOp]:
    return {op.sym_name.data: op for op in module.ops if isinstance(op, FuncOp)}


def clone(module: ModuleOp) -> ModuleOp:
    """As `module.clone()`, which would shorten names such as `%in_0` and `%in_1` to `%in`."""
    values: dict[SSAValue, SSAValue] = {}
    copy = module.clone(values)
    for old, new in values.items():
        new._name = old.name_hint
    return copy


def calls_in(function: FuncOp) -> list[CallOp]:
    return [op for op in function.walk() if isinstance(op, CallOp)]


def top_function(module: ModuleOp, name: str | None = None) -> FuncOp:
    """The function called `name`, or else the one that no other calls."""
    defined = {key: function for key, function in functions(module).items() if not function.is_declaration}
    if not defined:
        raise TepalError("there is no function with a body to compile", module)
    if name is None:
        top = _only_root(defined)
    elif (top := defined.get(name.removeprefix("@"))) is None:
        raise TepalError(
            f"there is no function '{name}' with a body; choose from {', '.join(defined)}", module
        )
    values = [*top.args, *(result for op in top.walk() for result in op.results)]
    if any(isinstance(value.type, TensorType | UnrankedTensorType) for value in values):
        raise TepalError(
            f"@{top.sym_name.data} has tensors that tepal cannot hold; give each a rank, and no enzyme op",
            top,
        )
    return top


def _only_root(defined: dict[str, FuncOp]) -> FuncOp:
    called = {
        callee
        for key, caller in defined.items()
        for op in calls_in(caller)
        if (callee := op.callee.string_value()) != key
    }
    roots = [key for key in defined if key not in called] or list(defined)
    if len(roots) > 1:
        raise TepalError(
            f"any of {', '.join(roots)} could be the kernel; choose one with --top", defined[roots[1]]
        )
    return defined[roots[0]]


def call_order(module: ModuleOp, top: FuncOp) -> list[FuncOp]:
    """`top` and all it reaches, each after those it calls. Refuses calls that hardware cannot make."""
    known = functions(module)
    heights: dict[FuncOp, int] = {}

    def visit(function: FuncOp, callers: tuple[FuncOp, ...]) -> None:
        height = 0
        for call in calls_in(function):
            name = call.callee.string_value()
            callee = known[name]
            if callee.is_declaration:
                raise TepalError(f"@{name} has no body; define it in this file, or remove the call", call)
            if callee is function or callee in callers:
                raise TepalError(
                    f"this call to @{name} is recursive, and hardware has no stack; use a loop", call
                )
            if len(callers) + heights.get(callee, 0) >= MAX_NESTING:
                raise TepalError(f"calls are nested more than {MAX_NESTING} deep", call)
            if callee not in heights:
                visit(callee, (*callers, function))
            height = max(height, heights[callee] + 1)
        heights[function] = height

    visit(top, ())
    return list(heights)


def functions_in(root: Operation) -> list[FuncOp]:
    """The functions with a body that `root` is or holds."""
    if isinstance(root, FuncOp):
        return [root] if root.body.first_block else []
    return [found for region in root.regions for op in region.ops for found in functions_in(op)]


def kernel_of(module: ModuleOp) -> FuncOp:
    """The one function of a module, for the passes that need calls and `cf` branches gone."""
    kernel, *others = functions_in(module) or [top_function(module)]
    if others:
        raise TepalError("this pass takes one function; run select-top and inline first", others[0])
    if len(kernel.body.blocks) > 1:
        raise TepalError("this pass takes no cf branches; run structure-cf first", kernel)
    return kernel


def refresh_signature(function: FuncOp) -> None:
    """Makes the function's type that of its arguments and returned values."""
    entry = function.body.blocks[0]
    returns = (block.last_op for block in function.body.blocks)
    results = next((op.operand_types for op in returns if op and op.name == "func.return"), None)
    outputs = function.function_type.outputs.data if results is None else results
    function.function_type = FunctionType.from_lists(entry.arg_types, outputs)
