"""An emitter that moves through a function, and works out at once what is constant."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import NamedTuple

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ...ir.constants import constant_from_bits
from ...ir.dialects import arith, cf, ub
from ...ir.errors import Place, TepalError
from ...ir.semantics import Scalar, to_bits
from ...ir.types import FLOAT_FORMATS, INDEX, bit_width, is_float, signed
from ...passes.analysis.linear import Division, Linear
from ...passes.rewriting.emit import Emitter
from ..names import location_of


class Known(NamedTuple):
    """A constant, as `ir.semantics` has them: an integer is signed. It gets an op only when one needs it."""

    type: Attribute
    number: int | float


Term = SSAValue | Known


def known(number: int | float, type: Attribute) -> Known:
    if is_float(type):
        return Known(type, FLOAT_FORMATS[type].round(float(number)))
    return Known(type, signed(int(number), bit_width(type)))


TRUE, FALSE = known(1, i1), known(0, i1)

_meaning = cache(lambda *facts: Scalar(*facts).function())


@lru_cache(maxsize=1024)
def _origin(place: Place) -> Operation:
    """An `Emitter` takes its location from an op."""
    op = ub.PoisonOp(i1)
    op.location = location_of(place)
    return op


class Builder:
    """A Python number as a later operand takes the type of the first."""

    def __init__(self, block: Block, place: Place) -> None:
        self.entry = self.block = block
        self.place = place
        self.choices: list[Operation] = []  # the branches of expressions, which may become selects
        self._constants: dict[tuple[int, Attribute], SSAValue] = {}

    @property
    def emit(self) -> Emitter:
        return Emitter(InsertPoint(self.block), _origin(self.place))

    def at_start(self, block: Block, place: Place) -> Emitter:
        return Emitter.at_start(block, _origin(place))

    def error(self, message: str) -> TepalError:
        return TepalError(message, self.place)

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        yield
        self.block = outer

    def value(self, term: Term) -> SSAValue:
        """Constants gather at the top of the function."""
        if not isinstance(term, Known):
            return term
        if (key := (to_bits(term.number, term.type), term.type)) not in self._constants:
            self._constants[key] = self.at_start(self.entry, self.place).constant(constant_from_bits(*key))
        return self._constants[key]

    def op(self, kind: type[Operation], first: Term, *rest: Term | int, to: Attribute | None = None) -> Term:
        terms = [first, *(known(x, first.type) if isinstance(x, int) else x for x in rest)]
        folded = _fold(kind.name, terms, to or first.type)
        return folded or self.emit.op(kind, *map(self.value, terms), to=to)

    def compare(self, predicate: str, left: Term, right: Term | int) -> Term:
        other = known(right, left.type) if isinstance(right, int) else right
        folded = _fold("arith.cmpf" if is_float(left.type) else "arith.cmpi", [left, other], i1, predicate)
        return folded or self.emit.compare(predicate, self.value(left), self.value(other))

    def select(self, condition: Term, chosen: Term, otherwise: Term) -> Term:
        if isinstance(condition, Known):
            return chosen if condition.number else otherwise
        return self.emit.select(condition, self.value(chosen), self.value(otherwise))

    def both(self, left: Term, right: Term) -> Term:
        if isinstance(left, Known) or isinstance(right, Known):
            return self.select(left, right, FALSE) if isinstance(left, Known) else self.both(right, left)
        return self.op(arith.AndIOp, left, right)

    def negated(self, condition: Term) -> Term:
        return self.op(arith.XOrIOp, condition, 1)

    def resize(self, term: Term, to: Attribute, *, is_signed: bool = False) -> Term:
        if isinstance(term, Known):
            return known(term.number if is_signed else to_bits(term.number, term.type), to)
        return self.emit.resize(term, to, is_signed=is_signed)

    def form(self, term: Term, *, is_signed: bool = True) -> Linear:
        """An integer, as an index."""
        index = self.resize(term, INDEX, is_signed=is_signed)
        return Linear(int(index.number)) if isinstance(index, Known) else Linear.of(index)

    def index(self, form: Linear) -> Term:
        """In `arith` ops, by which `raise-loops` knows a pointer that steps."""
        total: Term | None = None
        for atom, by in form.terms.items():
            term = self.emit.value(Linear.of(atom)) if isinstance(atom, Division) else atom
            term = term if by == 1 else self.op(arith.MuliOp, term, by)
            total = term if total is None else self.op(arith.AddiOp, total, term)
        if total is None:
            return known(form.offset, INDEX)
        return self.op(arith.AddiOp, total, form.offset) if form.offset else total

    def require(self, condition: Term, message: str) -> None:
        """Stops the reference run where C leaves the result undefined. The hardware does not check."""
        if condition != TRUE:
            self.emit.insert(cf.AssertOp(self.value(condition), message))

    def when(self, guard: Term, build: Callable[[], Term | None], type: Attribute | None = None) -> Term:
        """Runs what `build` builds only if `guard` holds. With a `type`, gives its result, or else 0."""
        if isinstance(guard, Known):
            return (build() if guard.number else None) or known(0, type or i1)
        op, *arms = self.emit.choose(guard, [type] if type else [])
        for arm, fill in zip(arms, (build, lambda: None), strict=True):
            with self.inside(arm.point.block):
                result = fill()
                arm.finish([self.value(result or known(0, type))] if type else [])
        return op.results[0] if type else FALSE


def _fold(name: str, terms: list[Term], result: Attribute, predicate: str = "") -> Known | None:
    numbers = [each.number for each in terms if isinstance(each, Known)]
    if len(numbers) < len(terms):
        return None
    try:
        return Known(result, _meaning(name, tuple(x.type for x in terms), (result,), predicate)(*numbers))
    except ZeroDivisionError:
        return None
