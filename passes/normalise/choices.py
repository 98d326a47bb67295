"""A memory that is chosen at run time becomes a number, and each access to it a switch."""

from __future__ import annotations

from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ...hardware.components import closure
from ...ir.dialects import arith, memref, ub
from ...ir.errors import TepalError
from ...ir.types import INDEX
from ..analysis.linear import Linear
from ..analysis.queries import Loop, ancestors, is_root
from ..rewriting.base import KernelPass
from ..rewriting.bundles import Bundle, bundles, send
from ..rewriting.edits import replace, substitute
from ..rewriting.emit import Emitter
from ..simplify.dead_code import remove_dead_code
from ..simplify.promote_scalars import promote
from .clearing import clear
from .fold_views import is_view, uncast
from .hoist_memories import hoisted


class ResolveMemrefs(KernelPass):
    """No loop, branch or select passes a memref on any more.

        %m = arith.select %c, %a, %b                %which = arith.select %c, %c0, %c1
        %x = memref.load %m[%i]               ->    %x = scf.index_switch %which
                                                      case 0 { load %a[%i] } default { load %b[%i] }

    An allocation that a later trip of its loop can still read gets a buffer for each value that may hold it,
    and one more. Each trip takes a buffer that none holds.
    """

    name = "resolve-memrefs"

    def run(self, function: FuncOp) -> None:
        resolver = _Resolver(function)
        if resolver.sources:
            resolver.run()
            remove_dead_code(function)


def _is_memory(value: SSAValue) -> bool:
    return isinstance(value.type, MemRefType)


