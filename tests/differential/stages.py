"""Random chains and diamonds of stages over small frames, as Python kernels."""

from dataclasses import dataclass
from random import Random

from .python_cases import indented, python_case


@dataclass(frozen=True)
class Frame:
    name: str
    rows: int
    columns: int


def nest(rows, columns, *body, down=False):
    loops = [f"for y in range({rows}):", f"for x in range({columns}):"][:: -1 if down else 1]
    return [loops[0], *indented([loops[1], *indented(body)])]


class Stages:
    """Each method writes one stage that reads the frame `a`, and gives the frame that it makes."""

    def __init__(self, random):
        self.random, self.lines, self.scalars, self.count = random, [], ["k"], 0
        shape = random.randint(6, 12), random.randint(6, 14)
        self.inputs = [Frame(name, *shape) for name in "pq"[: random.choice([1, 1, 2])]]
        self.frames = list(self.inputs)

    def new(self, rows, columns, fill="empty"):
        self.count += 1
        self.lines.append(f"t{self.count} = np.{fill}(({rows}, {columns}), np.int16)")
        return Frame(f"t{self.count}", rows, columns)

    def each(self, rows, columns, value, *before, down=False):
        made = self.new(rows, columns)
        self.lines += nest(rows, columns, *before, f"{made.name}[y, x] = {value}", down=down)
        return made

    def map(self, a):
        value = f"{a.name}[y, x] {self.random.choice('+^*')} {self.random.choice(self.scalars)}"
        return self.each(a.rows, a.columns, value, down=self.random.random() < 0.25)

    def join(self, a):
        b = self.random.choice(self.frames)
        rows, columns = min(a.rows, b.rows), min(a.columns, b.columns)
        top, left = self.random.randint(0, b.rows - rows), self.random.randint(0, b.columns - columns)
        other = f"{b.name}[y + {top}, x + {left}]"
        forms = [f"{a.name}[y, x] - {other}", f"{other} if {a.name}[y, x] > 0 else {a.name}[y, x]"]
        return self.each(rows, columns, self.random.choice(forms))

    def stencil(self, a):
        high, wide = (self.random.randint(1, min(size, 3)) for size in (a.rows, a.columns))
        inner = [f"for j in range({wide}):", f"    s += {a.name}[y + i, x + j] >> i"]
        before = ["s = i16(0)", f"for i in range({high}):", *indented(inner)]
        return self.each(a.rows - high + 1, a.columns - wide + 1, "s", *before)

    def clamped(self, a):
        taps = (
            f"{a.name}[max(y - 1, 0), x] + {a.name}[min(y + 1, {a.rows - 1}), x] - {a.name}[y, max(x - 1, 0)]"
        )
        return self.each(a.rows, a.columns, taps)

    def pool(self, a):
        if min(a.rows, a.columns) < 4:
            return self.spread(a)
        taps = (f"{a.name}[2 * y + {i}, 2 * x + {j}]" for i in (0, 1) for j in (0, 1))
        return self.each(a.rows // 2, a.columns // 2, f"max({', '.join(taps)})")

    def spread(self, a):
        down, across = (1 if size > 8 else self.random.randint(2, 3) for size in (a.rows, a.columns))
        return self.each(a.rows * down, a.columns * across, f"{a.name}[y // {down}, x // {across}] + i16(x)")

    def turn(self, a):
        if self.random.random() < 0.4:
            return self.each(a.columns, a.rows, f"{a.name}[x, y]")
        place = self.random.choice([f"{a.rows - 1} - y, x", f"y, {a.columns - 1} - x"])
        return self.each(a.rows, a.columns, f"{a.name}[{place}]")

    def running(self, a):
        made, (test, back) = (
            self.new(a.rows, a.columns),
            self.random.choice([("x", "y, x - 1"), ("y", "y - 1, x")]),
        )
        value = f"{a.name}[y, x] + ({made.name}[{back}] if {test} > 0 else i16(0))"
        self.lines += nest(a.rows, a.columns, f"{made.name}[y, x] = {value}")
        return made

    def update(self, a):
        edge = self.random.randint(0, int(min(a.rows, a.columns) > 2))
        place = f"{a.name}[y + {edge}, x + {edge}]"
        self.lines += nest(a.rows - 2 * edge, a.columns - 2 * edge, f"{place} = {place} * 3 + 1")
        return a

    def pad(self, a):
        made = self.new(a.rows + 2, a.columns + 2, "zeros")
        self.lines += nest(a.rows, a.columns, f"{made.name}[y + 1, x + 1] = {a.name}[y, x]")
        return made

    def total(self, a):
        self.scalars.append(name := f"s{len(self.scalars)}")
        self.lines += [f"{name} = i16(1)", *nest(a.rows, a.columns, f"{name} += {a.name}[y, x]")]
        return self.each(a.rows, a.columns, f"{a.name}[y, x] - {name}")

    def product(self, a):
        before = ["s = i16(0)", f"for i in range({a.columns}):", f"    s += {a.name}[y, i] * i16(i + x)"]
        return self.each(a.rows, self.random.randint(2, 6), "s", *before)

    def floats(self, a):
        before = [
            "f = f32(0)",
            "for i in range(4):",
            f"    f += f32({a.name}[y, (x + i) % {a.columns}] >> 4)",
        ]
        if self.random.random() < 0.5:
            return self.each(a.rows, min(a.columns, 4), "i16(f)", *before)
        made, total = (
            self.new(a.rows, 1),
            [f"for x in range({a.columns}):", f"    f += f32({a.name}[y, x] >> 6)"],
        )
        self.lines += [
            f"for y in range({a.rows}):",
            *indented(["f = f32(0)", *total, f"{made.name}[y, 0] = f"]),
        ]
        return made

    def scatter(self, a):
        made = self.new(4, 16, "zeros")
        place = f"{made.name}[v & 3, (v >> 2) & 15]"
        self.lines += nest(
            a.rows, a.columns, f"v = {a.name}[y, x]", f"{place} = {place} * {self.random.choice('15')} + 1"
        )
        return made

    def gather(self, a):
        return self.each(a.rows, a.columns, f"{a.name}[y, ({a.name}[y, x] & 255) % {a.columns}]")

    def bits(self, a):
        before = [f"v, n = {a.name}[y, x] & 7, i16(0)", "while v > 0:", "    v, n = v >> 1, n + 1"]
        return self.each(a.rows, a.columns, "n", *before)

    def choice(self, a):
        made = self.new(a.rows, a.columns)
        arms = [
            f"if {a.name}[y, x] & 1:",
            f"    {made.name}[y, x] = {a.name}[y, x]",
            "else:",
            f"    {made.name}[y, x] = 7",
        ]
        self.lines += nest(a.rows, a.columns, *arms)
        return made


WEIGHTS = {"map": 3, "join": 6, "stencil": 4, "clamped": 2, "pool": 2, "pad": 2, "update": 2}
RARE = ["spread", "turn", "running", "total", "product", "floats", "scatter", "gather", "bits", "choice"]


def generate(seed):
    random = Random(seed)
    stages = Stages(random)
    for kind in random.choices(
        [*WEIGHTS, *RARE], [*WEIGHTS.values(), *[1] * len(RARE)], k=random.randint(2, 5)
    ):
        source = stages.frames[-1] if random.random() < 0.7 else random.choice(stages.frames)
        stages.frames.append(getattr(stages, kind)(source))
    last = stages.join(stages.frames[-1])
    stages.lines += nest(last.rows, last.columns, f"out[y, x] = {last.name}[y, x]")
    arrays = [
        f"{x.name}: i16[{x.rows}, {x.columns}]"
        for x in [*stages.inputs, Frame("out", last.rows, last.columns)]
    ]
    also = random.choice([stages.scalars[-1], stages.frames[-1].name, f"{stages.frames[-1].name}[0, 0]"])
    function = [f"def stages({', '.join(arrays)}, k: i16):", *indented([*stages.lines, f"return {also}"])]
    return python_case(function, random.choice([1, 1, 1, 2, 4, 9]), 100, seed)
