"""What each value of a kernel may depend on, through operands, memory, calls and control."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator

from ..hardware.components import closure
from ..ir.dialects import affine, cf, channel, memref, scf
from ..ir.functions import call_order, functions
from ..ir.semantics.approximate import is_approximate
from ..ir.types import is_array
from .data.arrays import arguments, results

# A value, where an array stands for its contents; a region, for whether and how often it runs; a function
# and a position, for that result; a global's name; or `_SHAPES`.
Vertex = Hashable
Edge = tuple[Vertex, Vertex]  # what depends, and on what

_SHAPES = object()  # the sizes of all arrays


def sources_of(start: Iterable[Vertex], edges: Iterable[Edge]) -> set[Vertex]:
    """`start`, and all that it depends on."""
    sources: defaultdict[Vertex, list[Vertex]] = defaultdict(list)
    for target, source in edges:
        sources[target].append(source)
    return set(closure(start, sources.__getitem__))


def approximate_outputs(module: ModuleOp, function: FuncOp) -> frozenset[str]:
    """The keys of the outputs that an op with no single right answer may reach."""
    known, ops = functions(module), [op for callee in call_order(module, function) for op in callee.walk()]
    origins = [
        value
        for op in filter(is_approximate, ops)
        for value in op.results
        if not isinstance(op, affine.ParallelOp) or not _is_exact_reduction(op, value)
    ]
    edges = ((b, a) for op in ops for a, b in (*data_flows(op, known), *_control_flows(op, known)))
    reached = sources_of(origins, edges) if origins else ()
    given = zip(arguments(function), function.args, strict=True)
    nodes: dict[str, Vertex] = {field.key: value for field, value in given if is_array(field.type)}
    nodes |= {field.key: (function, at) for at, field in enumerate(results(function))}
    return frozenset(key for key, node in nodes.items() if node in reached)


def _is_exact_reduction(loop: affine.ParallelOp, total: SSAValue) -> bool:
    return loop.kinds[loop.results.index(total)] not in ("addf", "mulf")


def data_flows(op: Operation, known: Mapping[str, FuncOp]) -> Iterator[Edge]:
    for target, source in _value_flows(op, known):
        yield target, source
        if all(_may_be_array(node) for node in (target, source)):
            yield source, target  # what is stored through an alias
    if (array := _written(op)) is not None:
        yield from ((array, value) for value in op.operands)
    if any(is_array(result.type) for result in op.results):
        yield from ((_SHAPES, value) for value in op.operands if not is_array(value.type))


def _may_be_array(node: Vertex) -> bool:
    match node:
        case SSAValue():
            return is_array(node.type) or isinstance(node.type, channel.FifoType)
        case (FuncOp() as function, int(at)):
            return is_array(function.function_type.outputs.data[at])
    return isinstance(node, str)


def _written(op: Operation) -> SSAValue | None:
    """The array that a store, a copy or an update changes."""
    if op.regions or op.has_trait(IsTerminator) or isinstance(op, CallOp):
        return None
    writes = isinstance(op, memref.AtomicRMWOp) or (not op.results and len(op.operands) > 1)
    return op.operands[1] if writes else None


def _value_flows(op: Operation, known: Mapping[str, FuncOp]) -> Iterator[Edge]:
    parent = op.parent_op()
    if isinstance(op, CallOp):
        callee = known[op.callee.string_value()]
        yield from zip(callee.args, op.operands, strict=True)
        yield from ((result, (callee, at)) for at, result in enumerate(op.results))
    elif isinstance(op, ReturnOp):
        yield from (((parent, at), value) for at, value in enumerate(op.operands))
    elif isinstance(op, memref.GetGlobalOp):
        yield op.memref, op.name_.string_value()
    elif isinstance(op, memref.DimOp):
        yield from ((op.result, source) for source in (_SHAPES, op.index))
    elif op.successors:
        yield from (pair for block, values in cf.edges(op) for pair in zip(block.args, values, strict=True))
    elif isinstance(op, scf.ReduceOp) and parent:
        for total, term, region in zip(parent.results, op.operands, op.regions, strict=True):
            yield from ((total, value) for value in (term, *list(region.block.ops)[-1].operands))
            yield from ((argument, total) for argument in region.block.args)
    elif op.regions or op.has_trait(IsTerminator):
        # Carried values come last in every list that holds them, so the lists line up from their ends.
        holder = op if op.regions else parent or op
        carries = isinstance(holder, affine.ForOp | scf.ForOp | scf.WhileOp)
        lists = [holder.results, *(region.block.args for region in holder.regions if carries)]
        for targets in lists:
            yield from zip(targets[::-1], list(op.operands)[::-1], strict=False)
    else:
        yield from ((result, value) for result in op.results for value in op.operands)


def _control_flows(op: Operation, known: Mapping[str, FuncOp]) -> Iterator[Edge]:
    here, parent = op.parent_region(), op.parent_op()
    if (array := _written(op)) is not None:
        yield array, here
    elif isinstance(op, CallOp):
        yield known[op.callee.string_value()].body, here
    elif isinstance(op, ReturnOp):
        yield from (((parent, at), here) for at in range(len(op.operands)))
    elif isinstance(op, cf.ConditionalBranchOp | cf.SwitchOp):
        yield here, op.operands[0]
    elif isinstance(op, scf.ConditionOp) and parent:
        yield from ((region, op.condition) for region in parent.regions)
    elif not isinstance(op, FuncOp):
        carries = isinstance(op, affine.ForOp | scf.ForOp | scf.ParallelOp)
        deciding = (
            () if isinstance(op, scf.WhileOp) else op.operands[: len(op.operands) - carries * len(op.results)]
        )
        for region in op.regions:
            yield from ((region, source) for source in (here, *deciding))
            yield from ((result, region) for result in op.results)
