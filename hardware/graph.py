"""Dataflow graphs over exact integers: the one form that all hardware is described in.

A node stands for a mathematical integer and knows the interval it lies in, which decides its width.
Nothing overflows: `a + b` is a bit wider than its operands, and only `wrap` drops bits. Building a node
folds constants and reuses an equal node, so generators need not do either.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property, partial, reduce
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack
from types import FrameType
from typing import Any, NamedTuple

from ..ir.spans import Span, bitwise_span, masked_span, monotone, wrapped
from ..targets.family import Family
from .components import closure
from .digits import signed_digits
from .trees import tree


class Kind(Enum):
    """What a node does. `a`, `b`, `c` are its operands and `p` its parameter."""

    CONST = auto()  # p
    INPUT = auto()  # a value from outside, named by p, that belongs to the iteration at stage 0
    READ = auto()  # register p, which holds still while the graph runs
    LINK = auto()  # a's value p iterations earlier; its operand is connected late, to close cycles
    SHIFT = auto()  # a << p, or a >> -p
    WRAP = auto()  # the low p[0] bits of a, signed if p[1]
    CAT = auto()  # (a << p) + b, for b of at most p bits
    ADD = auto()
    SUB = auto()
    MUL = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    SHL = auto()
    SHR = auto()
    EQ = auto()
    LT = auto()
    MUX = auto()  # b if a else c
    TABLE = auto()  # p[a], in logic
    GATES = auto()  # the formula p of the operands, which takes one LUT a bit, or chooses among four words
    PARITY = auto()  # bit i is the parity of a & p[i]
    CALL = auto()  # the result of unit p
    LOAD = auto()  # bank p at address a
    STORE = auto()  # write b to bank p at address a, if c
    POP = auto()  # the next item of channel p, which is taken if a
    PUSH = auto()  # add b to channel p, if a
    WRITE = auto()  # write b to register p, if a
    OUTPUT = auto()  # a leaves the graph under the name p


# An operand's position, or a bitwise kind or MUX with a formula for each of its operands.
Formula = int | tuple[Any, ...]

LUT_INPUTS = 4  # in every family at least


def applied(formula: Formula, operands: Sequence[Any], meanings: Mapping[Kind, Callable[..., Any]]) -> Any:
    if isinstance(formula, int):
        return operands[formula]
    return meanings[formula[0]](None, *(applied(part, operands, meanings) for part in formula[1:]))


def parity_luts(bits: int) -> int:
    return max(-(-(bits - 1) // (LUT_INPUTS - 1)), 0)


# Each takes the parameter, then the operands.
MEANING: dict[Kind, Callable[..., int]] = {
    Kind.CONST: lambda p: p,
    Kind.SHIFT: lambda p, a: a << p if p >= 0 else a >> -p,
    Kind.WRAP: lambda p, a: wrapped(a, *p),
    Kind.CAT: lambda p, a, b: (a << p) + b,
    Kind.ADD: lambda _, a, b: a + b,
    Kind.SUB: lambda _, a, b: a - b,
    Kind.MUL: lambda _, a, b: a * b,
    Kind.AND: lambda _, a, b: a & b,
    Kind.OR: lambda _, a, b: a | b,
    Kind.XOR: lambda _, a, b: a ^ b,
    Kind.SHL: lambda _, a, b: a << b,
    Kind.SHR: lambda _, a, b: a >> b,
    Kind.EQ: lambda _, a, b: int(a == b),
    Kind.LT: lambda _, a, b: int(a < b),
    Kind.MUX: lambda _, a, b, c: b if a else c,
    Kind.TABLE: lambda p, a: p[min(a, len(p) - 1)],
    Kind.GATES: lambda p, *operands: applied(p, operands, MEANING),
    Kind.PARITY: lambda p, a: sum(((a & mask).bit_count() & 1) << at for at, mask in enumerate(p)),
}


BIT = Span(0, 1)


class Node:
    """One value of a graph. Python's operators build new nodes; use `eq` and `ne` to compare."""

    __slots__ = ("graph", "kind", "name", "operands", "parameter", "serial", "span")

    def __init__(self, graph: Graph, kind: Kind, operands: Sequence[Node], span: Span, parameter: Any):
        self.graph = graph
        self.kind = kind
        self.operands: tuple[Node, ...] = tuple(operands)
        self.span = span
        self.parameter = parameter
        self.name = ""
        self.serial = graph.size
        graph.size += 1

    def __repr__(self) -> str:
        return f"<{self.kind.name.lower()} {self.name}#{self.serial} {self.span.low}..{self.span.high}>"

    def __bool__(self) -> bool:
        raise TypeError("a node has no truth value while the graph is built; use mux")

    @property
    def width(self) -> int:
        return self.span.width

    @property
    def constant(self) -> int | None:
        return self.parameter if self.kind is Kind.CONST else None

    def named(self, name: str | None) -> Node:
        """Give the node a name for the generated code, unless it has one."""
        self.name = self.name or name or ""
        return self

    def __add__(self, other: Operand) -> Node:
        a, b = self._ordered(other)
        if b.constant == 0:
            return a
        if b.constant is not None and a.kind is Kind.ADD and a.operands[1].constant is not None:
            return a.operands[0] + (a.operands[1].parameter + b.parameter)
        for high, low in ((a, b), (b, a)):
            if high.kind is Kind.SHIFT and high.parameter > 0 and Span.bits(high.parameter).holds(low.span):
                return high.operands[0].append(low, high.parameter)
        return self.graph.monotone(Kind.ADD, a, b)

    def __sub__(self, other: Operand) -> Node:
        b = self.graph.node(other)
        if b is self:
            return self.graph.node(0)
        return self.graph.monotone(Kind.SUB, self, b) if b.constant is None else self + -b.parameter

    def __rsub__(self, other: int) -> Node:
        return self.graph.node(other) - self

    def __neg__(self) -> Node:
        return 0 - self

    def __mul__(self, other: Operand) -> Node:
        """One multiplier, whatever the widths; by a constant, shifts and adds."""
        a, b = self._ordered(other)
        if b.constant is None or a.constant is not None:
            return a.times(b)
        digits = signed_digits(b.parameter)
        plus, minus = (self.graph.sum(a << at for at, d in digits if d == sign) for sign in (1, -1))
        return (plus - minus).within(*monotone(operator.mul, a.span, b.span))

    def times(self, other: Operand) -> Node:
        """One multiplier, even for a constant."""
        return self.graph.monotone(Kind.MUL, *self._ordered(other))

    def __and__(self, other: Operand) -> Node:
        a, b = self._ordered(other)
        if (mask := b.constant) is not None and mask >= -1 and mask & (mask + 1) == 0:
            return a if mask == -1 else a.wrap(mask.bit_length())
        return a if a is b else self.graph.pure(Kind.AND, (a, b), masked_span(a.span, b.span))

    def __or__(self, other: Operand) -> Node:
        a, b = self._ordered(other)
        if b.constant == 1 and a.span == BIT:
            return b
        return a if a is b or b.constant == 0 else a._bitwise(Kind.OR, b)

    def __xor__(self, other: Operand) -> Node:
        a, b = self._ordered(other)
        if b.constant == 0:
            return a
        if a.kind is Kind.XOR and a.operands[1] is b:
            return a.operands[0]
        return self.graph.node(0) if a is b else a._bitwise(Kind.XOR, b)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def __invert__(self) -> Node:
        """Logical not, of a single bit."""
        assert BIT.holds(self.span), f"expected one bit, got {self}"
        return self ^ 1

    def __lshift__(self, amount: Operand) -> Node:
        return self._shift(Kind.SHL, self.graph.node(amount), 1)

    def __rshift__(self, amount: Operand) -> Node:
        """Rounds towards minus infinity."""
        return self._shift(Kind.SHR, self.graph.node(amount), -1)

    def __lt__(self, other: Operand) -> Node:
        b = self.graph.node(other)
        if b.constant == 0 and self.span.signed and self.span.high >= 0:
            return self[self.width - 1]
        return self.graph.node(0) if b is self else self.graph.monotone(Kind.LT, self, b)

    def __gt__(self, other: Operand) -> Node:
        return self.graph.node(other) < self

    def __le__(self, other: Operand) -> Node:
        return ~(self > other)

    def __ge__(self, other: Operand) -> Node:
        return ~(self < other)

    def eq(self, other: Operand) -> Node:
        a, b = self._ordered(other)
        if a is b or a.span.high < b.span.low or b.span.high < a.span.low:
            return self.graph.node(int(a is b))
        if a.span == BIT and b.constant is not None:
            return a if b.parameter else ~a
        return self.graph.pure(Kind.EQ, (a, b), BIT)

    def ne(self, other: Operand) -> Node:
        return ~self.eq(other)

    def mux(self, then: Operand, otherwise: Operand) -> Node:
        """`then` if this bit is set, else `otherwise`."""
        assert BIT.holds(self.span), f"expected one bit, got {self}"
        a, b = self.graph.node(then), self.graph.node(otherwise)
        if self.constant is not None or a is b:
            return a if self.constant else b
        if self.kind is Kind.XOR and self.operands[1].constant == 1:
            return self.operands[0].mux(b, a)
        if a.kind is Kind.MUX and a.operands[0] is self:
            return self.mux(a.operands[1], b)
        if b.kind is Kind.MUX and b.operands[0] is self:
            return self.mux(a, b.operands[2])
        if (a.span | b.span) == BIT and b.constant is not None:
            return ~self | a if b.parameter else self & a
        if (a.span | b.span) == BIT and a.constant is not None:
            return self | b if a.parameter else ~self & b
        return self.graph.pure(Kind.MUX, (self, a, b), a.span | b.span)

    def wrap(self, width: int, signed: bool = False) -> Node:
        """The low `width` bits, read as an unsigned or a two's complement number."""
        span = Span.bits(width, signed)
        if span.holds(self.span):
            return self
        if self.kind is Kind.WRAP and self.parameter[0] >= width:
            return self.operands[0].wrap(width, signed)
        if self.kind is Kind.CAT and self.parameter >= width:
            return self.operands[1].wrap(width, signed)
        return self.graph.pure(Kind.WRAP, (self,), span, (width, signed))

    def within(self, low: int, high: int) -> Node:
        """The same value, promised to lie from `low` to `high` whenever it matters.

        Where the promise is broken the result is some value of the narrower width.
        """
        span = self.span & Span(low, high)
        if span == self.span:
            return self
        if span.low > span.high:
            return self.graph.node(low)
        return self.graph.pure(Kind.WRAP, (self,), span, (span.width, span.signed))

    def __getitem__(self, bits: int | slice) -> Node:
        """Bit `n`, or the bits `[from:to]` counted from the least significant, as an unsigned number."""
        if isinstance(bits, int):
            return (self >> bits).wrap(1)
        start = bits.start or 0
        return (self >> start).wrap(max((self.width if bits.stop is None else bits.stop) - start, 0))

    def append(self, low: Operand, width: int) -> Node:
        """This value with `width` more bits, those of `low`, below it."""
        b = self.graph.node(low).wrap(width)
        if self.constant == 0 or width == 0:
            return b if width else self
        return self << width if b.constant == 0 else self.graph.monotone(Kind.CAT, self, b, parameter=width)

    def lookup(self, table: Sequence[int]) -> Node:
        """The table's entry at this index; the last entry stands for all past the end."""
        assert not self.span.signed, f"expected an unsigned index, got {self}"
        entries = tuple(table[: 1 << self.width])
        return self.graph.pure(Kind.TABLE, (self,), Span.of(*entries), entries)

    def earlier(self, distance: int) -> Node:
        """What this node was `distance` iterations ago. Before the first, a one-bit value is 0."""
        if self.constant == 0 or distance == 0:
            return self
        return self.graph.intern(Kind.LINK, (self,), self.span | Span(0, 0), distance)

    def connect(self, source: Node) -> None:
        """Give a `Graph.link` its operand."""
        assert self.kind is Kind.LINK and not self.operands and self.span.holds(source.span), (self, source)
        self.operands = (source,)

    def _ordered(self, other: Operand) -> tuple[Node, Node]:
        """The operands of a commutative op in a fixed order, a constant last."""
        a, b = sorted((self, self.graph.node(other)), key=lambda x: (x.kind is Kind.CONST, x.serial))
        return a, b

    def _bitwise(self, kind: Kind, other: Node) -> Node:
        return self.graph.pure(kind, (self, other), bitwise_span(self.span, other.span))

    def _shift(self, kind: Kind, amount: Node, direction: int) -> Node:
        assert not amount.span.signed, f"expected an unsigned shift amount, got {amount}"
        if amount.constant is None:
            return self.graph.monotone(kind, self, amount)
        by = amount.parameter * direction
        if self.kind is Kind.SHIFT and (self.parameter > 0 or by < 0):
            by += self.parameter
            return self.operands[0] << by if by > 0 else self.operands[0] >> -by
        return self.graph.monotone(Kind.SHIFT, self, parameter=by) if by else self


