"""Ops with no loop in them as dataflow: branches become predicates and multiplexers."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from math import gcd
from typing import Protocol

from xdsl.ir import Block, Operation, SSAValue

from ...hardware import arithmetic
from ...hardware.arithmetic import span_of
from ...hardware.components import closure
from ...hardware.graph import Graph, Kind, Node, Span
from ...hardware.selection import selected
from ...hardware.storage import Register
from ...ir.dialects import affine, arith, channel, memref, scf, ub
from ...ir.errors import place_of
from ...ir.types import bit_width
from ...passes.analysis.dependence import NestDependences
from ...passes.analysis.linear import Atom, Division, Linear
from ...passes.analysis.queries import Access, arms_of, body_of, constraints_of, options_of, yielded
from ...passes.analysis.tracing import forms, is_tangled, linear
from ...passes.rewriting.bundles import Branch
from ...targets.family import Fabric
from .arrays import Memories, address_of
from .channels import Transfers, Wiring
from .guards import Fact, Guard
from .traffic import Traffic

# These make no hardware of their own; an `affine.apply` is built where it is used.
_PASSIVE = (
    affine.ApplyOp | arith.ConstantOp | ub.PoisonOp
    | memref.AllocOp | memref.AllocaOp | memref.GetGlobalOp | memref.SubviewOp
)  # fmt: skip


# The low bits of these ops' results follow from the low bits of their operands.
_MODULAR: dict[str, Callable[..., Node]] = {
    "arith.addi": lambda a, b, _: a + b,
    "arith.subi": lambda a, b, _: a - b,
    "arith.muli": arithmetic.multiply,
    **dict.fromkeys(("arith.index_cast", "arith.index_castui", "arith.extsi", "arith.extui"), lambda a, _: a),
}
_NARROWED = 6  # how many of them deep


class Scope(Protocol):
    """What a graph needs of the design around it."""

    memories: Memories
    fabric: Fabric
    wiring: Wiring
    access_of: Callable[[Operation], Access | None]  # remembers, as a nest is built several times over
    span: Callable[[SSAValue], Span]  # what a value's hardware must hold: see `Widths.span`

    def register(self, value: SSAValue) -> Register:
        """The register that holds `value` between pipelines."""
        ...

    def wanted(self, value: SSAValue) -> Register | None:
        """The same, if a later pipeline reads it."""
        ...


def fitted(node: Node, span: Span) -> Node:
    """`node` as a value of `span`, which holds it once it is read as that span's type."""
    return node.wrap(span.width, span.signed).within(span.low, span.high)


def label(name: str | None, op: Operation) -> str:
    """A name for generated signals, with the source line in it."""
    place = place_of(op)
    return f"{name or op.name.split('.')[-1]}_l{place.line if place else 0}"


def labelled(signal: str) -> str | None:
    """The name that `label` was given, if it made this signal's."""
    return (match := re.fullmatch(r"(.*)_l\d+", signal)) and match[1]


