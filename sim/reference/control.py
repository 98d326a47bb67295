"""Translates functions, loops and branches."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from functools import partial
from math import prod

from xdsl.dialects import func
from xdsl.ir import Attribute, Operation, Region, SSAValue

from ...ir.dialects import affine, cf, memref, scf
from ...ir.reductions import identity_bits
from ...ir.semantics.scalars import fitted
from ...ir.types import bit_width, element_type, signed, vector_shape
from .affine_maps import expression, extreme
from .program import Transcript, Translator, tupled
from .races import is_checked
from .runtime import Fault, span
from .storage import decode
from .values import combination


def translate_function(program: Transcript, op: func.FuncOp) -> None:
    with program.function(op, op.args):
        _region(program, op.body, lambda values: program.emit(f"return {tupled(values)}"))


def _region(program: Transcript, region: Region, leave: Callable[[list[str]], None]) -> None:
    """`leave` writes what becomes of the values that the region ends with."""
    blocks = list(region.blocks)
    if len(blocks) == 1:
        return leave(program.names(program.block(blocks[0]).operands))
    numbers = {block: number for number, block in enumerate(blocks)}
    label = f"{program.constant(region)}_block"

    def write_block(number: int) -> None:
        branch = program.block(blocks[number])
        edges = cf.edges(branch)

        def write_edge(taken: int) -> None:
            target, values = edges[taken]
            if numbers[target] <= number:  # every loop has such an edge
                _mark_loop(program, branch)
                program.emit(program.invoke(program.run.count, program.constant(branch), True))
            program.assign(target.args, program.names(values))
            program.emit(f"{label} = {numbers[target]}")

        if edges:
            _dispatch(program, _edge_taken(program, branch), range(len(edges)), write_edge)
        else:
            leave(program.names(branch.operands))
            program.emit("break")

    program.emit(f"{label} = 0")
    with program.suite("while True"):
        _dispatch(program, label, range(len(blocks)), write_block)


def _edge_taken(program: Transcript, branch: Operation) -> str:
    if isinstance(branch, cf.SwitchOp):
        values = branch.case_values.get_values() if branch.case_values else ()
        return _case_number(program, branch.flag, values)
    return f"{program.name(branch.cond)} + 1" if isinstance(branch, cf.ConditionalBranchOp) else "0"


def _case_number(program: Transcript, selector: SSAValue, values: Sequence[int]) -> str:
    """A variable that counts the cases from 1, with 0 for the default."""
    numbers = {signed(value, bit_width(selector.type)): at for at, value in enumerate(values, 1)}
    program.emit(f"case = {program.invoke(numbers.get, program.name(selector), 0)}")
    return "case"


def _dispatch(program: Transcript, number: str, choices: range, write: Callable[[int], None]) -> None:
    """A binary search, since a chain of `elif` is slow and nests too deeply for CPython."""
    if len(choices) == 1:
        return write(choices[0])
    half = len(choices) // 2
    with program.suite(f"if {number} < {choices[half]}"):
        _dispatch(program, number, choices[:half], write)
    with program.suite("else"):
        _dispatch(program, number, choices[half:], write)


def _yielding(program: Transcript, region: Region, targets: Sequence[SSAValue]) -> None:
    if region.blocks:
        _region(program, region, lambda values: program.assign(targets, values))


def _scope(program: Transcript, op: scf.ExecuteRegionOp | memref.AllocaScopeOp) -> None:
    _yielding(program, op.regions[0], op.results)


def _if(program: Transcript, op: scf.IfOp | affine.IfOp) -> None:
    if isinstance(op, scf.IfOp):
        condition = program.name(op.cond)
    else:
        names, space = program.names(op.args), op.condition.data
        tests = [
            f"{expression(x.lhs, names, space.num_dims)} {x.kind.value} {x.rhs}" for x in space.constraints
        ]
        condition = " and ".join(tests) or "True"
    for header, region in zip((f"if {condition}", "else"), op.regions, strict=True):
        with program.suite(header):
            _yielding(program, region, op.results)


def _switch(program: Transcript, op: scf.IndexSwitchOp) -> None:
    number = _case_number(program, op.arg, op.cases.get_values())
    _dispatch(
        program, number, range(len(op.regions)), lambda at: _yielding(program, op.regions[at], op.results)
    )


def _mark_loop(program: Transcript, op: Operation | None) -> None:
    """Note that `op`, and so all around it, runs a loop."""
    while op is not None and op not in program.looping:
        program.looping.add(op)
        op = op.parent_op()


@contextmanager
def _counted(program: Transcript, loop: Operation) -> Generator[str]:
    """The arguments that `Run` takes for a loop. Only its body shows whether it is innermost."""
    facts: list[object] = [loop]
    yield f"*{program.constant(facts)}"
    facts.append(loop not in program.looping)
    _mark_loop(program, loop)


@contextmanager
def _loop(
    program: Transcript, op: Operation, variables: Sequence[SSAValue], ranges: Sequence[str]
) -> Generator[None]:
    with _counted(program, op) as facts:
        if len(variables) == 1:
            targets, points = program.name(variables[0]), program.invoke(program.run.over, facts, *ranges)
        else:
            targets, points = (
                tupled(program.names(variables)),
                program.invoke(program.run.over_all, facts, *ranges),
            )
        if is_checked(op):
            points = program.invoke(partial(program.run.races.over, op), points)
        with program.suite(f"for {targets} in {points}"):
            yield


def _affine_range(program: Transcript, variable: SSAValue, lower: str, upper: str, step: int) -> str:
    ends = [bound.strip("()") for bound in (lower, upper)]
    if all(end.isdecimal() for end in ends):
        program.ranges[variable] = range(int(ends[0]), int(ends[1]))
    return f"range({lower}, {upper}, {step})"


def _affine_for(program: Transcript, op: affine.ForOp) -> None:
    variable, *carried = op.body.block.args
    lower = extreme(program, "max", op.lowerBoundMap.data, op.lowerBoundOperands)
    upper = extreme(program, "min", op.upperBoundMap.data, op.upperBoundOperands)
    program.assign(carried, program.names(op.inits))
    with _loop(program, op, [variable], [_affine_range(program, variable, lower, upper, op.step.value.data)]):
        _yielding(program, op.body, carried)
    program.assign(op.results, program.names(carried))


def _scf_for(program: Transcript, op: scf.ForOp) -> None:
    variable, *carried = op.body.block.args
    bounds = program.names((op.lb, op.ub, op.step))
    if op.is_unsigned:
        bounds = [f"{bound} & {(1 << bit_width(variable.type)) - 1}" for bound in bounds]
    program.assign(carried, program.names(op.iter_args))
    with _loop(program, op, [variable], [program.invoke(span, *bounds)]):
        if op.is_unsigned:
            program.assign([variable], [fitted(program.name(variable), variable.type)])
        _yielding(program, op.body, carried)
    program.assign(op.results, program.names(carried))


def _identity(kind: str, type: Attribute) -> object:
    return decode([identity_bits(kind, element_type(type))] * prod(vector_shape(type)), type)[0]


def _affine_parallel(program: Transcript, op: affine.ParallelOp) -> None:
    variables = op.body.block.args
    lowers = [extreme(program, "max", bound, op.lower_operands) for bound in op.lower_bounds()]
    uppers = [extreme(program, "min", bound, op.upper_operands) for bound in op.upper_bounds()]
    ranges = [
        _affine_range(program, *axis) for axis in zip(variables, lowers, uppers, op.step_sizes, strict=True)
    ]
    totals = list(zip(op.kinds, op.results, strict=True))
    program.assign(op.results, [program.constant(_identity(kind, total.type)) for kind, total in totals])
    with _loop(program, op, variables, ranges):
        for (kind, total), value in zip(totals, program.block(op.body.block).operands, strict=True):
            program.assign([total], [combination(program, kind, total.type, *program.names((total, value)))])


def _scf_parallel(program: Transcript, op: scf.ParallelOp | scf.ForallOp) -> None:
    ranges = [program.invoke(span, *program.names(axis)) for axis in zip(*op.ranges(), strict=True)]
    if isinstance(op, scf.ParallelOp):
        program.assign(op.results, program.names(op.initVals))
    with _loop(program, op, op.body.block.args, ranges):
        reduce = program.block(op.body.block)
        for total, value, region in zip(op.results, reduce.operands, reduce.regions, strict=False):
            program.assign(region.block.args, program.names((total, value)))
            _yielding(program, region, [total])


def _while(program: Transcript, op: scf.WhileOp) -> None:
    before, after = op.before_region.block, op.after_region.block
    program.assign(before.args, program.names(op.arguments))
    with _counted(program, op) as facts, program.suite("while True"):
        program.emit(program.invoke(program.run.count, facts))
        condition, *passed = program.names(program.block(before).operands)
        program.assign(after.args, passed)
        program.emit(f"if not {condition}: break")
        _yielding(program, op.after_region, before.args)
    program.assign(op.results, program.names(after.args))


def _call(program: Transcript, op: func.CallOp) -> None:
    callee = program.functions[op.callee.string_value()]
    if callee in program.looping:
        _mark_loop(program, op)
    program.emit(
        f"{tupled(program.names(op.results))} = {program.name(callee)}{tupled(program.names(op.operands))}"
    )


def _assert(program: Transcript, op: cf.AssertOp) -> None:
    fault = program.constant(Fault(f"assertion failed: {op.msg.data}"))
    program.emit(f"if not {program.name(op.arg)}: raise {fault}")


TRANSLATORS: dict[type[Operation], Translator] = {
    affine.ForOp: _affine_for,
    affine.ParallelOp: _affine_parallel,
    affine.IfOp: _if,
    scf.ForOp: _scf_for,
    scf.ParallelOp: _scf_parallel,
    scf.ForallOp: _scf_parallel,
    scf.WhileOp: _while,
    scf.IfOp: _if,
    scf.IndexSwitchOp: _switch,
    scf.ExecuteRegionOp: _scope,
    memref.AllocaScopeOp: _scope,
    func.CallOp: _call,
    cf.AssertOp: _assert,
}
