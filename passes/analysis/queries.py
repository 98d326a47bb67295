"""One view each of loops, accesses and conditions, whichever dialect they are written in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, starmap
from math import gcd
from typing import cast

from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, BlockArgument, Operation, OpResult, SSAValue

from ...hardware.components import closure
from ...ir.dialects import affine, memref, scf, ub
from ...ir.limits import MAX_COPIES
from ...ir.marks import LANE_LOOP
from ...ir.spans import Span
from .linear import Linear
from .tracing import NotAffine, bounds_of, forms, is_counter, linear

Counted = affine.ForOp | scf.ForOp
Loop = Counted | affine.ParallelOp | scf.WhileOp


@dataclass(frozen=True)
class Access:
    op: Operation
    memory: SSAValue
    indices: tuple[Linear, ...] = field(compare=False)
    stored: SSAValue | None  # None for a load

    @property
    def writes(self) -> bool:
        return self.stored is not None


def access_of(op: Operation) -> Access | None:
    if isinstance(op, affine.LoadOp | affine.StoreOp):
        indices = forms(op.map.data, op.indices, op)
    elif isinstance(op, memref.LoadOp | memref.StoreOp):
        indices = tuple(linear(index, address=True) for index in op.indices)
    else:
        return None
    return Access(op, op.memref, indices, None if op.results else op.operands[0])


def fixed_word(op: Operation) -> int | None:
    """The row-major position of the word that a load or store touches, if that is constant and in bounds."""
    try:
        access = access_of(op)
    except NotAffine:
        return None
    if access is None:
        return None
    position = 0
    for index, size in zip(access.indices, dimensions_of(access.memory), strict=True):
        if index.constant not in range(size):
            return None
        position = position * size + index.offset
    return position


def flat_index(indices: Sequence[Linear], shape: Sequence[int]) -> Linear:
    """The row-major position."""
    flat = Linear()
    for index, size in zip(indices, shape, strict=True):
        flat = flat * size + index
    return flat


def walk(ops: Iterable[Operation]) -> Iterator[Operation]:
    return (inner for op in ops for inner in op.walk())


def accesses_in(*ops: Operation) -> list[Access]:
    """In program order."""
    return [access for op in walk(ops) if (access := access_of(op))]


def by_memory(accesses: Iterable[Access]) -> dict[SSAValue, list[Access]]:
    groups: dict[SSAValue, list[Access]] = {}
    for access in accesses:
        groups.setdefault(access.memory, []).append(access)
    return groups


def are_apart(first: Sequence[Linear], second: Sequence[Linear]) -> bool:
    """Whether two lists of indices differ by a constant in some dimension."""
    return any(a.offset != b.offset and a.terms == b.terms for a, b in zip(first, second, strict=True))


def is_root(memory: SSAValue) -> bool:
    """Whether `memory` is a whole memory: an argument, an allocation or a global."""
    owner = memory.owner
    if isinstance(owner, Operation):
        return isinstance(owner, memref.Allocation | memref.GetGlobalOp)
    return isinstance(owner.parent_op(), FuncOp)


def settings_of(memory: SSAValue) -> Mapping[str, Attribute]:
    """The attributes of a whole memory."""
    if not isinstance(memory, BlockArgument):
        return cast(Operation, memory.owner).attributes
    given = cast(FuncOp, memory.owner.parent_op()).arg_attrs
    return given.data[memory.index].data if given else {}


def dimensions_of(memory: SSAValue) -> tuple[int, ...]:
    return cast(MemRefType, memory.type).get_shape()


@dataclass(frozen=True)
class Constraint:
    """`form >= 0`, or `form == 0`."""

    form: Linear
    equality: bool = False

    def mapped(self, change: Callable[[Linear], Linear]) -> Constraint:
        return Constraint(change(self.form), self.equality)

    def reduced(self) -> Constraint:
        """With no common factor, so that lanes whose conditions agree have the same one."""
        common = gcd(*self.form.terms.values())
        return self if common < 2 or self.equality else Constraint(self.form // common)

    def decide(self) -> bool | None:
        """Whether it always or never holds, where ranges or one loop's own bounds settle that."""
        low, high = self.form.span()
        if high < 0 or (self.equality and low > 0):
            return False
        if self.equality:
            return True if low == high else None
        margins = (self.form - known.form for v in self.form.values() if is_counter(v) for known in limits(v))
        return True if low >= 0 or any(margin.span().low >= 0 for margin in margins) else None


def limits(counter: SSAValue) -> list[Constraint]:
    """What its loop's bounds say of an induction variable."""
    bounds, at = bounds_of(counter), Linear.of(counter)
    return [
        *(Constraint(at - lower) for lower in bounds.lowers),
        *(Constraint(upper - at - 1) for upper in bounds.uppers),
    ]