class _Resolver:
    def __init__(self, function: FuncOp) -> None:
        self.function = function
        self.sources: dict[SSAValue, list[SSAValue]] = {}  # of each choice, what may flow into it
        self.passes: list[tuple[Bundle, tuple[SSAValue, ...], tuple[SSAValue, ...]]] = []
        for op in function.walk():
            if isinstance(op, arith.SelectOp) and _is_memory(op.result):
                self.sources[op.result] = [uncast(op.lhs), uncast(op.rhs)]
            for bundle in bundles(op):
                for sent, received in zip(bundle.sent(), bundle.received(), strict=True):
                    if _is_memory(sent[0]):
                        self.passes.append((bundle, sent, received))
                        self.sources |= {value: [*map(uncast, sent)] for value in received}
        self.options = {choice: self._trace(choice) for choice in self.sources}
        self.numbers: dict[SSAValue, int] = {}
        self.tags: dict[SSAValue, SSAValue] = {}
        self.saved: dict[SSAValue, SSAValue] = {}  # the variable that keeps each operand of an option
        self.buffers: dict[SSAValue, list[SSAValue]] = {}  # of each allocation among the options

    def _trace(self, choice: SSAValue) -> list[SSAValue]:
        """The memories and views that `choice` may be."""
        found = closure([choice], lambda value: self.sources.get(value, ()))
        return [x for x in found if x not in self.sources and not isinstance(x.owner, ub.PoisonOp)]

    def run(self) -> None:
        for op in [_behind(option).owner for each in self.options.values() for option in each]:
            if isinstance(op, memref.Allocation) and any(
                isinstance(parent, Loop) for parent in ancestors(op)
            ):
                clear(op)  # now, since it is about to leave its loop
        ops = list(self.function.walk())
        for bundle, _, received in self.passes:
            self.tags |= zip(received, bundle.receive(INDEX), strict=True)
        options = dict.fromkeys(option for each in self.options.values() for option in each)
        holders = {option: self._holders(option) for option in options}
        for option in sorted(options, key=lambda option: not is_root(option)):
            self._prepare(option, holders[option])
        for op in ops:
            if isinstance(op, arith.SelectOp) and op.result in self.sources:
                emitter = Emitter.before(op)
                tags = (self._tag(emitter, side) for side in (op.lhs, op.rhs))
                self.tags[op.result] = emitter.select(op.cond, *tags)
        for bundle, sent, _ in self.passes:
            for sender, value in zip(bundle.senders, sent, strict=True):
                send(sender, [self._tag(Emitter.before(sender), value)])
        senders = {sender for bundle, _, _ in self.passes for sender in bundle.senders}
        for op in ops:
            passes_on = any(result.first_use and _is_memory(result) for result in op.results)
            if op not in senders and not passes_on and op.next_op:
                self._dispatch(op)
        promote(*self.saved.values())

    def _holders(self, option: SSAValue) -> list[SSAValue]:
        """The carried values that may hold what an earlier trip made at `option`."""
        if not isinstance(op := option.owner, Operation) or isinstance(op, memref.GetGlobalOp):
            return []
        blocks = [each.parent for each in (op, *ancestors(op)) if each.parent]
        return [x for block in blocks for x in block.args if option in self.options.get(x, ())]

    def _prepare(self, option: SSAValue, holders: list[SSAValue]) -> None:
        """Makes `option` available wherever it may be chosen."""
        op = option.owner
        if isinstance(op, memref.Allocation) and option not in self.buffers:
            self.buffers[option] = [hoisted(op) for _ in range(len(holders) + 1)]
            self.tags[option] = self._free_buffer(Emitter.before(op), self.buffers[option], holders)
            if holders:
                self.options[option] = [option]
            else:
                only = self.buffers[option][0]
                self.buffers[only] = [only]
                substitute(option, _as(Emitter.before(op), only, option))
        elif isinstance(op, Operation) and is_view(op):
            source = op.operands[0]
            if holders or source in self.sources or len(self.buffers.get(source, ())) > 1:
                raise TepalError(
                    "this view is passed on from one trip of a loop to the next, or is of a memory chosen at"
                    " run time; pass on an index instead, and take the view where it is used",
                    op,
                )
            self._prepare(source, [])
            for operand in op.operands[1:]:
                if operand not in self.saved and not _is_memory(operand):
                    top = Emitter.at_start(self.function.body.block, op)
                    self.saved[operand] = top.allocate(operand.type)
                if operand in self.saved:
                    Emitter.before(op).store(operand, self.saved[operand], ())

    def _number(self, memory: SSAValue) -> int:
        return self.numbers.setdefault(memory, len(self.numbers))

    def _free_buffer(self, emitter: Emitter, buffers: list[SSAValue], holders: list[SSAValue]) -> SSAValue:
        tag = emitter.number(self._number(buffers[0]), INDEX)
        for buffer in buffers[1:]:
            number = emitter.number(self._number(buffer), INDEX)
            free = [emitter.compare("ne", self.tags[holder], number) for holder in holders]
            tag = emitter.select(emitter.all_of(free), number, tag)
        return tag

    def _tag(self, emitter: Emitter, memory: SSAValue) -> SSAValue:
        memory = uncast(memory)
        return self.tags.get(memory) or emitter.number(self._number(memory), INDEX)

    def _dispatch(self, op: Operation) -> None:
        """Puts a copy of `op` in an arm for each memory that an operand of it may be."""
        choice = next((root for root in map(_behind, op.operands) if root in self.tags), None)
        if choice is None:
            return
        memories = [each for option in self.options[choice] for each in self.buffers.get(option, [option])]
        emitter = Emitter.before(op)
        if not memories:
            raise TepalError("the memory here is never defined", op)
        numbers = [self._number(memory) for memory in memories]
        switch = emitter.switch(Linear.of(self.tags[choice]), numbers[1:], op.result_types)
        for region, memory in zip(switch.regions, memories, strict=True):
            arm = emitter.inside(region.block)
            stand_in = _as(arm, self._rebuild(arm, memory), choice)
            operands = {each: _rebase(arm, each, stand_in) for each in op.operands if _behind(each) is choice}
            copy = arm.insert(op.clone(operands))
            arm.finish(copy.results)
            self._dispatch(copy)
        replace(op, switch.results)

    def _rebuild(self, emitter: Emitter, option: SSAValue) -> SSAValue:
        if option in self.buffers:
            return _as(emitter, self.buffers[option][0], option)
        op = option.owner
        if isinstance(op, Block | memref.Allocation):
            return option
        operands = {each: emitter.load(self.saved[each], ()) for each in op.operands if each in self.saved}
        operands |= {each: self._rebuild(emitter, each) for each in op.operands[:1]}
        return emitter.insert(op.clone(operands)).results[0]


def _behind(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, Operation) and is_view(value.owner) and _is_memory(value):
        value = value.owner.operands[0]
    return value


def _rebase(emitter: Emitter, view: SSAValue, root: SSAValue) -> SSAValue:
    """The same view of another root."""
    if not isinstance(op := view.owner, Operation) or not is_view(op):
        return root
    return emitter.insert(op.clone({op.operands[0]: _rebase(emitter, op.operands[0], root)})).results[0]


def _as(emitter: Emitter, memory: SSAValue, model: SSAValue) -> SSAValue:
    return memory if memory.type == model.type else emitter.op(memref.CastOp, memory, to=model.type)
