"""`cf` branches become `scf` loops and conditions.

Each value that crosses from one block to another goes through a variable, so blocks can be moved freely. A
block follows, or nests within, the code that all its incoming edges leave from. Where other blocks may be
due at that point, a test of the variable `next` guards it. Promoting the variables restores SSA form.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import IntegerType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ....ir.dialects import arith, cf, memref, scf
from ....ir.errors import TepalError
from ....ir.limits import MAX_NESTING
from ....ir.types import INDEX, bit_width, signed
from ...analysis.linear import Linear
from ...analysis.queries import ancestors, body_of
from ...rewriting.base import FunctionPass
from ...rewriting.edits import replace
from ...rewriting.emit import Emitter
from ...simplify.canonical import simplify
from ...simplify.promote_scalars import promote
from ..affine_rules import legalise
from .flow_graph import Cluster, FlowGraph, post_order, successors

# Deeper than this, the arms of a branch follow it under guards: a long chain of early exits stays flat.
_MAX_BRANCH_DEPTH = MAX_NESTING // 4

# The edges that control may have taken and whose targets are not placed yet, by target. None is a return.
Pending = Counter[Block | None]


class StructureControlFlow(FunctionPass):
    """Leaves only regions of one block, and no `scf.execute_region` or `memref.alloca_scope`.

    ^head(%i: index):                               scf.while (%i = %c0) {
      cf.cond_br %more, ^body, ^exit                  scf.condition(%more) %i
    ^body:                                    ->    } do {
      cf.br ^head(%next : index)                      scf.yield %next
                                                    }
    """

    name = "structure-cf"

    def run(self, function: FuncOp) -> None:
        if variables := structure(function):
            promote(*variables)
            legalise(function)
            simplify(function)


def structure(function: FuncOp) -> list[SSAValue]:
    """Gives the variables that it made, which are yet to be promoted."""
    variables: list[SSAValue] = []
    for each in list(function.walk(region_first=True)):
        if each.regions and len(each.regions[0].blocks) > 1:
            variables += _Structurer(each.regions[0], each).run()
        if isinstance(each, scf.ExecuteRegionOp | memref.AllocaScopeOp):
            replace(each, Emitter.before(each).absorb(each.regions[0].block))
    return variables


class _Structurer:
    def __init__(self, region: Region, parent: Operation) -> None:
        self.region, self.parent = region, parent
        self.entry = region.blocks[0]
        self.blocks = post_order([self.entry], successors, set())[::-1]
        self.labels: dict[Block | None, int] = {block: at for at, block in enumerate([None, *self.blocks])}
        self.ends = {block: block.last_op for block in self.blocks if block.last_op}
        self.allocated: list[SSAValue] = []
        self.label_type = IntegerType(len(self.labels).bit_length() + 1)
        self.next = self._variable(self.label_type, "next")
        self.exit = next((end for end in self.ends.values() if not end.successors), None)
        if self.exit is None:
            raise TepalError("no path through this code ever returns", parent)
        self.results = [self._variable(kind) for kind in self.exit.operand_types]
        self.variables: dict[SSAValue, SSAValue] = {}

    def run(self) -> list[SSAValue]:
        """Returns the variables that it made."""
        for block in self.blocks:
            if block is not self.entry:
                self._demote(block)
        emitter = Emitter(InsertPoint.before(self.ends[self.entry]), self.parent)
        graph = FlowGraph([self.entry], self.blocks)
        self._sequence(emitter, graph, self._branch(emitter, graph, self.entry))
        assert self.exit is not None
        results = [emitter.load(variable, ()) for variable in self.results]
        emitter.standing_for(self.exit).insert(type(self.exit).create(operands=results))
        self.entry.erase_op(self.ends[self.entry])
        others = list(self.region.blocks)[1:]
        for block in others:
            self.region.detach_block(block).drop_all_references()
        return self.allocated

    def _variable(self, kind: Attribute, name: str | None = None) -> SSAValue:
        self.allocated.append(Emitter.at_start(self.entry, self.parent).allocate(kind))
        self.allocated[-1].name_hint = name
        return self.allocated[-1]

    def _demote(self, block: Block) -> None:
        """Other ops then read what `block` defines from variables; so do edges, through `_read`."""
        for value in [*block.args, *(result for op in block.ops for result in op.results)]:
            uses = [use for use in value.uses if _crosses(value, use.operation, block)]
            if not uses and value.owner is not block:
                continue
            variable = self.variables[value] = self._variable(value.type, value.name_hint)
            for use in uses:
                if use.operation.parent not in self.ends or use.operation.next_op:
                    use.operation.operands[use.index] = Emitter.before(use.operation).load(variable, ())
            if isinstance(value.owner, Operation):
                Emitter.after(value.owner).store(value, variable, ())

    def _read(self, emitter: Emitter, value: SSAValue) -> SSAValue:
        return emitter.load(self.variables[value], ()) if value in self.variables else value

    def _sequence(
        self, emitter: Emitter, graph: FlowGraph, pending: Pending, until: Block | None = None
    ) -> Pending:
        """Places each node once all the edges into it are among `pending`."""
        while node := next((each for each in _ready(graph, pending) if until not in each.blocks), None):
            for entry in node.entries:
                del pending[entry]
            if not pending:
                pending = self._node(emitter, graph, node, until)
                continue
            _, then, otherwise = emitter.choose(self._is_next(emitter, node.entries))
            pending += self._nested(then, graph, self._node(then, graph, node, until), until)
            then.finish()
            otherwise.finish()
        return pending

    def _nested(self, emitter: Emitter, graph: FlowGraph, pending: Pending, until: Block | None) -> Pending:
        has_room = _depth(emitter) < _MAX_BRANCH_DEPTH
        return self._sequence(emitter, graph, pending, until) if has_room else pending

    def _is_next(self, emitter: Emitter, blocks: Sequence[Block]) -> SSAValue:
        tests = [emitter.compare("eq", emitter.load(self.next, ()), self.labels[block]) for block in blocks]
        return emitter.any_of(tests)

    def _node(self, emitter: Emitter, graph: FlowGraph, node: Cluster, until: Block | None) -> Pending:
        if node.is_loop:
            return self._loop(emitter, node)
        emitter.move(*body_of(node.blocks[0]))
        return self._branch(emitter, graph, node.blocks[0], until)

    def _branch(
        self, emitter: Emitter, graph: FlowGraph, block: Block, until: Block | None = None
    ) -> Pending:
        end = self.ends[block]
        emitter, edges = emitter.standing_for(end), cf.edges(end)
        if len(edges) < 2:
            return self._take(emitter, *(edges[0] if edges else (None, end.operands)))
        selector = self._read(emitter, end.operands[0])
        if isinstance(end, cf.SwitchOp):
            assert end.case_values is not None
            cases = [signed(int(case), bit_width(selector.type)) for case in end.case_values.get_values()]
            if bit_width(selector.type) > bit_width(INDEX):
                raise TepalError(f"a switch takes at most {bit_width(INDEX)} bits; use cf.cond_br", end)
            choice = emitter.switch(Linear.of(emitter.resize(selector, INDEX, is_signed=True)), cases, ())
        else:
            choice = emitter.choose(selector)[0]
        pending = Pending()
        for region, edge in zip(choice.regions, edges, strict=True):
            arm = emitter.inside(region.block)
            pending += self._nested(arm, graph, self._take(arm, *edge), until)
            arm.finish()
        return pending

    def _take(self, emitter: Emitter, target: Block | None, operands: Sequence[SSAValue]) -> Pending:
        values = [self._read(emitter, operand) for operand in operands]
        variables = [self.variables[argument] for argument in target.args] if target else self.results
        for value, variable in zip(values, variables, strict=True):
            emitter.store(value, variable, ())
        emitter.store(emitter.number(self.labels[target], self.label_type), self.next, ())
        return Pending([target])

    def _loop(self, emitter: Emitter, node: Cluster) -> Pending:
        body = FlowGraph(node.entries, node.blocks)
        test = body.test_block()
        origin = self.ends[test or node.entries[0]]
        if _depth(emitter) > MAX_NESTING:
            raise TepalError(f"loops are nested more than {MAX_NESTING} deep", origin)
        _, before, after = emitter.standing_for(origin).repeat()
        if test is None:
            pending = self._trip(before, body, None)
            again = self._is_next(before, node.entries)
            for entry in node.entries:
                del pending[entry]
        else:
            if test not in node.entries:
                self._trip(before, body, test)
            before.move(*body_of(test))
            again, (stay, leave) = self._read(before, origin.operands[0]), cf.edges(origin)
            if leave[0] in body.nodes:
                again, stay, leave = before.op(arith.XOrIOp, again, -1), leave, stay
            self._sequence(after, body, self._take(after, *stay))
            pending = self._take(emitter, *leave)
        before.insert(scf.ConditionOp(again))
        after.finish()
        return pending

    def _trip(self, emitter: Emitter, body: FlowGraph, until: Block | None) -> Pending:
        """Places a loop's blocks from its entries on, short of `until`."""
        *guarded, last = body.entries
        tests = [self._is_next(emitter, [entry]) for entry in body.entries] if guarded else []
        pending = Pending() if guarded else self._node(emitter, body, body.nodes[last], until)
        for entry, test in zip(body.entries, tests, strict=False):
            _, then, otherwise = emitter.choose(test)
            pending += self._node(then, body, body.nodes[entry], until)
            then.finish()
            otherwise.finish()
        return self._sequence(emitter, body, pending, until)


def _crosses(value: SSAValue, user: Operation, block: Block) -> bool:
    return value.owner is block or user is block.last_op or block.find_ancestor_op_in_block(user) is None


def _ready(graph: FlowGraph, pending: Pending) -> Iterator[Cluster]:
    nodes = (graph.node_at(target) for target in pending if target)
    return (node for node in nodes if node and sum(pending[entry] for entry in node.entries) == node.arrivals)


def _depth(emitter: Emitter) -> int:
    parent = emitter.point.block.parent_op()
    return len(list(ancestors(parent))) if parent else 0
