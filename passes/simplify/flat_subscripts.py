"""Restating subscripts such as `y * w + x` so that lanes and banks can follow them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial, reduce
from itertools import product

from xdsl.dialects.builtin import IntegerType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...ir.dialects import arith
from ...ir.spans import Span, signed_width
from ...ir.types import INDEX, INDEX_WIDTH
from ..analysis import claims
from ..analysis.linear import Division, Linear
from ..analysis.polyhedra import Polyhedra
from ..analysis.polynomials import Polynomial
from ..analysis.queries import (
    Counted,
    accesses_in,
    by_memory,
    counters_of,
    defined_in,
)
from ..analysis.subscripts import CASTS, SIGNED_CASTS, Subscript, Subscripts, widens
from ..analysis.tracing import is_counter
from ..normalise.normal_form import NormalFormPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from .canonical import simplify
from .raise_affine import HoistInvariants

_MAX_PAIRS = 200  # of accesses to one memory that are proved apart


class FlatSubscripts(NormalFormPass):
    """A subscript becomes a narrow base plus multiples of counters. Lanes then have neighbouring words.

    %row = arith.muli %y, %w : i32                    %row = arith.muli %y, %w : i13
    affine.for %x = 0 to %n {                         %base = arith.index_cast %row
      %at = arith.addi %row, %x : i32           ->    affine.for %x = 0 to %n {
      memref.load %a[arith.index_cast %at]              memref.load %a[%base + %x]

    A loop whose iterations are proved to touch different words of such a memory gets `tepal.independent`.
    """

    name = "flat-subscripts"

    def run(self, function: FuncOp) -> None:
        changed = False
        for nest in [op for op in function.body.ops if op.regions]:
            polyhedra, accesses = Polyhedra(nest), accesses_in(nest)
            unclear = {a.memory for a in accesses if not polyhedra.knows(*a.indices)}
            written = unclear & {access.memory for access in accesses if access.writes}
            for loop in (op for op in nest.walk() if counters_of(op)):
                claims.keep_only(loop, written)
            if unclear:
                subscripts = Subscripts(nest)
                plans = [plan for each in subscripts.all if (plan := _plan(each, subscripts, polyhedra))]
                for memory in dict.fromkeys(plan.subscript.access.memory for plan in plans):
                    if memory in written:
                        _prove(nest, memory, subscripts)
                _restate(plans, subscripts)
                changed |= bool(plans)
        if changed:
            HoistInvariants().run(function)
            simplify(function)


@dataclass(frozen=True)
class _Plan:
    subscript: Subscript
    base: Polynomial
    rest: Linear  # the constant, and the counters that have constant strides
    bits: int  # of the base
    modulus: int  # 0 if the sum itself is the index


def _plan(subscript: Subscript, subscripts: Subscripts, polyhedra: Polyhedra) -> _Plan | None:
    value, size, atoms = subscript.value, subscript.size, subscripts.atoms
    if polyhedra.knows(subscript.access.indices[subscript.dimension]):
        return None
    strides = {m: by for m, by in value.polynomial.terms.items() if len(m) == 1 and _counter(atoms[m[0]])}
    moving = Polynomial({**strides, (): value.polynomial.terms.get((), 0)})
    base = value.polynomial - moving
    rest = Linear(moving.terms.get((), 0), {atoms[m[0]]: by for m, by in strides.items()})
    bits = (size - 1).bit_length()
    masked = _Plan(subscript, base, rest, bits + 1, 1 << bits)

    def holds_still(counter: SSAValue) -> bool:
        loop = counter.owner.parent_op()
        inside = (v for v in subscripts.values_of(base) if loop and defined_in(v, loop))
        return all(is_counter(v) and v is not counter for v in inside)

    if not any(map(holds_still, rest.values())) or any(abs(by) > size for by in strides.values()):
        return None
    if subscript.masked:
        return masked
    facts = subscripts.facts(subscript)
    if subscript.from_end and not subscripts.is_plain(subscript, facts):
        return masked if size == 1 << bits else None
    low, high = facts.span(moving)
    needed = signed_width(*Span(-high, size - 1 - low))
    return _Plan(subscript, base, rest, needed, 0) if needed <= min(value.bits, INDEX_WIDTH // 2) else masked


def _counter(atom: SSAValue | Division) -> bool:
    return isinstance(atom, SSAValue) and is_counter(atom)


def _restate(plans: list[_Plan], subscripts: Subscripts) -> None:
    """All bases are as wide as the widest, so that they share their products."""
    widest = max((plan.bits for plan in plans), default=0)
    by_access: dict[Operation, list[_Plan]] = {}
    for plan in plans:
        by_access.setdefault(plan.subscript.access.op, []).append(plan)
    # Users before the loads they use, so that no access refers to one that has been replaced.
    for op, own in reversed(by_access.items()):
        access, emitter = own[0].subscript.access, Emitter.before(op)
        indices = list(access.indices)
        for plan in own:
            bits = widest if plan.modulus else min(widest, plan.subscript.value.bits)
            index = _base(plan.base, IntegerType(bits), subscripts, emitter) + plan.rest
            indices[plan.subscript.dimension] = index % plan.modulus if plan.modulus else index
        replace(op, emitter.access(access.memory, indices, op.operands[0] if access.writes else None))


def _base(base: Polynomial, kind: IntegerType, subscripts: Subscripts, emitter: Emitter) -> Linear:
    def factor(unknown: int) -> SSAValue:
        atom = subscripts.atoms[unknown]
        value = emitter.value(Linear.of(atom)) if isinstance(atom, Division) else atom
        if isinstance(op := value.owner, CASTS) and widens(
            op
        ):  # It stands for all extensions of its operand.
            return emitter.resize(op.operands[0], kind, is_signed=isinstance(op, SIGNED_CASTS))
        return emitter.resize(value, kind, is_signed=True)

    total = None
    for monomial, by in sorted(base.terms.items(), key=lambda term: (-len(term[0]), term[0])):
        # What changes least is multiplied first.
        factors = sorted(monomial, key=lambda unknown: _counter(subscripts.atoms[unknown]))
        term = emitter.op(
            arith.MuliOp, reduce(partial(emitter.op, arith.MuliOp), map(factor, factors)), abs(by)
        )
        total = emitter.op(arith.AddiOp if by > 0 else arith.SubiOp, total or emitter.number(0, kind), term)
    return Linear.of(emitter.resize(total, INDEX, is_signed=True)) if total else Linear()


def _prove(nest: Operation, memory: SSAValue, subscripts: Subscripts) -> None:
    for loop in (op for op in nest.walk() if isinstance(op, Counted)):
        accesses = by_memory(accesses_in(loop)).get(memory, [])
        pairs = [(a, b) for a, b in product(accesses, repeat=2) if a.writes or b.writes]
        own = {a.op: [each for each in subscripts.all if each.access.op is a.op] for a in accesses}
        if 0 < len(pairs) <= _MAX_PAIRS and all(
            any(subscripts.are_apart(x, y, loop) for x, y in zip(own[a.op], own[b.op], strict=True))
            for a, b in pairs
        ):
            claims.claim(loop, [memory])
