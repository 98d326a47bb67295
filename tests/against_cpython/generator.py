"""Writes a Python file with tables, helpers, closures and a kernel `f` that mixes every type."""

import math
import random
import textwrap

import numpy as np

INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
FLOATS = ["f16", "f32", "f64"]
SIZE = 4  # of every array and table

PRELUDE = f"""\
import enum, functools, math
import numpy as np
import tepal
from tepal import boolean, {", ".join(INTEGERS + FLOATS)}
u5, i12, u100 = tepal.u5, tepal.i12, tepal.unsigned(100)

class Mode(enum.IntEnum):
    LOW = 1
    HIGH = 200
    DOWN = -3

def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

GAIN = 3
KEPT, COUNT = tepal.state(np.int16([5, -9, 0, 300])), tepal.state(u8(250))
"""

SMALL = [0, 0, 1, 1, 2, 3, 5, 7, 8, 100, 127, 255, -1, -5]
LARGE = [256, 70_000, 2**31, 2**53 + 1, 2**63, 2**64 - 1, 0x428A2F98D728AE22, -(2**63), 2**100 + 7]
MASKS = [255, 2**32 - 1, 2**64 - 1, 2**100 - 1]
REALS = [0.0, -0.0, 0.5, 0.1, -2.75, 6e4, 3.0]
KNOWN = [
    "fibonacci(7)",
    "sum(x * x for x in range(4))",
    "len([x for x in T0 if x])",
    "{'a': 2, 'b': 9}['b']",
    "int(np.iinfo(np.int8).max)",
    "(1 if [1, 2] == [1, 2] else 0)",
    "sorted(T0, key=abs)[1]",
    "(5).bit_length()",
    "max(T0[1:])",
    "int(f'{6:04b}'[::-1], 2)",
    "GAIN",
]


