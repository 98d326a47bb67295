"""A module with tensors to one with memrefs: constants, globals, and tensors that are passed on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    FunctionType,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    UnitAttr,
    UnrealizedConversionCastOp,
    i1,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ....ir.constants import constant_from_bits, dense_bits, dense_from_bytes
from ....ir.dialects import arith, memref, ub
from ....ir.errors import TepalError
from ....ir.types import ScalarType, element_type, shape_of
from ....passes.analysis.queries import Counted, ancestors, blocks_of, children
from ....passes.rewriting.edits import retype
from ....passes.rewriting.emit import Emitter
from ...arrays.fusion import fuse
from ...arrays.program import Tensor
from ..messages import reason
from .shapes import RULES
from .state import Lowering, is_tensor, memref_type
from .structured import lower_elementwise, lower_softmax, lower_structured

_SCALAR_DIALECTS = ("arith", "math", "complex")


def lower(module: ModuleOp) -> None:
    for member in list(module.ops):
        if isinstance(member, ModuleOp):
            lower(member)
        elif isinstance(member, FuncOp):
            _lower_function(member)
    for member in [op for op in module.ops if op.name == "ml_program.global"]:
        Rewriter.erase_op(member)


def _lower_function(function: FuncOp) -> None:
    sides = function.function_type.inputs, function.function_type.outputs
    function.function_type = FunctionType.from_lists(*([*map(memref_type, side)] for side in sides))
    state = Lowering(_visit)
    _visit_regions(state, function)
    for op in reversed(state.spent):
        Rewriter.erase_op(op)
    fuse(state.program, function)


def _visit(state: Lowering, op: Operation) -> None:
    try:
        _lower_op(state, Emitter.before(op), op)
    except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        # The ops have no verifiers, so wrong numbers and kinds of operands come to light here.
        raise TepalError(
            f"invalid '{op.name}': its operands and attributes do not fit ({reason(error)})", op
        ) from None
    except RecursionError:
        raise TepalError("this is a view of too many views", op) from None


def _lower_op(state: Lowering, e: Emitter, op: Operation) -> None:
    dialect, makes_tensor = op.dialect_name(), any(map(is_tensor, op.results))
    if op in state.handed_on:
        _hand_on(state, e, op)
    elif rule := RULES.get(op.name):
        state.give(op, rule(state, e, op))
    elif op.name == "linalg.softmax":
        lower_softmax(state, e, op)
    elif op.name.endswith((".index", ".yield")) and dialect in ("linalg", "tensor"):
        raise TepalError(f"'{op.name}' can only be in the body of an operation of its dialect", op)
    elif dialect == "linalg":
        lower_structured(state, e, op)
    elif dialect == "ml_program" or op.name == "bufferization.materialize_in_destination":
        _lower_transfer(state, e, op)
    elif isinstance(op, arith.ConstantOp) and makes_tensor:
        state.give(op, _constant(e, op))
    elif isinstance(op, ub.PoisonOp) and makes_tensor:
        state.give(op, RULES["tensor.empty"](state, e, op))
    elif dialect in _SCALAR_DIALECTS and makes_tensor:
        lower_elementwise(state, e, op)
    else:
        _pass_on(state, e, op)


def _module_of(op: Operation) -> ModuleOp:
    return next(each for each in ancestors(op) if isinstance(each, ModuleOp))


def _new_global(e: Emitter, name: str, data: Attribute, *, is_constant: bool) -> memref.GlobalOp:
    if not isinstance(data, DenseIntOrFPElementsAttr):
        raise TepalError("the data of a tensor must be `dense` or a `dense_resource`", e.origin)
    properties = {"sym_name": StringAttr(name), "sym_visibility": StringAttr("private")}
    properties |= {"type": memref_type(data.type), "initial_value": data}
    made = Emitter(InsertPoint.at_start(_module_of(e.origin).body.block), e.origin).insert(
        memref.GlobalOp.create(properties=properties)
    )
    made.properties |= {"constant": UnitAttr()} if is_constant else {}
    return made


def _use(e: Emitter, table: memref.GlobalOp) -> Tensor:
    memory = e.insert(memref.GetGlobalOp(table.sym_name.data, table.type)).memref
    return Tensor.of(memory, cast(Sequence[int], shape_of(table.type)))


def _constant(e: Emitter, op: arith.ConstantOp) -> Tensor:
    data, element = op.value, element_type(op.result.type)
    if isinstance(data, DenseIntOrFPElementsAttr) and isinstance(element, ScalarType) and len(data):
        first = data.data.data[: len(data.data.data) // len(data)]
        if data.data.data == first * len(data):
            value = constant_from_bits(
                dense_bits(dense_from_bytes(TensorType(element, []), first))[0], element
            )
            return Tensor(shape=data.get_shape(), element=element, source=lambda e, at: e.constant(value))
    taken = {each.properties.get("sym_name") for each in _module_of(op).ops}
    name = op.result.name_hint or "constant"
    return _use(
        e,
        _new_global(e, f"{name}.{len(taken)}" if StringAttr(name) in taken else name, data, is_constant=True),
    )


def _lower_transfer(state: Lowering, e: Emitter, op: Operation) -> None:
    """Between a tensor and a memory that outlasts it."""
    given = [state.of(e, value) for value in op.operands]
    if op.dialect_name() == "ml_program":
        symbol = op.properties["global"]
        name = symbol.root_reference if isinstance(symbol, SymbolRefAttr) else symbol
        found = [each for each in _module_of(op).ops if each.properties.get("sym_name") == name]
        if not found or not (isinstance(found[0], memref.GlobalOp) or "value" in found[0].properties):
            raise TepalError(f"there is no global {name} with a value", op)
        if not isinstance(table := found[0], memref.GlobalOp):
            table = _new_global(
                e, cast(StringAttr, name).data, found[0].properties["value"], is_constant=False
            )
        given.append(_use(e, table))
        if op.results:
            return state.give(op, state.fixed(e, given[0]))
    if not op.results:
        state.program.assign(e, given[1], given[0])
    state.give(op, *given[: len(op.results)])


def _receive(state: Lowering, e: Emitter, value: SSAValue) -> None:
    if is_tensor(value):
        name, memory = value.name_hint, retype(value, memref_type(value.type))
        memory._name = name
        state.tensors[memory] = state.of(e, memory)


def _visit_regions(state: Lowering, op: Operation) -> None:
    ops = children(op)
    for block in blocks_of(op):
        for argument in list(block.args):
            _receive(state, Emitter.at_start(block, op), argument)
    for each in ops:
        _visit(state, each)


def _pass_on(state: Lowering, e: Emitter, op: Operation) -> None:
    """Calls, branches and the like hand a tensor on as a memref that nothing changes."""
    if isinstance(op, Counted):
        _carry(state, e, op)
    for at, operand in enumerate(op.operands):
        if operand in state.tensors:
            op.operands[at] = state.as_memref(e, operand)
    _visit_regions(state, op)
    for result in list(op.results):
        _receive(state, Emitter.after(op), result)


def _carry(state: Lowering, e: Emitter, loop: Counted) -> None:
    """A counted loop keeps each tensor of constant shape in one memory. It carries a dummy in its place."""
    block: Block = loop.body.block
    end, first = cast(Operation, block.last_op), len(loop.operands) - len(loop.results)
    places = [at for at, x in enumerate(loop.results) if is_tensor(x) and None not in shape_of(x.type)]
    if not places:
        return
    dummy, sent, buffers = e.number(0, i1), [end.operands[at] for at in places], list[Tensor]()
    # Casts stand in for the tensors and for their yield, until the body is lowered.
    holder = Emitter.before(end).insert(UnrealizedConversionCastOp.get(sent, []))
    for at in places:
        buffers.append(state.program.snapshot(e, state.of(e, loop.operands[first + at])))
        buffers[-1].memory._name = block.args[at + 1].name_hint
        loop.operands[first + at] = end.operands[at] = dummy
        for value in (block.args[at + 1], loop.results[at]):
            stand_in = e.insert(UnrealizedConversionCastOp.get([], [value.type]))
            value.replace_all_uses_with(stand_in.results[0])
            retype(value, i1)
            state.tensors[stand_in.results[0]] = buffers[-1]
            state.spent.append(stand_in)
    state.carried |= {each.memory for each in buffers}
    state.handed_on[holder] = buffers


def _hand_on(state: Lowering, e: Emitter, holder: Operation) -> None:
    """All are read before any is written, since they may be swapped."""
    buffers = state.handed_on.pop(holder)
    pairs = [(buffer, state.of(e, value)) for buffer, value in zip(buffers, holder.operands, strict=True)]
    ends = [(buffer, state.program.snapshot(e, value)) for buffer, value in pairs if value is not buffer]
    for buffer, value in ends:
        state.program.assign(e, buffer, value)
    state.carried -= {each.memory for each in buffers}
    Rewriter.erase_op(holder)
