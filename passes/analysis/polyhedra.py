"""Iteration domains and access relations as isl objects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from itertools import pairwise
from typing import Any

import islpy
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...hardware.components import closure
from ...ir.dialects import affine, scf
from .linear import Division, Linear
from .queries import (
    Access,
    Constraint,
    ancestors,
    arms_of,
    constraints_of,
    counters_of,
    defined_in,
    limits,
    yielded,
)
from .tracing import bounds_of, is_counter, linear, range_of

# islpy's own annotations lack the methods it adds at import time.
isl: Any = islpy

# Stands in for a size that is only known at run time, when speeds are compared.
TYPICAL_SIZE = 64
_AMORTISED = 2  # tests of a `while` loop that has about one trip for each of the loop around it
_SPREAD = 6  # points that stand for a whole nest


@lru_cache(maxsize=4096)
def relation(text: str) -> Any:
    return isl.Map(text)


@dataclass(frozen=True)
class Touch:
    """The elements that an access touches, by iteration."""

    text: str
    affine: bool  # if not, some index may be anything
    exact: bool  # if not, it may touch fewer, for that reason or because it does not always run

    @property
    def map(self) -> Any:
        return relation(self.text)


class Polyhedra:
    """Describes the ops inside one loop. Values from outside it are parameters.

    What is not affine is left unconstrained, so every set here is the truth or a superset of it.
    """

    def __init__(self, root: Operation) -> None:
        self.root = root
        self.parameters: dict[SSAValue, str] = {}
        self._iterates, self._constraints = cache(_iterates), cache(constraints_of)

    def counters(self, op: Operation) -> list[SSAValue]:
        """The induction variables around `op`, from the root inwards."""
        return [counter for parent in self._around(op) for counter in counters_of(parent)]

    def domain(self, op: Operation) -> Any:
        """The iterations in which `op` runs."""
        return self._describe(op, self.counters(op), ()).map.domain()

    def touch(self, access: Access, counters: Sequence[SSAValue] | None = None) -> Touch:
        """By iteration of `counters`: by default all the loops around the access."""
        return self._describe(
            access.op, self.counters(access.op) if counters is None else counters, access.indices
        )

    def knows(self, *forms: Linear) -> bool:
        """Whether `forms` depend on induction variables and parameters alone."""
        return all(is_counter(v) or not defined_in(v, self.root) for form in forms for v in form.values())

    def _around(self, op: Operation) -> list[Operation]:
        parents = list(ancestors(op))
        return parents[parents.index(self.root) :: -1]

    def _describe(self, op: Operation, counters: Sequence[SSAValue], indices: Sequence[Linear]) -> Touch:
        names = {counter: f"i{at}" for at, counter in enumerate(self.counters(op))}
        used: dict[SSAValue, str] = {}

        def text(form: Linear) -> str | None:
            if not self.knows(form):
                return None
            terms = [str(form.offset)]
            for atom, by in form.terms.items():
                if isinstance(atom, Division):
                    inner, divisor = text(atom.dividend), atom.divisor
                    name = f"(({inner}) mod {divisor})" if atom.remainder else f"floor(({inner})/{divisor})"
                elif (name := names.get(atom)) is None:
                    name = used[atom] = self.parameters.setdefault(atom, f"p{len(self.parameters)}")
                terms.append(f"{by}*{name}")
            return " + ".join(terms)

        def holds(constraint: Constraint | None) -> str | None:
            if constraint is None or (form := text(constraint.form)) is None:
                return None
            return f"{form} {'=' if constraint.equality else '>='} 0"

        rows = [holds(constraint) for counter in names for constraint in self._iterates(counter)]
        path = [*self._around(op), op]
        for parent, child in pairwise(path):
            if isinstance(parent, affine.IfOp):
                tests = [holds(constraint) for constraint in self._constraints(parent)]
                if child.parent_region() is parent.then_region:
                    rows += tests
                else:
                    rows.append(None if None in tests else f"not ({' and '.join(map(str, tests)) or 'true'})")
            elif isinstance(parent, scf.IndexSwitchOp):
                cases = [case for case, block in arms_of(parent).items() if block is child.parent]
                rows.append(holds(Constraint(linear(parent.arg) - cases[0], True)) if cases else None)
            elif not counters_of(parent) and not isinstance(parent, FuncOp):
                rows.append(None)
        rows += [(form := text(index)) and f"e{at} = {form}" for at, index in enumerate(indices)]
        for outer in [value for value in used if is_counter(value)]:
            rows += [holds(constraint) for constraint in self._iterates(outer) if constraint]
        rows += [f"{name} >= 0" for value, name in used.items() if range_of(value).low >= 0]
        condition = " and ".join(row for row in rows if row) or "true"
        if hidden := [name for counter, name in names.items() if counter not in counters]:
            condition = f"exists ({', '.join(hidden)}: {condition})"
        inputs = ", ".join(names[counter] for counter in counters)
        elements = ", ".join(f"e{at}" for at in range(len(indices)))
        whole = f"[{', '.join(used.values())}] -> {{ [{inputs}] -> [{elements}] : {condition} }}"
        return Touch(whole, self.knows(*indices), all(rows))


def _iterates(counter: SSAValue) -> list[Constraint | None]:
    """What holds of a counter. None stands for what cannot be said."""
    bounds = bounds_of(counter)
    if not bounds.is_regular:
        return [*limits(counter), None]
    if bounds.step.constant == 1:
        return [*limits(counter)]
    travelled = Division(Linear.of(counter) - bounds.lowers[0], bounds.step.offset, remainder=True)
    return [*limits(counter), Constraint(Linear.of(travelled), True)]


def extent(points: Any, dimension: int) -> tuple[int | None, int | None]:
    """The least and greatest value of a dimension, over all parameters; None where there is no bound."""
    if points.n_basic_set() > 1:  # isl takes an empty piece of a union to hold 0.
        pieces = (isl.Set.from_basic_set(piece) for piece in points.get_basic_sets() if not piece.is_empty())
        points = reduce(isl.Set.union, pieces, isl.Set.empty(points.get_space()))
    ends = points.dim_min_val(dimension), points.dim_max_val(dimension)
    low, high = (end.to_python() if end.is_int() else None for end in ends)
    return low, high


def least(points: Any, weights: Sequence[int]) -> int | None:
    """The minimum of a weighted sum of the leading dimensions; None if there is none."""
    objective = isl.Aff.zero_on_domain(isl.LocalSpace.from_space(points.get_space()))
    for at, weight in enumerate(weights):
        objective = objective.set_coefficient_val(isl.dim_type.in_, at, isl.Val(str(weight)))
    value = points.min_val(objective)
    return value.to_python() if value.is_int() else None


@dataclass(frozen=True)
class Sample:
    """A typical point of a set, and the length of each dimension there."""

    parameters: Any  # the set of parameter values it is taken at
    point: tuple[int, ...]
    trips: tuple[int, ...]


def sample(points: Any, fraction: float = 0.5) -> Sample | None:
    """The point `fraction` of the way along each dimension in turn; None if the set is empty."""
    if points.is_empty():
        return None
    count = points.dim(isl.dim_type.param)
    parameters = isl.Set.universe(points.get_space()).params()
    points = points.move_dims(isl.dim_type.set, 0, isl.dim_type.param, 0, count)
    values, trips = [], []
    for at in range(points.dim(isl.dim_type.set)):
        low, high = extent(points, at)
        if at < count:
            wanted = _typical_parameter(low, high)
        else:
            low = (0 if high is None else high - TYPICAL_SIZE) if low is None else low
            high = low + TYPICAL_SIZE if high is None else high
            wanted = low + int((high - low + 1) * fraction)
            trips.append(high - low + 1)
        rest = points.lower_bound_val(isl.dim_type.set, at, isl.Val(str(wanted)))
        value = isl.Val(str(extent(rest, at)[0] or 0))
        if points.fix_val(isl.dim_type.set, at, value).is_empty():  # as when the set ends before `wanted`
            value = _any_value(points if rest.is_empty() else rest, at)
        points = points.fix_val(isl.dim_type.set, at, value)
        if at < count:
            parameters = parameters.fix_val(isl.dim_type.param, at, value)
        else:
            values.append(value.to_python())
    return Sample(parameters, tuple(values), tuple(trips))


def run_lengths(points: Any) -> list[int]:
    """The length of the last dimension at some points that are evenly spread along the others."""
    found = (sample(points, (at + 0.5) / _SPREAD) for at in range(_SPREAD))
    return [each.trips[-1] if each else 0 for each in found]


def _any_value(points: Any, at: int) -> Any:
    return points.sample_point().get_coordinate_val(isl.dim_type.set, at)


def _typical_parameter(low: int | None, high: int | None) -> int:
    """The middle of a bounded range, a typical size for an upper bound, and 0 for a lower one."""
    if low is not None and high is not None:
        return (low + high + 1) // 2
    return max(low, TYPICAL_SIZE) if low is not None else 0 if high is None else min(high, 0)


def typical_trips(loops: Sequence[Operation]) -> tuple[int, ...]:
    """Of a chain of loops, in the middle of their ranges."""
    counted = [loop for loop in loops if not isinstance(loop, scf.WhileOp)]
    last = counted[-1].regions[0].block.last_op if counted else None
    typical = sample(Polyhedra(loops[0]).domain(last)) if last else None
    trips = typical.trips if typical else (1,) * len(counted)
    whiles = (loop for loop in loops if isinstance(loop, scf.WhileOp))
    return (*trips, *(_AMORTISED if _goes_on_from_before(loop) else TYPICAL_SIZE for loop in whiles))


def _goes_on_from_before(loop: scf.WhileOp) -> bool:
    """Whether its test reads a state that the loop around hands from each run of it to the next.

    Such a loop, as one that pops a stack or falls back in a search, only undoes what the outer one did.
    """
    block, outer = loop.parent, loop.parent_op()
    if block is None or block.last_op is None or not isinstance(outer, affine.ForOp | scf.ForOp):
        return False

    def sources(value: SSAValue) -> list[SSAValue]:
        op = value.owner
        is_traced = isinstance(op, Operation) and op is not loop and outer.is_ancestor(op)
        return [each for inner in op.walk() for each in inner.operands] if is_traced else []

    tested = set(closure(yielded(loop.before_region.block)[:1], sources))
    firsts = [
        first
        for first, state in zip(loop.operands, loop.before_region.block.args, strict=True)
        if state in tested
    ]
    handed = (last for state, last in zip(block.args[1:], yielded(block), strict=True) if state in firsts)
    return any(value.owner is loop for value in closure(handed, sources))