Operand = Node | int


class Need(NamedTuple):
    """A result is new only in the iterations in which `bit` is set, and those are at least `apart` apart."""

    bit: Node | None
    apart: int


ALWAYS = Need(None, 1)

LIMB = 17  # in units that are the same in every family, as the elementary functions and their results are


class Graph:
    """Makes nodes, and holds the effects that keep them alive. Products are cut into limbs of `limb` bits.

    One operand of a DSP block may have `wide_limb` bits.
    """

    def __init__(self, limb: int = LIMB, wide_limb: int = 0, lut_inputs: int = LUT_INPUTS) -> None:
        self.limb, self.wide_limb, self.lut_inputs = limb, max(wide_limb, limb), lut_inputs
        self.size = 0
        self.effects: list[Node] = []
        self.least_interval = 1  # a longer one folds the graph onto fewer units
        self.is_rewritten = False  # whether `rewrites/` has been over it; it is then complete
        self.need = ALWAYS  # of the calls that are being built
        self.needs: dict[Node, Need] = {}
        self._known: dict[Hashable, Node] = {}

    @staticmethod
    def on(family: Family) -> Graph:
        """For its DSP blocks and its LUTs."""
        return Graph(family.limb, family.dsp[0] - 1, family.lut_inputs)

    @property
    def shapes(self) -> tuple[int, int, int]:
        """What it was made with."""
        return self.limb, self.wide_limb, self.lut_inputs

    def node(self, value: Operand) -> Node:
        if isinstance(value, Node):
            return value
        return self.intern(Kind.CONST, (), Span(value, value), int(value))

    def intern(self, kind: Kind, operands: Sequence[Node], span: Span, parameter: Hashable = None) -> Node:
        key = (kind, *(x.serial for x in operands), span, parameter)
        if key not in self._known:
            self._known[key] = Node(self, kind, operands, span, parameter)
        return self._known[key]

    def forget(self) -> None:
        """From now on, no node with operands is reused unless it is remembered."""
        self._known = {key: node for key, node in self._known.items() if not node.operands}

    def remember(self, node: Node) -> None:
        self._known.setdefault(
            (node.kind, *(x.serial for x in node.operands), node.span, node.parameter), node
        )

    def pure(self, kind: Kind, operands: Sequence[Node], span: Span, parameter: Hashable = None) -> Node:
        if all(x.kind is Kind.CONST for x in operands):
            return self.node(MEANING[kind](parameter, *(x.parameter for x in operands)))
        return self.node(span.low) if span.low == span.high else self.intern(kind, operands, span, parameter)

    def monotone(self, kind: Kind, *operands: Node, parameter: Hashable = None) -> Node:
        """A node whose extremes lie at the extremes of its operands."""
        span = monotone(partial(MEANING[kind], parameter), *(x.span for x in operands))
        return self.pure(kind, operands, span, parameter)

    def input(self, name: str, span: Span) -> Node:
        return self.intern(Kind.INPUT, (), span, name).named(name)

    def link(self, span: Span, distance: int = 0) -> Node:
        """A stand-in for a node that is built later, as it was `distance` iterations earlier."""
        return Node(self, Kind.LINK, (), span, distance)

    def effect(self, kind: Kind, operands: Sequence[Node], parameter: Hashable) -> Node:
        self.effects.append(Node(self, kind, operands, Span(0, 0), parameter))
        return self.effects[-1]

    def call(self, unit: Unit, *operands: Operand) -> Node:
        """The result of `unit`. Operands are cut to the width of its inputs."""
        fitted = [self.node(x).wrap(s.width, s.signed) for x, s in zip(operands, unit.spans, strict=True)]
        if all(x.kind is Kind.CONST for x in fitted):
            return self.node(unit.evaluate(*(x.parameter for x in fitted)))
        call = self.intern(Kind.CALL, fitted, unit.result.span, unit)
        if self.needs.setdefault(call, self.need) != self.need:
            self.needs[call] = ALWAYS
        return call

    def sum(self, terms: Iterable[Operand]) -> Node:
        return tree(operator.add, [self.node(x) for x in terms] or [self.node(0)])

    def any(self, terms: Iterable[Operand]) -> Node:
        return tree(operator.or_, [self.node(x) for x in terms] or [self.node(0)])

    def all(self, bits: Iterable[Operand]) -> Node:
        return tree(operator.and_, [self.node(x) for x in bits] or [self.node(1)])

    def choose(self, cases: Sequence[tuple[Node, Node]]) -> Node:
        """The value of the (bit, value) pair whose bit is set. At most one is; with none, any value."""
        by_value: dict[Node, list[Node]] = {}
        for bit, value in cases:
            by_value.setdefault(value, []).append(bit)
        pairs = [(self.any(bits), value) for value, bits in by_value.items()]
        return tree(lambda a, b: (a[0] | b[0], a[0].mux(a[1], b[1])), pairs)[1]