class Generator:
    """An expression is `whole` if it gives an integer or a truth value on every path."""

    def __init__(self, seed):
        self.draw = draw = random.Random(seed)
        self.integers = draw.sample(INTEGERS, 2)
        self.real = draw.choice(FLOATS)
        self.parameters = {
            "a": f"{self.integers[0]}[{SIZE}]",
            "b": f"{self.integers[1]}[{SIZE}]",
            "r": f"{self.real}[{SIZE}]",
            "wide": f"i64[{SIZE}]",
            "real": f"f64[{SIZE}]",
            "n": draw.choice(["int", "i32", "u8"]),
            "s": draw.choice([*INTEGERS, "int", "bool", "boolean"]),
            "x": draw.choice([*FLOATS, "float"]),
        }
        self.helpers, self.counters, self.wholes, self.reals = [], [], [], []
        self.has_arrays = False

    def source(self):
        draw = self.draw
        parts = [PRELUDE, *(f"T{at} = {self.table(at < 2)}" for at in range(4))]
        for at in range(draw.randint(0, 3)):
            parts.append(self.helper(f"h{at}"))
        self.has_arrays, self.wholes, self.reals = True, ["n", "s"], ["x"]
        body = [f"{name} = {self.start(name)}" for name in "pqt"]
        self.wholes, self.reals = [*self.wholes, *"pqpq"], [*self.reals, *"tt"]
        body += [f"z = {draw.choice(self.local_arrays())}", f"w = [0] * {SIZE}"]
        body += [*self.block(2, 3), f"return {self.results()}"]
        signature = ", ".join(f"{name}: {type}" for name, type in self.parameters.items())
        kernel = f"@tepal.kernel\ndef f({signature}):\n{indented(body)}"
        if draw.random() < 0.3:
            kernel = in_closure("f", kernel, 6)
        return "\n".join([*parts, kernel]) + "\n"

    def results(self):
        return f"p, q, t, {self.number(2)}, w[1], KEPT[2], COUNT.value"

    def local_arrays(self):
        type = self.draw.choice(["np.int64", "np.uint64", "a.dtype"])
        return ["a.copy()", f"np.zeros({SIZE}, {type})", f"np.arange({SIZE})", "np.ones_like(b)"]

    def start(self, name):
        if name == "t":
            return self.draw.choice(["0", "0.0", "0.1", "x", "r[0]", f"{self.real}(1)"])
        return self.draw.choice(["0", "0", "1", "False", "-1", "a[0]", "n", f"{self.integers[0]}(1)"])

    def table(self, is_whole):
        draw = self.draw
        type = draw.choice(INTEGERS)
        pools = [
            SMALL,
            SMALL + LARGE,
            [True, False, 2],
            ["Mode.LOW", "Mode.DOWN", 4],
            [f"{type}(9)", 1, "u8(3)"],
        ]
        pool = draw.choice(pools if is_whole else [REALS, REALS + SMALL, ["f32(0.1)", 0.1, 2]])
        items = ", ".join(map(str, draw.choices(pool, k=SIZE)))
        forms = [f"[{items}]", f"({items})"]
        forms += [f"np.array([{items}]).astype({type if is_whole else self.real})"] * (pool in (SMALL, REALS))
        return draw.choice(forms)

    def helper(self, name):
        """Each takes two integers and gives one."""
        draw = self.draw
        self.wholes, self.reals = ["p", "q"], []
        lines = [*self.block(1, 2, returns=lambda: self.whole(1)), f"return {self.whole(2)}"]
        plain = f"def {name}(p, q=2):\n{indented(lines)}"
        text = draw.choice(
            [
                plain,
                plain,
                f"{name} = lambda p, q=1: {self.whole(2)}",
                in_closure(name, plain, 9),
                f"{plain}\n{name} = functools.partial({name})",
            ]
        )
        self.helpers.append(name)
        return text

    def index(self):
        choices = [
            *self.counters * 3,
            str(self.draw.randint(-SIZE, SIZE - 1)),
            f"int({self.leaf()}) % {SIZE}",
        ]
        return self.draw.choice(choices) + self.draw.choice(["", "", "", f" % {SIZE} - 2"])

    def leaf(self):
        return self.draw.choice([*self.wholes, *self.counters])

    def whole(self, depth):
        draw = self.draw
        if depth <= 0:
            kinds = [self.leaf, self.leaf, self.leaf, lambda: f"({draw.choice(SMALL)})"]
            kinds += [lambda: f"T{draw.randrange(2)}[{self.index()}]"]
            kinds += (
                [lambda: f"{draw.choice('aabz' if self.reals != ['x'] else 'ab')}[{self.index()}]"]
                * 3
                * self.has_arrays
            )
            rare = [*LARGE, *KNOWN, "Mode.LOW", "Mode.HIGH", "True", "(1 if GAIN > 3 else 0)"]
            return f"({draw.choice(rare)})" if draw.random() < 0.06 else draw.choice(kinds)()
        x, y, z = (lambda: self.whole(draw.randrange(depth)) for _ in range(3))
        exact = lambda: f"int({x()})"  # noqa: E731
        kinds = [
            *[lambda: f"({x()} {draw.choice('+-*&|^+-')} {self.gentle(y)})"] * 4,
            *[
                lambda: (
                    f"({exact()} {draw.choice('+-*&|^*')} {draw.choice([exact(), str(draw.choice(LARGE))])})"
                )
            ]
            * 2,
            lambda: (
                f"({x()} {draw.choice(['//', '%'])} {draw.choice(['3', '4', '9', f'({exact()} % 50 + 1)'])})"
            ),
            lambda: (
                f"({exact()} {draw.choice(['//', '%'])} {draw.choice([-7, 2**64, 997, f'({exact()} | 1)'])})"
            ),
            lambda: f"({x()} {draw.choice(['<<', '>>'])} {draw.choice(['1', '4', f'({exact()} & 7)'])})",
            lambda: (
                f"({exact()} {draw.choice(['<<', '>>'])} {draw.choice([33, 64, 70, f'({exact()} % 90)'])})"
            ),
            *[lambda: f"({x()} if {self.test(depth - 1)} else {y()})"] * 3,
            *[lambda: f"{draw.choice(['min', 'max'])}({x()}, {draw.choice([y(), draw.choice(SMALL)])})"] * 2,
            lambda: f"({x()} {draw.choice(['and', 'or'])} {y()})",
            lambda: f"({self.test(depth - 1)})",
            lambda: draw.choice(["abs({})", "(-{})", "(~{})", "({} ** 2)", "np.abs({})"]).format(
                f"({x()} + 1)"
            ),
            lambda: f"{draw.choice([*INTEGERS, 'u5', 'i12', 'u100', 'bool'])}({self.number(depth - 1)})",
            lambda: f"({x()}, {y()}, {z()})[{exact()} % 3]",
            *[lambda: self.on_bits(x(), y())] * 2,
            lambda: (
                f"{draw.choice(['int', 'round', 'math.floor'])}(min(max({self.number(depth - 1)}, -9.5), 9))"
            ),
            lambda: f"(({exact()} % 7) ** ({exact()} & 31))",
            *[lambda: f"{draw.choice(self.helpers)}({draw.choice([x(), f'{x()}, q={y()}'])})"]
            * 3
            * bool(self.helpers),
        ]
        return draw.choice(kinds)()

    def on_bits(self, x, y):
        draw = self.draw
        field = f"{draw.choice(['0', '3', f'int({self.leaf()}) % 4'])}, {draw.choice([1, 2, 5])}"
        type = draw.choice(INTEGERS)
        return draw.choice(
            [
                f"tepal.bits({x} + 0, {field}, signed={draw.random() < 0.5})",
                f"tepal.with_bits({x} + 0, {field}, {y})",
                f"({x} + 0).bit_count()",
                f"int({x}).bit_length()",
                f"np.bitwise_count({type}({x}))",
                f"{type}({x}).view(np.{draw.choice(['', 'u'])}int{type[1:]})",
                f"tepal.to_bits({self.real}(int({x}) % 999))",
            ]
        )

    def on_sequences(self):
        """A change to a slice, to the list `w` or to the state."""
        draw, array, size = self.draw, self.draw.choice(["a", "b", "z", "r", "KEPT"]), self.draw.randint(1, 3)
        target, source = (f"{at}:{at + size}" for at in draw.choices(range(SIZE - size + 1), k=2))
        return draw.choice(
            [
                f"{array}[{target}] = {array}[{source}]",
                f"{array}[{target}] = {array}[::-1][{source}]",
                f"{array}[{target}] = min(max({self.whole(1)}, 0), 127)",
                f"w[{self.index()}] {draw.choice(['', '+'])}= {self.whole(1)}",
                f"w = [{self.whole(1)}] + w[:-1]",
                f"KEPT[{self.index()}] = i16({self.whole(1)})",
                f"COUNT.value += u8({self.whole(1)})",
            ]
        )

    def gentle(self, operand):
        """Often one that NumPy takes with any type."""
        return self.draw.choice([operand, operand, lambda: str(self.draw.randint(0, 9))])()

    def number(self, depth):
        draw = self.draw
        if not self.reals or draw.random() < 0.3:
            return self.whole(depth)
        if depth <= 0:
            index = self.index()
            return draw.choice(
                [*self.reals, f"r[{index}]", f"T{draw.randint(2, 3)}[{index}]", f"({draw.choice(REALS)})"]
            )
        x, y = (self.number(draw.randrange(depth)) for _ in range(2))
        return draw.choice(
            [
                *[f"({x} {draw.choice('+-*')} {y})"] * 4,
                f"({x} {draw.choice(['/', '/', '//', '%'])} ({y} or 3))",
                f"(int({self.whole(depth - 1)}) / (int({self.whole(depth - 1)}) or 7))",
                f"({x} if {self.test(depth - 1)} else {y})",
                *[f"{draw.choice(['min', 'max'])}({x}, {y})"] * 2,
                f"{draw.choice([*FLOATS, 'float', 'abs', '-'])}({x} + 0)",
                f"{draw.choice(['math', 'np'])}.sqrt(abs({x} * 1.0))",
            ]
        )

    def test(self, depth):
        draw = self.draw
        relation = draw.choice(["<", "<=", "==", "!=", ">", ">="])
        one = f"{self.number(depth)} {relation} {self.number(0)}"
        others = [f"{self.whole(depth)} & 1", f"not {one}", f"{self.whole(0)} in (0, 1, 255)"]
        return draw.choice([one, one, one, *others, f"{one} {draw.choice(['and', 'or'])} {self.whole(0)}"])

    def block(self, depth, most, returns=None):
        return [line for _ in range(self.draw.randint(1, most)) for line in self.statement(depth, returns)]

    def statement(self, depth, returns):
        draw = self.draw
        name = draw.choice("pq")
        simple = [
            lambda: f"{name} = {self.whole(2)}",
            lambda: f"{name} {draw.choice(['+', '+', '-', '^', '*'])}= {self.whole(1)}",
            lambda: f"{name} += 1",
            lambda: (
                f"{name} = (int({name}) * {draw.choice(LARGE)} + int({self.leaf()})) & {draw.choice(MASKS)}"
            ),
            lambda: f"p, q = q, {self.whole(1)}",
        ]
        if self.has_arrays:
            simple += [
                lambda: f"t {draw.choice(['', '+', '+'])}= {self.number(2)}",
                lambda: f"wide[{self.index()}] = int({self.whole(2)}) % 1_000_000_007",
                lambda: f"real[{self.index()}] = {self.number(2)}",
                lambda: f"r[{self.index()}] = {self.number(1)}",
                *[self.on_sequences] * 3,
                lambda: f"{draw.choice('abz')}[{self.index()}] = min(max({self.whole(2)}, 0), 127)",
            ]
        kind = draw.random() if depth else 1
        if kind < 0.22:
            arms = draw.choice([1] * 9 + [2] * 5 + [9])
            lines = []
            for at in range(arms):
                lines += self.nested(
                    f"{'el' * bool(at)}if {self.test(1 if arms < 9 else 0)}:",
                    depth if arms < 9 else 1,
                    returns,
                    True,
                )
            return lines + (self.nested("else:", depth, returns) if draw.random() < 0.5 else [])
        return self.loop(depth, returns) if kind < 0.5 else [draw.choice(simple)()]

    def nested(self, head, depth, returns, may_jump=False):
        lines = self.block(depth - 1, 2, returns)
        jumps = [f"return {(returns or self.results)()}"] + ["break", "continue"] * 2 * bool(self.counters)
        lines += [self.draw.choice(jumps)] * (may_jump and self.draw.random() < 0.25)
        return [head, *(f"    {line}" for line in lines)]

    def loop(self, depth, returns):
        draw, counter, item = self.draw, f"i{depth}", f"v{depth}"
        ranges = [SIZE, SIZE, f"{SIZE - 1}, -1, -1", f"int({self.leaf()}) % {SIZE + 1}", f"1, {SIZE}, 2"]
        items = ["T0", "T1", f"({self.leaf()}, {self.whole(1)})", *["a", "reversed(b)"] * self.has_arrays]
        kind = draw.choice(["range", "range", "range", "items", "while"])
        head = {
            "range": [
                f"for {counter} in {draw.choice(['range'] * 3 + ['tepal.rolled'])}({draw.choice(ranges)}):"
            ],
            "items": [f"for {counter}, {item} in enumerate({draw.choice(items)}):"],
            "while": [
                f"{counter} = -1",
                f"while {counter} < {SIZE - 1} and ({self.test(0)} or {counter} < 1):",
            ],
        }[kind]
        wholes, self.wholes = self.wholes, self.wholes + [item] * 3 * (kind == "items")
        self.counters.append(counter)
        first, *body = self.nested(head[-1], depth, returns)
        self.counters.pop()
        self.wholes = wholes
        return [*head[:-1], first, *[f"    {counter} += 1"] * (kind == "while"), *body]


def in_closure(name, text, gain):
    return f"def make(GAIN):\n{textwrap.indent(text, '    ')}\n    return {name}\n{name} = make({gain})"


def indented(lines):
    return "\n".join(f"    {line}" for line in lines)


def arguments(kernel, draw):
    """Values of the parameters' own types: small ones, extremes and all between."""

    def scalar(type):
        if "bool" in str(type):
            return type(draw.random() < 0.5)
        if str(type).startswith("f"):
            special = draw.choice([0.0, -0.0, math.inf, math.nan, 2.0**53])
            return type(draw.choice([special, *(draw.uniform(-9, 9) for _ in range(8)), draw.randint(-9, 9)]))
        low, high = type.ends
        return type(
            draw.choice(
                [low, high, draw.randint(low, high), *(draw.randint(max(low, -9), 9) for _ in range(4))]
            )
        )

    with np.errstate(all="ignore"):
        return [
            np.array([scalar(type.element) for _ in range(SIZE)])
            if hasattr(type, "element")
            else scalar(type)
            for type in kernel.parameters.values()
        ]