class Dataflow:
    def __init__(self, scope: Scope, dependences: NestDependences | None = None) -> None:
        self.scope = scope
        self.graph = Graph.on(scope.fabric.family)
        self.traffic = Traffic(self.graph, dependences)
        self.transfers = Transfers(self.graph, scope.wiring)
        self.values: dict[SSAValue, Node] = {}
        self._forms: dict[tuple[Linear, int | None], Node] = {}

    def value(self, value: SSAValue) -> Node:
        if value not in self.values:
            op = value.owner
            if isinstance(op, affine.ApplyOp):
                node = self.form(forms(op.map.data, op.operands, op)[0])
                self.define(value, node.wrap(64, signed=True), op)
            elif isinstance(op, arith.ConstantOp):
                self.values[value] = arithmetic.lower(op, (), self.graph)[0]
            elif isinstance(op, ub.PoisonOp):
                self.values[value] = self.graph.node(0)
            else:
                register = self.scope.register(value)
                self.values[value] = self.graph.intern(Kind.READ, (), register.span, register)
        return self.values[value]

    def define(self, value: SSAValue, node: Node, op: Operation) -> None:
        """The units that `op` calls take its name too, so that a report can tell their lines."""
        own = closure([node], lambda each: () if each.name else each.operands)
        for each in (each for each in own if each.kind is Kind.CALL):
            each.named(label(value.name_hint, op))
        self.values[value] = node if node.kind is Kind.CONST else node.named(label(value.name_hint, op))

    def narrowed(self, value: SSAValue, node: Node) -> Node:
        """`node` with no more bits than `value` needs. Its others may be wrong, as its operands' may."""
        span = self.scope.span(value)
        return node if span == span_of(value.type) and node.width <= span.width else fitted(node, span)

    def write(self, register: Register, value: Node, enable: Node | None = None) -> None:
        enable = self.graph.node(1) if enable is None else enable
        self.graph.effect(Kind.WRITE, (enable, fitted(value, register.span)), register)

    def form(self, form: Linear, width: int | None = None) -> Node:
        """The value of `form`; if a `width` is given, only so many low bits need be right."""
        if (form, width) not in self._forms:
            self._forms[form, width] = self._sum(form, width)
        return self._forms[form, width]

    def _sum(self, form: Linear, width: int | None) -> Node:
        terms = [(self._atom(atom, width), by) for atom, by in form.terms.items()]
        if width is not None:
            terms = [(node.wrap(width) if node.width > width else node, by) for node, by in terms]
        # From the largest term down, so that forms share their sums and disjoint bits need no adder.
        terms.sort(key=lambda term: (term[1] < 0, -abs(term[1]), term[0].serial))
        total = self.graph.node(0 if terms and terms[0][1] > 0 else form.offset)
        for node, by in terms:
            total = total + node * by if by > 0 else total - node * -by
        return total + form.offset if terms and terms[0][1] > 0 else total

    def _atom(self, atom: Atom, width: int | None) -> Node:
        if not isinstance(atom, Division):
            if width is not None and (narrow := self._low_bits(atom, width)) is not None:
                return narrow
            return self.value(atom).wrap(bit_width(atom.type), signed=True)
        if atom.divisor & (atom.divisor - 1) == 0 and (atom.remainder or width is not None):
            bits = atom.divisor.bit_length() - 1
            low = self.form(atom.dividend, bits if atom.remainder else bits + (width or 0))
            return low.wrap(bits) if atom.remainder else low >> bits
        divide = arithmetic.floor_modulo if atom.remainder else arithmetic.floor_divide
        return divide(self.form(atom.dividend), atom.divisor)

    def _low_bits(self, value: SSAValue, width: int, reach: int = _NARROWED) -> Node | None:
        """Address arithmetic done again with only `width` bits, which spares it a wide multiplier."""
        op = value.owner
        if not isinstance(op, Operation) or op.name not in _MODULAR or value not in self.values or not reach:
            return None
        if any(bit_width(each.type) < width for each in (value, *op.operands)):
            return None
        lows = (self._low_bits(operand, width, reach - 1) for operand in op.operands)
        operands = (
            self.value(v).wrap(width) if low is None else low
            for v, low in zip(op.operands, lows, strict=True)
        )
        return _MODULAR[op.name](*operands, width).wrap(width)

    def extreme(self, forms: Sequence[Linear], *, greatest: bool) -> Node:
        best, *others = map(self.form, forms)
        for other in others:
            best = ((best < other) if greatest else (other < best)).mux(other, best)
        return best

    def natural(self, form: Linear) -> Node:
        """Whether `form` is at least 0, as a comparison of its positive terms with its negative ones."""
        plus, minus = self._sides(form)
        return plus >= minus

    def zero(self, form: Linear) -> Node:
        plus, minus = self._sides(form)
        return plus.eq(minus)

    def _sides(self, form: Linear) -> tuple[Node, Node]:
        plus = Linear(0, {atom: by for atom, by in form.terms.items() if by > 0})
        plus += form.offset if not plus.terms else 0
        return self.form(plus), self.form(plus - form)

    def run(self, ops: Iterable[Operation], guard: Guard) -> None:
        for op in ops:
            if isinstance(op, affine.ApplyOp) and is_tangled(op):  # now, or a long chain would recurse
                self.value(op.result)
            if isinstance(op, _PASSIVE):
                continue
            if isinstance(op, Branch):
                results = self.branch(op, guard, lambda block, inner: self.run(body_of(block), inner))
            elif access := self.scope.access_of(op):
                results = self._access(access, guard)
            elif isinstance(op, channel.Transfer):
                item = self.value(op.value) if isinstance(op, channel.PushOp) else None
                node = self.transfers.add(op, guard, item)
                results = [self.loaded(node, op) for _ in op.results]
            elif isinstance(op, affine.MinOp | affine.MaxOp):
                options = forms(op.map.data, op.operands, op)
                results = [self.extreme(options, greatest=isinstance(op, affine.MaxOp)).wrap(64, signed=True)]
            else:
                operands = [self.value(operand) for operand in op.operands]
                width = self.scope.span(op.results[0]).width
                results = arithmetic.lower(op, operands, self.graph, width)
            for result, node in zip(op.results, results, strict=True):
                self.define(result, self.narrowed(result, node), op)

    def _access(self, access: Access, guard: Guard) -> list[Node]:
        array, bank = self.scope.memories[access.memory]
        address = address_of(access.indices, array, bank, self.form)
        if address.kind is not Kind.CONST:
            address.named(label(f"{array.name}_address", access.op))
        if access.stored is None:
            return [self.loaded(self.traffic.load(access, bank, address, guard), access.op)]
        self.traffic.store(access, bank, address, self.value(access.stored), guard)
        return []

    def loaded(self, value: Node, op: Operation) -> Node:
        """What the users of a load or a pop get."""
        return value

    def arms(self, op: Branch) -> list[tuple[Fact, Block | None]]:
        """The blocks of a branch, each with what holds in it."""
        if isinstance(op, scf.IndexSwitchOp):
            selector = linear(op.arg)
            cases = [(self._selects(selector, case), block) for case, block in arms_of(op).items()]
            return [
                *cases,
                (Fact.that(~self.graph.any(fact.bit for fact, _ in cases)), op.default_region.block),
            ]
        if isinstance(op, scf.IfOp):
            bit = self.value(op.cond).wrap(1)
        else:
            bit = self.graph.all(
                (self.zero if c.equality else self.natural)(c.form) for c in constraints_of(op)
            )
        bit.named(label("taken", op))
        facts = (Fact.that(taken, late=isinstance(op, scf.IfOp)) for taken in (bit, ~bit))
        return [(fact, region.first_block) for fact, region in zip(facts, op.regions, strict=True)]

    def _selects(self, selector: Linear, case: int) -> Fact:
        """Stated without the selector's constant, so that `i mod 4 == 0` excludes `(i + 1) mod 4 == 0`."""
        scale = gcd(*selector.terms.values()) or 1
        form = Linear(0, {atom: by // scale for atom, by in selector.terms.items()})
        value, rest = divmod(case - selector.offset, scale)
        match list(form.terms.items()):
            case [(Division(dividend, divisor, True), 1)] if not rest and value in range(divisor):
                value = (value - dividend.offset) % divisor
                residue = self.form(Linear.of(Division(dividend.varying, divisor, remainder=True)))
                return Fact(self.form(dividend.varying), value, residue.eq(value), divisor, switches=True)
        key = self.form(form)
        return Fact.that(self.graph.node(0)) if rest else Fact(key, value, key.eq(value), switches=True)

    def branch(self, op: Branch, guard: Guard, run: Callable[[Block, Guard], object]) -> list[Node]:
        if isinstance(op, scf.IndexSwitchOp) and (options := options_of(op)):
            index = self.form(linear(op.arg), max(options).bit_length() or 1)
            return [selected(index, {case: self.value(value) for case, value in options.items()})]
        arms = [(fact, block) for fact, block in self.arms(op) if block is not None]
        for fact, block in arms:
            run(block, guard.also(fact))
        results = []
        for at, result in enumerate(op.results):
            given = [(fact.bit, yielded(block)[at]) for fact, block in arms]
            cases = [(bit, self.value(v)) for bit, v in given if not isinstance(v.owner, ub.PoisonOp)]
            chosen = self.graph.choose(cases) if cases else self.graph.node(0)
            results.append(self.narrowed(result, chosen))
        return results
