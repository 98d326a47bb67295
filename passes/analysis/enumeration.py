"""Running the part of a kernel that does not depend on its data, to list the values that indices take.

That answers exactly what no affine form can: about shifts, masks, tables, and loops whose bounds those set.
All the iterations of a loop are computed at once, as the rows of NumPy columns, and only when asked for.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, reduce
from operator import and_, or_

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue

from ...ir.constants import dense_bits, integer_of
from ...ir.dialects import affine, arith, channel, memref, scf
from ...ir.semantics import Scalar, columns
from ...ir.semantics.columns import Column
from ...ir.types import bit_width, is_integer, signed
from .evaluation import table_of
from .linear import Division, Linear
from .queries import (
    Access,
    Constraint,
    Counted,
    Loop,
    access_of,
    ancestors,
    arms_of,
    blocks_of,
    constraints_of,
    counters_of,
    dimensions_of,
    inits_of,
    yielded,
)
from .tracing import NotAffine, bounds_of, forms, is_counter, linear

Mask = NDArray[np.bool_]

MAX_ROWS = 1 << 19  # iterations of one loop, over a whole run of the kernel
_MAX_STEPS = 1 << 7  # trips of a loop that must be followed one by one, for the values that it carries
_EFFORT = 1 << 25  # rows computed in all; a few tenths of a second
_OVERHEAD, _SLOW = 1000, 64  # in rows: of a column, and of each row of an op that NumPy lacks
_DEEPEST = 100  # ops in a chain, which Python's stack must hold
_CLAUSES = 6  # how deep a condition is searched for the clauses that are known
_HUGE = 1 << 56  # sums of terms below this do not overflow


class Unknown(Exception):
    """A value depends on the data, or takes too long to list."""


@dataclass(frozen=True)
class Lane:
    """Every `count`th iteration of a loop, from `number` on. All lanes take as many steps as the first."""

    number: int
    count: int


class Enumeration:
    """Of a function, which must not change meanwhile. `lanes` limits some counters to one lane each.

    If a loop is listed `alone`, this is of one run of it, and nothing is known of the loops around or in it.
    """

    scale = 1  # of the limits on its rows and its effort

    def __init__(self, lanes: Mapping[SSAValue, Lane] | None = None, alone: Operation | None = None) -> None:
        self.lanes, self.alone = lanes or {}, alone
        self.depth, self.table = 0, cache(self._table)
        self.most_rows, self._effort = MAX_ROWS * self.scale, _EFFORT * self.scale
        self._top = Iterations(self, None, None, _Rows(np.zeros(1, np.int64)))

    def around(self, op: Operation) -> Iterations:
        """Those of the innermost loop that holds `op`."""
        loops: list[Operation] = [each for each in ancestors(op) if isinstance(each, Loop)]
        return self._top.inside(*reversed(loops[: loops.index(self.alone) + 1] if self.alone else loops))

    def of(self, loop: Operation) -> Iterations:
        return self.around(loop).inside(loop)

    def seen(self, value: SSAValue, at: Operation) -> Column | None:
        """All that `value` can be when `at` runs."""
        try:
            iterations = self.around(at)
            return iterations.value(value)[iterations.reach(at)[0]]
        except Unknown:
            return None

    def may_run(self, op: Operation) -> bool:
        return bool(self.around(op).reach(op)[0].any())

    def _table(self, memory: SSAValue) -> Column:
        if isinstance(view := memory.owner, memref.SubviewOp) and not (view.offsets or view.strides):
            steps = zip(
                view.static_offsets.get_values(),
                view.static_strides.get_values(),
                dimensions_of(memory),
                strict=False,
            )
            whole = self.table(view.source).reshape(dimensions_of(view.source))
            if whole.ndim != len(dimensions_of(memory)) or view.sizes:
                raise Unknown
            return whole[np.ix_(*(start + step * np.arange(size) for start, step, size in steps))].ravel()
        data = table.initial_value if (table := table_of(memory)) else None
        if not isinstance(data, DenseIntOrFPElementsAttr) or not len(data):
            raise Unknown
        self.spend(len(data) * _SLOW)
        width = bit_width(data.get_element_type())
        return np.array([signed(bits, width) for bits in dense_bits(data)], np.int64)

    def spend(self, rows: int) -> None:
        if rows + _OVERHEAD > self._effort:
            raise Unknown
        self._effort -= rows + _OVERHEAD


@dataclass(frozen=True)
class _Rows:
    parents: Column  # for each, the row of the loop around it
    arguments: Mapping[SSAValue, Column] = field(default_factory=dict[SSAValue, Column])
    listed: bool = True


class Iterations:
    """Those of one loop in a whole run, in order. One that may be skipped because of the data is among them.

    A value has a row for each, even where its branch is not taken. A `while` loop has a row for each test.
    """

    def __init__(
        self, whole: Enumeration, loop: Operation | None, outer: Iterations | None, rows: _Rows | None = None
    ) -> None:
        self.loop, self.outer, self._whole, self._given = loop, outer, whole, rows
        self._values: dict[SSAValue, Column | None] = {}
        self._inner: dict[Operation, Iterations] = {}

    def __len__(self) -> int:
        return len(self.parents)

    @property
    def parents(self) -> Column:
        return self._rows.parents

    @property
    def listed(self) -> bool:
        """If not, one row stands for all the iterations of a run, and the loop's own values are unknown."""
        return self._rows.listed

    @property
    def _is_split(self) -> bool:
        return self.loop is not None and any(each in self._whole.lanes for each in counters_of(self.loop))

    def inside(self, *loops: Operation) -> Iterations:
        if loops and loops[0] not in self._inner:
            self._inner[loops[0]] = Iterations(self._whole, loops[0], self)
        return self._inner[loops[0]].inside(*loops[1:]) if loops else self

    def value(self, value: SSAValue) -> Column:
        if value not in self._values:
            self._values[value] = None
            self._whole.depth += 1
            try:
                if self._whole.depth > _DEEPEST or not is_integer(value.type):
                    raise Unknown
                self._values[value] = column = self._compute(value)
                self._whole.spend(len(column))
            finally:
                self._whole.depth -= 1
        if (column := self._values[value]) is None:
            raise Unknown
        return column

    def form(self, form: Linear) -> Column:
        terms = []
        for atom, by in form.terms.items():
            if isinstance(atom, Division):
                divide = np.remainder if atom.remainder else np.floor_divide
                terms.append((divide(self.form(atom.dividend), _modest(atom.divisor)), by))
            else:
                terms.append((self.value(atom), by))
        total = np.full(len(self), _modest(form.offset))
        for column, by in terms:
            _modest(by * max(int(column.max(initial=1)), -int(column.min(initial=0))))
            total += column * by
        self._whole.spend(len(self))
        return total

    def address(self, access: Access) -> tuple[Column, Mask]:
        """The row-major position of the element, and whether its indices are in bounds."""
        indices, shape = [*map(self.form, access.indices)], dimensions_of(access.memory)
        if min(shape, default=1) < 1:
            raise Unknown
        flat, inside = np.zeros(len(self), np.int64), np.ones(len(self), np.bool_)
        for index, size in zip(indices, shape, strict=True):
            flat, inside = flat * size + index, inside & (index >= 0) & (index < size)
        return flat, inside

    def reach(self, op: Operation) -> tuple[Mask, bool]:
        """The rows in which `op` may run, and whether it is sure to."""
        mask, sure, block = np.ones(len(self), np.bool_), True, op.parent
        while block and (parent := block.parent_op()) and self.loop is not parent and parent.parent:
            try:
                mask &= self._taken(parent, block)
            except (Unknown, NotAffine):
                sure = False
                mask &= self._may_take(parent, block, _CLAUSES)
            block = parent.parent
        if isinstance(self.loop, scf.WhileOp) and block is self.loop.after_region.block and self.listed:
            mask &= self.value(yielded(self.loop.before_region.block)[0]) != 0
        return mask, sure

    def may_be(self, bit: SSAValue, wanted: bool, reach: int = _CLAUSES) -> Mask:
        """The rows in which a condition may be so, though some of its clauses depend on the data."""
        with suppress(Unknown):
            return (self.value(bit) != 0) == wanted
        op = bit.owner
        if reach and isinstance(op, arith.AndIOp | arith.OrIOp):
            left, right = (self.may_be(side, wanted, reach - 1) for side in op.operands)
            return left & right if isinstance(op, arith.AndIOp) == wanted else left | right
        if reach and isinstance(op, arith.SelectOp):
            sides = ((op.lhs, True), (op.rhs, False))
            cases = (self.may_be(x, wanted, reach - 1) & self.may_be(op.cond, c, reach - 1) for x, c in sides)
            return reduce(or_, cases)
        if reach and isinstance(bit, OpResult) and isinstance(op, scf.IfOp | affine.IfOp):
            given = {
                block: self.may_be(yielded(block)[bit.index], wanted, reach - 1) for block in blocks_of(op)
            }
            return reduce(or_, (mask & self._may_take(op, block, reach - 1) for block, mask in given.items()))
        return np.ones(len(self), np.bool_)

    def _may_take(self, branch: Operation, block: Block, reach: int) -> Mask:
        is_first, mask = block.parent is branch.regions[0], np.ones(len(self), np.bool_)
        if isinstance(branch, scf.IfOp):
            return self.may_be(branch.cond, is_first, reach)
        with suppress(Unknown, NotAffine):
            return self._taken(branch, block)
        for each in constraints_of(branch) if isinstance(branch, affine.IfOp) and is_first else ():
            with suppress(Unknown):
                mask &= self._holds(each)
        return mask

    def _holds(self, constraint: Constraint) -> Mask:
        return self.form(constraint.form) == 0 if constraint.equality else self.form(constraint.form) >= 0

    def _taken(self, branch: Operation, block: Block) -> Mask:
        if isinstance(branch, FuncOp | channel.TaskOp):
            return np.ones(len(self), np.bool_)
        if isinstance(branch, scf.IndexSwitchOp):
            selector, arms = self.form(linear(branch.arg)), arms_of(branch)
            own = [case for case, arm in arms.items() if arm is block]
            return selector == own[0] if own else ~np.isin(selector, list(arms))
        if isinstance(branch, scf.IfOp):
            holds = self.value(branch.cond) != 0
        elif isinstance(branch, affine.IfOp):
            holds = reduce(and_, map(self._holds, constraints_of(branch)), np.ones(len(self), np.bool_))
        else:
            raise Unknown
        return holds if block.parent is branch.regions[0] else ~holds

    def _compute(self, value: SSAValue) -> Column:
        if bit_width(value.type) > columns.WIDEST:
            raise Unknown
        if (constant := integer_of(value)) is not None:
            return np.broadcast_to(np.int64(constant), len(self))
        if self.outer is not None and self.loop and not self.loop.is_ancestor(_holder(value)):
            return self.outer.value(value)[self.parents]
        try:
            return self._result(value) if isinstance(value, OpResult) else self._argument(value)
        except NotAffine:
            raise Unknown from None

    def _argument(self, value: SSAValue) -> Column:
        loop = self.loop
        assert isinstance(value, BlockArgument)
        if loop is None or value.owner.parent_op() is not loop:
            raise Unknown
        if isinstance(loop, scf.WhileOp) and value.owner is loop.after_region.block:
            return self.value(yielded(loop.before_region.block)[value.index + 1])
        known = self._rows.arguments
        if value not in known and isinstance(loop, Counted) and self.listed and not self._given:
            known = self._carried
        if value not in known:
            raise Unknown
        return known[value]

    def _result(self, value: OpResult) -> Column:
        op = value.op
        if (scalar := Scalar.of(op)) and columns.has_columns(scalar):
            operands = [*map(self.value, op.operands)]
            if (result := columns.at_once(scalar, operands)) is not None:
                return result
            self._whole.spend(len(self) * _SLOW)
            return columns.one_by_one(scalar, operands)
        if isinstance(op, affine.ApplyOp | affine.MinOp | affine.MaxOp):
            options = map(self.form, forms(op.map.data, op.operands, op))
            return reduce(np.minimum if isinstance(op, affine.MinOp) else np.maximum, options)
        if isinstance(op, scf.IfOp | affine.IfOp | scf.IndexSwitchOp):
            given = [self.value(yielded(block)[value.index]) for block in blocks_of(op)]
            return np.select([self._taken(op, block) for block in blocks_of(op)], given)
        if isinstance(op, Counted | scf.WhileOp):
            return self._left_by(op, value.index)
        if not (access := access_of(op)):
            raise Unknown
        return self._whole.table(access.memory).take(self.address(access)[0], mode="clip")

    def _left_by(self, loop: Counted | scf.WhileOp, index: int) -> Column:
        inner = self.inside(loop)
        if isinstance(loop, scf.WhileOp):
            last, result = yielded(loop.before_region.block)[index + 1], np.zeros(len(self), np.int64)
        else:
            last, result = yielded(loop.body.block)[index], self.value(inits_of(loop)[index]).copy()
        column, ends = inner.value(last), np.diff(inner.parents, append=-1) != 0
        if not inner.listed or inner._is_split:
            raise Unknown
        result[inner.parents[ends]] = column[ends]
        return result

    @cached_property
    def _rows(self) -> _Rows:
        if self._given:
            return self._given
        assert self.outer is not None and self.loop
        runs = np.flatnonzero(self.outer.reach(self.loop)[0])
        with suppress(Unknown, NotAffine):
            if self._whole.alone in (None, self.loop):
                return self._followed(runs) if isinstance(self.loop, scf.WhileOp) else self._counted(runs)
        return _Rows(runs, listed=False)

    def _counted(self, parents: Column) -> _Rows:
        assert self.outer is not None and self.loop
        outer = self.outer
        counters: dict[SSAValue, Column] = {}
        for counter in counters_of(self.loop):
            if not is_counter(counter):
                raise Unknown
            bounds, lane = bounds_of(counter), self._whole.lanes.get(counter, Lane(0, 1))
            lower = reduce(np.maximum, map(outer.form, bounds.lowers))[parents]
            upper = reduce(np.minimum, map(outer.form, bounds.uppers))[parents]
            if ((step := outer.form(bounds.step)[parents]) < 1).any():
                raise Unknown
            trips = np.maximum(-((lower - upper) // (step * lane.count)), 0)
            if (count := int(np.minimum(trips, self._whole.most_rows + 1).sum())) > self._whole.most_rows:
                raise Unknown
            self._whole.spend(2 * count)
            run = np.repeat(np.arange(len(parents)), trips)
            trip = np.arange(count) - (np.cumsum(trips) - trips)[run]
            counters = {each: column[run] for each, column in counters.items()}
            counters[counter] = lower[run] + (trip * lane.count + lane.number) * step[run]
            parents = parents[run]
        return _Rows(parents, counters)

    @cached_property
    def _carried(self) -> Mapping[SSAValue, Column]:
        runs, trips = np.unique(self.parents, return_counts=True)
        if trips.max(initial=0) > _MAX_STEPS or self._is_split:
            return {}
        return self._followed(runs, trips).arguments

    def _followed(self, runs: Column, trips: Column | None = None) -> _Rows:
        """Trip by trip, for all runs at once. With no `trips` to count, the loop is a `while`."""
        loop, outer = self.loop, self.outer
        assert isinstance(loop, Counted | scf.WhileOp) and outer is not None
        head, tail = loop.regions[0].block, loop.regions[-1].block
        carried: Sequence[SSAValue] = head.args[len(counters_of(loop)) :]
        following = dict[SSAValue, SSAValue](zip(carried, yielded(tail), strict=True))
        inits = dict[SSAValue, SSAValue](
            zip(carried, inits_of(loop) if isinstance(loop, Counted) else loop.operands, strict=True)
        )
        state = {each: column[runs] for each, column in outer._known(inits).items()}
        live, steps = np.arange(len(runs)), list[_Rows]()
        firsts = None if trips is None else np.cumsum(trips) - trips
        while not steps or (len(live) and (state or trips is None)):
            if len(steps) > _MAX_STEPS:
                raise Unknown
            given = self._rows.arguments if firsts is not None else {}
            counters = {
                each: column[firsts[live] + len(steps)]
                for each, column in given.items()
                if firsts is not None
            }
            steps.append(_Rows(runs[live], state | counters))
            step = Iterations(self._whole, loop, outer, steps[-1])
            again = step.value(yielded(head)[0]) != 0 if trips is None else trips[live] > len(steps)
            known = step._known({each: following[each] for each in state})
            live, state = live[again], {each: column[again] for each, column in known.items()}
        parents = np.concatenate([each.parents for each in steps])
        if len(parents) > self._whole.most_rows:
            raise Unknown
        order = np.argsort(parents, kind="stable")
        joined = {each: np.concatenate([step.arguments[each] for step in steps])[order] for each in state}
        return _Rows(parents[order], joined)

    def _known(self, values: Mapping[SSAValue, SSAValue]) -> dict[SSAValue, Column]:
        known: dict[SSAValue, Column] = {}
        for key, value in values.items():
            try:
                known[key] = self.value(value)
            except Unknown:
                continue
        return known


def _modest(number: int) -> int:
    if abs(number) >= _HUGE:
        raise Unknown
    return number


def _holder(value: SSAValue) -> Operation:
    holder = value.owner.parent_op()
    assert holder is not None
    return holder