class _NamingGraph(Graph):
    """Names nodes for the generated code as Amaranth names signals: after the variables that hold them."""

    def __init__(self, limb: int, wide_limb: int, lut_inputs: int) -> None:
        super().__init__(limb, wide_limb, lut_inputs)
        self._makers: dict[Node, list[FrameType]] = {}  # the calls in progress, from the innermost

    def intern(self, kind: Kind, operands: Sequence[Node], span: Span, parameter: Hashable = None) -> Node:
        node = super().intern(kind, operands, span, parameter)
        if operands and node not in self._makers:
            frames = (frame for frame, _ in walk_stack(currentframe()))
            inside = takewhile(lambda frame: frame.f_code is not Unit.__init__.__code__, frames)
            self._makers[node] = [
                x for x in inside if x.f_globals is not globals() and x.f_code.co_name[0] != "<"
            ]
        return node

    def name_nodes(self) -> None:
        """A node that no variable holds is named after the function that made it."""
        for frame in dict.fromkeys(frame for frames in self._makers.values() for frame in reversed(frames)):
            for name, value in sorted(frame.f_locals.items()):
                if isinstance(value, Node) and value in self._makers and len(name) > 1:
                    value.named(name)
        for node, frames in self._makers.items():
            if frames and node.kind not in (Kind.WRAP, Kind.SHIFT):
                node.named(frames[0].f_code.co_name.strip("_"))
        self._makers.clear()


