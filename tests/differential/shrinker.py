"""Making a failing case as small as it can be while it fails in the same way."""

from dataclasses import replace
from functools import partial

from xdsl.dialects.builtin import AffineMapAttr, FunctionType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator

from tepal.ir.dialects import affine, arith, scf
from tepal.ir.errors import TepalError
from tepal.ir.functions import clone
from tepal.ir.printing import to_text
from tepal.ir.types import is_array
from tepal.passes.analysis.effects import is_pure
from tepal.passes.analysis.queries import Counted, inits_of
from tepal.passes.rewriting.emit import Emitter


def shrink(case, fails):
    """`fails` says whether a case has the fault. It only sees cases whose reference run is clean."""
    tried = set()

    def better(candidate):
        if candidate in tried:
            return False
        tried.add(candidate)
        return _is_valid(candidate) and fails(candidate)

    before = None
    while before != case:
        before = case
        for change in ({"factor": 1}, {"factor": min(case.factor, 2)}, {"clock": 100, "device": "ecp5"}):
            case = candidate if better(candidate := replace(case, **change)) else case
        for edits in (_removals, _simplifications):
            at = 0
            while at < len(list(case.module.walk())):
                smaller = next(filter(better, _edited(case, at, edits)), None)
                case, at = smaller or case, at + (smaller is None)
    return case


def _is_valid(case):
    try:
        return not any(reference.warnings for reference in case.references)
    except TepalError:
        return False


def _edited(case, at, edits):
    """The case after each one of the edits that suit its op number `at`."""
    for number in range(len(list(edits(list(case.module.walk())[at])))):
        module = clone(case.module)
        list(edits(list(module.walk())[at]))[number]()
        _tidy(module)
        yield replace(case, source="".join(map(to_text, module.ops)))


def _tidy(module):
    for op in reversed(list(module.walk())):
        idle = is_pure(op) or op.name.endswith((".load", ".alloca"))
        if idle and op.results and not op.regions and not any(result.uses for result in op.results):
            Rewriter.erase_op(op)
    called = {op.callee.string_value() for op in module.walk() if op.name == "func.call"}
    for function in [op for op in module.ops if isinstance(op, FuncOp)]:
        if function.sym_name.data not in {"kernel", *called}:
            Rewriter.erase_op(function)
        elif function.sym_name.data == "kernel":
            _drop_unused_arguments(function)


def _drop_unused_arguments(function):
    block = function.body.block
    if function.arg_attrs:
        kept = [
            settings
            for settings, argument in zip(function.arg_attrs, block.args, strict=True)
            if argument.uses
        ]
        function.arg_attrs = type(function.arg_attrs)(kept)
    for argument in [argument for argument in block.args if not argument.uses]:
        block.erase_arg(argument)
    function.function_type = FunctionType.from_lists(block.arg_types, block.last_op.operand_types)


def _removals(op):
    """Edits that take away much at once."""
    if isinstance(op, FuncOp):
        if op.arg_attrs:
            yield partial(op.properties.pop, "arg_attrs")
    elif op.name == "func.return" and op.parent_op().sym_name.data == "kernel":
        for at in range(len(op.operands)):
            yield partial(setattr, op, "operands", (*op.operands[:at], *op.operands[at + 1 :]))
    elif (
        op.parent_op()
        and op.parent_op().parent
        and not op.has_trait(IsTerminator)
        and (op.regions or not op.results)
    ):
        yield partial(_by_constants, op)
        if isinstance(op, Counted | affine.IfOp | scf.IfOp | scf.IndexSwitchOp):
            yield from (partial(_by_body, op, region.block) for region in op.regions if region.blocks)


def _simplifications(op):
    for key in [key for key in op.attributes if "." in key]:
        yield partial(op.attributes.pop, key)
    if op.results and not isinstance(op, arith.ConstantOp) and not is_array(op.results[0].type):
        for operand in op.operands:
            if [operand.type] == list(op.result_types):
                yield partial(Rewriter.replace_op, op, [], [operand])
        yield partial(_by_constants, op)
    for key, attribute in op.properties.items():
        for simpler in _simpler_maps(attribute.data) if isinstance(attribute, AffineMapAttr) else ():
            yield partial(op.properties.update, {key: AffineMapAttr(simpler)})


def _simpler_maps(old):
    for at, result in enumerate(old.results):
        parts = [getattr(result, side) for side in ("lhs", "rhs") if hasattr(result, side)]
        if (value := getattr(result, "value", 0)) > 0:
            parts = [AffineExpr.constant(value // 2), AffineExpr.constant(value - 1)]
        for part in parts:
            yield AffineMap(old.num_dims, old.num_symbols, (*old.results[:at], part, *old.results[at + 1 :]))


def _one(type, before: Operation):
    return Emitter.before(before).number(1, type)


def _by_constants(op):
    Rewriter.replace_op(op, [], [_one(type, op) for type in op.result_types])


def _by_body(op, block):
    """One arm of a branch, or one iteration of a loop."""
    arguments = [_one(block.args[0].type, op), *inits_of(op)] if block.args else []
    end = block.last_op
    Rewriter.inline_block(block, InsertPoint.before(op), arguments)
    Rewriter.replace_op(op, [], list(end.operands))
    Rewriter.erase_op(end)
