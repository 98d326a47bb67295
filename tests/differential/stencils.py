"""Random stencils of up to three axes, with every kind of edge, strides, and work around the loops."""

from dataclasses import dataclass
from math import prod
from random import Random

from .python_cases import indented, python_case

EDGES = {
    "none": "{at}",
    "guarded": "{at}",
    "clamped": "min(max({at}, 0), {size} - 1)",
    "mirrored": "(-({at}) if {at} < 0 else 2 * {size} - 2 - ({at}) if {at} >= {size} else {at})",
    "wrapped": "({at}) % {size}",
}
SETTINGS = ([1, 1, 2, 3, 4, 8], [50, 100, 200])  # factors and clocks


@dataclass(frozen=True)
class Loop:
    name: str
    start: int
    trips: int


@dataclass(frozen=True)
class Axis:
    """A dimension of an array that a loop slides over."""

    loop: Loop
    stride: int
    edge: str
    reach: range
    size: int

    @staticmethod
    def drawn(loop, draw, stride, edges):
        edge, reach = draw.choice(edges), range(-draw.randint(0, 2), draw.randint(1, 3))
        size = max(loop.trips * stride, 4)
        if edge == "none":
            reach = range(len(reach))
            size += len(reach) - 1 + draw.randint(0, 1)
        return Axis(loop, stride, edge, reach, size)

    def index(self, offset):
        """With the conditions for reading there."""
        at = f"{self.stride} * ({self.loop.name} - {self.loop.start}) + {offset}"
        return EDGES[self.edge].format(at=at, size=self.size), [f"0 <= {at} < {self.size}"] * (
            self.edge == "guarded"
        )


class Stencil:
    """With `in_order`, its arrays can be read once, in row-major order."""

    def __init__(self, seed, in_order=False):
        self.draw = draw = Random(seed)
        self.in_order, self.kind = in_order, draw.choice(["i8", "i8", "i16", "i32", "f32"])
        rank = draw.choice([1, 2, 2, 2, 3])
        most = [[41], [7, 18], [4, 5, 8]][rank - 1]
        self.loops = [
            Loop("zyx"[at - rank], draw.choice([0, 0, 2]), draw.randint(n // 2 + 1, n))
            for at, n in enumerate(most)
        ]
        self.strides = [draw.choice([1, 1, 1, 2, 3] if rank < 3 else [1, 1, 2]) for _ in most]
        self.planes = draw.choice([1, 1, 1, 2])
        self.parameters = []

    def taps(self, name):
        """Statements that add the weighted loads of a new array to `total`."""
        draw, edges = self.draw, [edge for edge in EDGES if not (self.in_order and edge == "wrapped")]
        axes = [Axis.drawn(loop, draw, n, edges) for loop, n in zip(self.loops, self.strides, strict=True)]
        if not self.in_order and draw.random() < 0.1:
            axes.reverse()
        shape = [self.planes, *(axis.size for axis in axes)]
        is_flat = draw.random() < 0.25 and (not self.in_order or max(self.strides) == 1)
        self.parameters.append(f"{name}: {self.kind}{[prod(shape)] if is_flat else shape}")
        for weight in range(1, draw.randint(4, 7)):
            indices, tests = zip(*(axis.index(draw.choice(axis.reach)) for axis in axes), strict=True)
            indices, tests = ["p", *indices], [test for own in tests for test in own]
            if is_flat:
                indices = [
                    " + ".join(f"({index}) * {prod(shape[at + 1 :])}" for at, index in enumerate(indices))
                ]
            load = f"{name}[{', '.join(indices)}]"
            line = f"total += {load}" if self.kind == "f32" else f"total += i32({load}) << {weight}"
            tests += ["total > 0"] * (draw.random() < 0.1)
            yield from [f"if {' and '.join(tests)}:", *indented([line])] if tests else [line]

    def source(self):
        draw, kind = self.draw, "f32" if self.kind == "f32" else "i32"
        place = ", ".join(["p", *(f"{loop.name} - {loop.start}" for loop in self.loops)])
        lines = [f"total = {kind}(0)", *self.taps("a"), *(self.taps("b") if draw.random() < 0.25 else ())]
        lines += [f"out[{place}] = total"]
        lines += draw.choice([[], [], ["run += i32(total)"], ["run = (run >> 1) ^ i32(total)"]])
        for loop in reversed(self.loops):
            before = draw.choice([[], [], [], ["run ^= sums[p]"], ["run += 3"]])
            after = draw.choice([[], [], [], ["sums[p] += run"]])
            head = f"for {loop.name} in range({loop.start}, {loop.start + loop.trips}):"
            lines = [*before, head, *indented(lines), *after]
        self.parameters += [
            f"out: {kind}{[self.planes, *(loop.trips for loop in self.loops)]}",
            "sums: i32[2]",
        ]
        body = ["run = i32(1)", f"for p in range({self.planes}):", *indented(lines), "return run"]
        return [f"def kernel({', '.join(self.parameters)}) -> i32:", *indented(body)]


def generate(seed, in_order=False):
    stencil = Stencil(seed, in_order)
    return python_case(stencil.source(), *map(stencil.draw.choice, SETTINGS), seed)
