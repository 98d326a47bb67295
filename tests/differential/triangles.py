"""Random nests whose iterations wait for near neighbours: triangles, sweeps, and bodies unrolled by hand."""

from itertools import count
from random import Random

from .case import Case

SIZE = 7  # of a loop; an index stays below three times that
SQUARE = f"memref<{3 * SIZE}x{3 * SIZE}xi16>"


class _Writer:
    def __init__(self, seed):
        self.random, self.names = Random(seed), count()

    def word(self, counters):
        """As a template, so that it can be written for other values of the counters."""
        picks = self.random.sample(counters, 2) if len(counters) > 1 else [counters[0], "0"]
        if self.random.random() < 0.3:
            picks[self.random.randrange(2)] = "0"
        return self.random.choice("aab"), picks

    def statement(self, counters):
        """Updates a word from itself or a neighbour, and from up to two others."""
        random, target = self.random, self.word(counters)
        others = [random.choice([target, self.word(counters)]) for _ in range(random.randint(1, 2))]
        return [
            (*word, random.choice([0, 1, 1, 1, 2]), random.choice([0, 1, 1, 2]))
            for word in (target, target, *others)
        ]

    def text(self, statement, **counters):
        def place(array, picks, *offsets):
            indices = (
                f"{counters.get(pick, '%' + pick if pick != '0' else '0')} + {by}"
                for pick, by in zip(picks, offsets, strict=True)
            )
            return f"%{array}[{', '.join(indices)}] : {SQUARE}"

        (target, *sources), lines, value = statement, [], None
        for at, source in enumerate(sources):
            loaded, made = (f"%v{next(self.names)}" for _ in range(2))
            lines.append(f"{loaded} = affine.load {place(*source)}")
            if value:
                lines.append(f"{made} = arith.{'muli' if at == 1 else 'subi'} {value}, {loaded} : i16")
            value = made if value else loaded
        odd = f"%v{next(self.names)}"  # so that products do not all end as 0
        return [*lines, f"{odd} = arith.addi {value}, %one : i16", f"affine.store {odd}, {place(*target)}"]

    def sometimes(self, counters):
        return self.text(self.statement(counters)) if self.random.random() < 0.3 else []

    def nest(self, outer, names):
        random, counter = self.random, names[0]
        ranges = [("0", f"{SIZE}"), ("0", "3")]
        ranges += [("d0", f"{SIZE}"), ("d0 + 1", f"{SIZE}"), ("0", "d0"), ("0", f"{SIZE} - d0")] * bool(outer)
        (low, high), around = random.choice(ranges), f"%{random.choice(outer)}" if outer else ""
        counters = [*outer, counter]

        def loop(low, high, body):
            ends = (f"affine_map<({'d0' * bool(around)}) -> ({end})>({around})" for end in (low, high))
            return [f"affine.for %{counter} = {' to '.join(ends)} {{", *body, "}"]

        if len(names) > 1:
            inner = self.nest(counters, names[1:])
            if random.random() < 0.15:
                inner = [f"affine.if affine_set<(d0) : (d0 mod 3 - 1 >= 0)>(%{counter}) {{", *inner, "}"]
            return loop(low, high, [*self.sometimes(counters), *inner, *self.sometimes(counters)])
        statement, style = self.statement(counters), random.random()
        # Now and then one copy is not quite the same as the others.
        odd = random.choice([statement] * 3 + [[*statement[:-1], (*statement[-1][:3], 2)]])
        if style < 0.25 and low == "0":
            copies = [
                *self.text(statement, **{counter: f"%{counter} * 2"}),
                *self.text(odd, **{counter: f"%{counter} * 2 + 1"}),
            ]
            half = f"({high}) floordiv 2"
            return [*loop("0", half, copies), *loop(f"({half}) * 2", high, self.text(statement))]
        if style < 0.4 and outer:
            return [
                *loop("0", "d0", self.text(statement)),
                *self.sometimes(outer),
                *loop("d0", f"{SIZE}", self.text(odd)),
            ]
        return loop(low, high, self.text(statement))


def generate(seed):
    writer = _Writer(seed)
    body = writer.nest([], writer.random.choice(["ij", "ij", "ijk"]))
    lines = [
        f"func.func @kernel(%a: {SQUARE}, %b: {SQUARE}) {{",
        "%one = arith.constant 1 : i16",
        *body,
        "return",
        "}",
    ]
    return Case("\n".join(lines), writer.random.choice([1, 1, 1, 2]), writer.random.choice([100, 200]), seed)