class Unit:
    """A shareable pipelined function: a multiplier, a divider, a float operator.

    `build` gets one node for each of `spans`. Units are equal only when identical, so make each one once.
    """

    wait = 0  # cycles that an iterative unit is busy for; its result comes so much later than its graph says

    def __init__(
        self,
        name: str,
        spans: Sequence[Span],
        build: Callable[..., Node],
        limb: int = LIMB,
        wide_limb: int = 0,
        lut_inputs: int = LUT_INPUTS,
        *,
        ports: Sequence[str] = "abcdefgh",
    ) -> None:
        self.name = name
        self.spans = tuple(spans)
        self.graph = _NamingGraph(limb, wide_limb, lut_inputs)
        self.inputs = tuple(self.graph.input(ports[at], span) for at, span in enumerate(spans))
        self.result = build(*self.inputs)
        self.graph.name_nodes()
        self.graph.effect(Kind.OUTPUT, (self.result,), "result")

    @cached_property
    def _steps(self) -> list[tuple[Node, Callable[..., int]]]:
        return [(x, MEANING[x.kind]) for x in reachable([self.result]) if x.kind is not Kind.INPUT]

    def __repr__(self) -> str:
        return f"<unit {self.name}>"

    def evaluate(self, *operands: int) -> int:
        """What the hardware computes, in software."""
        return self.evaluate_all(*([x] for x in operands))[0]

    def evaluate_all(self, *columns: Sequence[int]) -> Sequence[int]:
        """As `evaluate`, given a column of values for each operand: much quicker for many."""
        values, rows = dict(zip(self.inputs, columns, strict=True)), len(columns[0])
        for node, meaning in self._steps:
            values[node] = [*map(meaning, [node.parameter] * rows, *map(values.__getitem__, node.operands))]
        return values[self.result]


def gate(formula: Formula, *operands: Node) -> Node:
    span = reduce(bitwise_span, (x.span for x in operands), BIT)
    return operands[0].graph.pure(Kind.GATES, operands, span, formula)


def reachable(roots: Iterable[Node]) -> list[Node]:
    """The roots and all they depend on, oldest first."""
    return sorted(closure(roots, lambda node: node.operands), key=lambda node: node.serial)
