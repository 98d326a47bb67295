"""Random Python kernels in the manner of filters and ciphers: state, short loops, tables and passes."""

import random

WORDS = 40  # of each long array
HEAD = """import numpy as np
import tepal
from tepal import u8, u16

T = np.array({table}, np.uint16)


@tepal.kernel
def f(x: u16[{words}], h: u16[{taps}], m: u16[3, 4], count: u8, out: u16[{words}]) -> u16:
    z, w, s, t = np.zeros({taps}, np.uint16), np.zeros({words}, np.uint16), u16(1), u16(7)
"""


class Circuit:
    def __init__(self, seed):
        self.draw = random.Random(seed)
        self.taps, self.entries = self.draw.randint(2, 6), self.draw.choice([4, 16, 64])

    def source(self):
        table = [self.draw.randrange(1 << 16) for _ in range(self.entries)]
        lines = [line for _ in range(self.draw.randint(1, 3)) for line in self.nest()]
        lines.append("return s ^ t ^ z[1] ^ w[20]" if self.draw.random() < 0.5 else "return s")
        return HEAD.format(table=table, words=WORDS, taps=self.taps) + "\n".join(indented(lines)) + "\n"

    def nest(self):
        draw = self.draw
        first, last = draw.choice([6, 6, 7]), draw.choice(["34", "34", "33", "6 + int(count) % 28"])
        body = [line for _ in range(draw.randint(1, 4)) for line in self.statement({}, 2)]
        between = [f"t += {self.small({})}"] if draw.random() < 0.2 else []
        return [f"for n in range({first}, {last}):", *indented(body), *between]

    def statement(self, counters, depth):
        """`counters` has the trips of the short loops around."""
        draw, name = self.draw, f"k{len(counters)}"
        match draw.choice(
            ["shift", "loop", "loop", "if"] * bool(depth) + ["scalar", "small", "long", "long"]
        ):
            case "shift":
                return [f"for j in range({self.taps - 1}, 0, -1):", "    z[j] = z[j - 1]"]
            case "loop":
                trips = draw.randint(2, self.taps)
                upper = draw.choice([trips, *(f"{outer} + 1" for outer in counters)])
                inner = counters | {name: trips if upper == trips else self.taps}
                body = [line for _ in range(draw.randint(1, 2)) for line in self.statement(inner, depth - 1)]
                return [f"for {name} in range({upper}):", *indented(body)]
            case "if":
                test = draw.choice([f"{self.value(counters, 1)} & 2", "n % 3 == 1", "n >= 12"])
                return [f"if {test}:", *indented(self.statement(counters, depth - 1))]
            case kind:
                target = {
                    "scalar": draw.choice("st"),
                    "small": self.small(counters),
                    "long": draw.choice(["out[n]", "w[n]", "w[n]", "w[n + 1]"]),
                }[kind]
                return [f"{target} {draw.choice(['=', '=', '^=', '+='])} {self.value(counters, 2)}"]

    def small(self, counters):
        draw = self.draw
        index = draw.choice([draw.randrange(self.taps), *counters, *counters, f"int(s) % {self.taps}"])
        return draw.choice(
            [f"z[{index}]", f"z[{index}]", f"h[{index}]", f"m[{index} % 3, {draw.randrange(4)}]"]
        )

    def value(self, counters, depth):
        draw = self.draw
        if not depth or draw.random() < 0.2:
            long = f"{draw.choice('xww')}[n + {draw.choice([0, 0, 1, -1, -2, -6, *counters])}]"
            return draw.choice(["s", "t", long, long, self.small(counters)])
        a, b = self.value(counters, depth - 1), self.value(counters, depth - 1)
        shift = draw.choice([3, *counters])
        return draw.choice(
            [f"({a} ^ {b})", f"({a} + {b})", f"({a} >> {shift} ^ {b})", f"T[{a} & {self.entries - 1}]"]
        )


def indented(lines):
    return [f"    {line}" for line in lines]
