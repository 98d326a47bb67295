"""Integer values and conditions as isl expressions. Whatever is not affine is a named parameter."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any

from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from ...ir.dialects import affine, arith, memref, scf
from ...ir.types import bit_width, is_integer
from ..rewriting.bundles import Branch
from .effects import is_pure
from .linear import Division, Linear
from .polyhedra import isl
from .queries import arms_of, constraints_of, defined_in, is_root
from .tracing import bounds_of, extremes, linear, range_of

ALWAYS, NEVER = isl.Set("{ [] }"), isl.Set("{ [] : false }")

_Load = affine.LoadOp | memref.LoadOp

_REACH = 6  # how many ops deep a value is traced
_LOGIC: dict[str, Callable[[Any, Any], Any]] = {
    "arith.andi": lambda a, b: a & b,
    "arith.ori": lambda a, b: a | b,
    "arith.xori": lambda a, b: (a - b) | (b - a),
}


@contextmanager
def budget(operations: int) -> Iterator[None]:
    """Inside, isl raises `isl.Error` once it has done that many operations."""
    context = ALWAYS.get_ctx()
    context.reset_operations()
    context.set_max_operations(operations)
    try:
        yield
    finally:
        context.set_max_operations(0)


def parameter(name: str) -> Any:
    return isl.PwAff(f"[{name}] -> {{ [] -> [({name})] }}")


def number(value: int) -> Any:
    return isl.PwAff(f"{{ [] -> [({value})] }}")


def all_of(conditions: Iterable[Any]) -> Any:
    return reduce(isl.Set.intersect, conditions, ALWAYS)


def any_of(conditions: Iterable[Any]) -> Any:
    return reduce(isl.Set.union, conditions, NEVER)


def for_some(condition: Any, *names: str) -> Any:
    """Where `condition` holds for some values of those parameters."""
    for name in names:
        if (at := condition.find_dim_by_name(isl.dim_type.param, name)) >= 0:
            condition = condition.project_out(isl.dim_type.param, at, 1)
    return condition


def for_all(condition: Any, *names: str) -> Any:
    """The pieces of `condition` that do not involve those parameters, and so hold for all their values."""
    places = [at for name in names if (at := condition.find_dim_by_name(isl.dim_type.param, name)) >= 0]
    pieces = map(isl.Set.from_basic_set, condition.get_basic_sets())
    free = (p for p in pieces if not any(p.involves_dims(isl.dim_type.param, at, 1) for at in places))
    return for_some(any_of(free), *names) if places else condition


class IslTerms:
    """Values that are computed alike share a parameter, wherever in the function they stand."""

    def __init__(self) -> None:
        self._names: dict[Hashable, str] = {}
        self._values: dict[str, tuple[SSAValue, frozenset[SSAValue]]] = {}  # with what each follows from
        self._value, self._holds, self._origin = cache(self._value), cache(self._holds), cache(self._origin)

    def name(self, value: SSAValue) -> str:
        key, sources = self._origin(value, _REACH)
        name = self._names.setdefault(key, f"p{len(self._names)}")
        self._values.setdefault(name, (value, sources))
        return name

    def varying(self, condition: Any, loop: Operation) -> list[str]:
        """The parameters of `condition` that may change from one iteration of `loop` to the next."""
        names = [name for name in condition.get_var_names(isl.dim_type.param) if name in self._values]
        return [name for name in names if any(defined_in(value, loop) for value in self._values[name][1])]

    def ranges(self, names: Iterable[str]) -> Any:
        """What the values' ranges say of those parameters."""
        ends = {name: range_of(self._values[name][0]) for name in names}
        return all_of(
            isl.Set(f"[{p}] -> {{ [] : {low} <= {p} <= {high} }}") for p, (low, high) in ends.items()
        )

    def form(self, form: Linear, reach: int = _REACH) -> Any:
        total = number(form.offset)
        for atom, by in form.terms.items():
            if isinstance(atom, Division):
                whole, divisor = self.form(atom.dividend, reach), isl.Val(str(atom.divisor))
                term = whole.mod_val(divisor) if atom.remainder else whole.scale_down_val(divisor).floor()
            else:
                term = self._value(atom, reach)
            total = total.add(term.scale_val(isl.Val(str(by))))
        return total

    def iterates(self, counter: SSAValue) -> Any:
        """The values that an induction variable takes, or more if its step is not a constant."""
        bounds, at = bounds_of(counter), parameter(self.name(counter))
        travelled = at.sub(reduce(isl.PwAff.max, map(self.form, bounds.lowers)))
        on_step = travelled.mod_val(isl.Val(str(max(bounds.step.constant or 1, 1)))).zero_set()
        return all_of([travelled.nonneg_set(), on_step, *(at.lt_set(self.form(u)) for u in bounds.uppers)])

    def arms(self, op: Branch) -> list[tuple[Any, Block | None]]:
        """The blocks of a branch, each with when it runs."""
        if isinstance(op, scf.IndexSwitchOp):
            selector = self.form(linear(op.arg))
            cases = [(selector.eq_set(number(case)), block) for case, block in arms_of(op).items()]
            return [*cases, (ALWAYS - any_of(taken for taken, _ in cases), op.default_region.block)]
        if isinstance(op, scf.IfOp):
            taken = self._holds(op.cond, _REACH)
        else:
            sides = ((self.form(c.form), c.equality) for c in constraints_of(op))
            taken = all_of(side.zero_set() if equality else side.nonneg_set() for side, equality in sides)
        return [(taken, op.regions[0].first_block), (ALWAYS - taken, op.regions[1].first_block)]

    def _value(self, value: SSAValue, reach: int) -> Any:
        def inputs(values: Sequence[SSAValue]) -> list[Any]:
            return [self.form(linear(each), reach - 1) for each in values]

        if reach and isinstance(op := value.owner, Operation):
            for which, pick in (("min", isl.PwAff.min), ("max", isl.PwAff.max)):
                if len(options := extremes(value, which, 1)) > 1:
                    return reduce(pick, (self.form(option, reach - 1) for option in options))
            if isinstance(op, arith.SelectOp):
                taken, (then, otherwise) = self._holds(op.cond, reach - 1), inputs(op.operands[1:])
                return then.intersect_domain(taken).union_add(otherwise.subtract_domain(taken))
            widens = op.name in ("arith.index_cast", "arith.extsi")
            if widens and bit_width(op.operands[0].type) <= bit_width(value.type):
                return inputs(op.operands)[0]
        return parameter(self.name(value))

    def _holds(self, bit: SSAValue, reach: int) -> Any:
        if reach and isinstance(op := bit.owner, Operation):
            if op.name in _LOGIC:
                return _LOGIC[op.name](*(self._holds(each, reach - 1) for each in op.operands))
            if isinstance(op, arith.CmpiOp):
                sides = [linear(side) for side in op.operands]
                if not op.mnemonic.startswith("u") or min(side.span().low for side in sides) >= 0:
                    compare = getattr(isl.PwAff, f"{op.mnemonic[-2:]}_set")
                    return compare(*(self.form(side, reach - 1) for side in sides))
        return self.form(linear(bit), 0).lt_set(number(0))  # read as signed, true is -1

    def _origin(self, value: SSAValue, reach: int) -> tuple[Hashable, frozenset[SSAValue]]:
        """A key that equal computations share, and the values that the computation starts from."""
        op = value.owner
        if not (reach and isinstance(op, Operation) and is_integer(value.type) and _is_repeatable(op)):
            return value, frozenset([value])
        origins = [self._origin(operand, reach - 1) for operand in op.operands]
        kind = op.name, op.results.index(value), value.type, *op.properties.values()
        key = kind, *(inner for inner, _ in origins)
        return key, frozenset[SSAValue]().union(*(sources for _, sources in origins))


def _is_repeatable(op: Operation) -> bool:
    """Whether it is pure, or loads from an argument that is only ever loaded from."""
    if isinstance(op, _Load) and isinstance(op.memref, BlockArgument) and is_root(op.memref):
        return all(isinstance(use.operation, _Load) for use in op.memref.uses)
    return is_pure(op)