def unclipped(loop: Counted) -> list[Linear] | None:
    """For a window whose bounds only keep it inside an array: its counter's values if they did not.

    Those of `max(y - 1, 0)` to `min(y + 2, 48)` are `y - 1`, `y` and `y + 1`. A tile is no such window.
    """
    bounds = bounds_of(counters_of(loop)[0])
    values = [value for form in bounds.forms() for value in form.values()]
    if len(bounds.forms()) < 4 or bounds.step.constant != 1 or not all(map(is_counter, values)):
        return None
    pairs = [(upper - lower, lower) for lower in bounds.lowers for upper in bounds.uppers]
    fixed = [(length.offset, lower) for length, lower in pairs if not length.terms]
    trips, start = min(fixed, key=lambda pair: pair[0], default=(0, Linear()))
    overlaps = max(map(abs, start.terms.values()), default=0) < trips <= MAX_COPIES
    return [start + at for at in range(trips)] if overlaps else None


def constraints_of(op: affine.IfOp) -> tuple[Constraint, ...]:
    sides = zip(forms(op.sides(), op.operands, op), op.equalities(), strict=True)
    return tuple(starmap(Constraint, sides))


def arms_of(switch: scf.IndexSwitchOp) -> dict[int, Block]:
    """The blocks of the cases, by value."""
    cases = zip(switch.cases.get_values(), switch.case_regions, strict=True)
    return {int(value): region.block for value, region in cases}


def options_of(switch: scf.IndexSwitchOp) -> dict[int, SSAValue]:
    """The value for each case, if a switch does nothing but choose one, and has no default."""
    if len(switch.results) != 1 or not isinstance(yielded(switch.default_region.block)[0].owner, ub.PoisonOp):
        return {}
    arms = arms_of(switch)
    idle = all(isinstance(op, ub.PoisonOp) for block in blocks_of(switch) for op in body_of(block))
    return (
        {case: yielded(block)[0] for case, block in arms.items()}
        if idle and min(arms, default=0) >= 0
        else {}
    )


def possible(selector: Linear, cases: Iterable[int]) -> list[int]:
    """Those of `cases` that the selector's range and stride leave open."""
    (low, high), stride = selector.span(), gcd(*selector.terms.values()) or 1
    return [case for case in cases if low <= case <= high and (case - selector.offset) % stride == 0]


def counters_of(op: Operation) -> Sequence[SSAValue]:
    """The induction variables that `op` defines."""
    if isinstance(op, affine.ParallelOp):
        return op.body.block.args
    return op.body.block.args[:1] if isinstance(op, Counted) else ()


def inits_of(loop: Counted) -> Sequence[SSAValue]:
    return loop.inits if isinstance(loop, affine.ForOp) else loop.iter_args


def body_of(block: Block) -> list[Operation]:
    """The ops of a block but its terminator."""
    return list(block.ops)[:-1]


def terminator(block: Block) -> Operation:
    assert block.last_op is not None
    return block.last_op


def yielded(block: Block) -> Sequence[SSAValue]:
    return terminator(block).operands


def ancestors(op: Operation) -> Iterator[Operation]:
    """The ops around `op`, innermost first."""
    parent = op.parent_op()
    while parent is not None:
        yield parent
        parent = parent.parent_op()


def holds_loop(op: Operation) -> bool:
    """Whether `op` is a loop or has one inside. Lanes run at once, and are no loop."""
    return bool(op.regions) and any(
        isinstance(inner, Loop) and not is_lane_loop(inner) for inner in op.walk()
    )


def is_innermost(loop: Operation) -> bool:
    return not any(map(holds_loop, children(loop)))


def defined_in(value: SSAValue, op: Operation) -> bool:
    """Whether `value` is defined inside the regions of `op`."""
    parent = value.owner.parent_op()
    return parent is not None and op.is_ancestor(parent)


def chain(root: Operation) -> list[Operation] | None:
    """The loops of a nest, outermost first, if each holds at most the next."""
    loops: list[Operation] = [op for op in root.walk() if isinstance(op, Loop)]
    nested = all(outer.is_ancestor(inner) for outer, inner in pairwise(loops))
    return loops if nested and not any(isinstance(loop, scf.WhileOp) for loop in loops[:-1]) else None


def always_in_bounds(access: Access) -> bool:
    """Whether the ranges of the indices alone keep the access inside its memory."""
    pairs = zip(access.indices, dimensions_of(access.memory), strict=True)
    return all(Span(0, size - 1).holds(index.span()) for index, size in pairs)


def is_lane_loop(op: Operation) -> bool:
    return LANE_LOOP in op.attributes


def blocks_of(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def children(op: Operation) -> list[Operation]:
    return [child for block in blocks_of(op) for child in block.ops]


def derives(value: SSAValue, source: SSAValue) -> bool:
    """Whether `value` is computed from `source`. Loops and branches are taken to use all that they could."""
    scope = source.owner.parent_op()

    def inputs(each: SSAValue) -> list[SSAValue]:
        ops = each.op.walk() if isinstance(each, OpResult) and scope and defined_in(each, scope) else ()
        return [operand for op in ops for operand in op.operands]

    return source in closure([value], inputs)
