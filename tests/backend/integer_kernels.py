"""Random integer kernels of the sorts that ranges, known bits and the rewriting of graphs act on."""

from itertools import count
from random import Random

from tests.differential.case import Case

WIDTHS = (8, 16, 32, 32, 64, 80)
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


class _Writer:
    def __init__(self, seed):
        self.random, self.lines, self.serials = Random(seed), [], count()
        self.width = self.random.choice(WIDTHS)
        self.type = f"i{self.width}"

    def op(self, text):
        self.lines.append(f"{(name := f'%v{next(self.serials)}')} = {text}")
        return name

    def constant(self, number):
        half = 1 << self.width - 1
        return self.op(f"arith.constant {(number + half) % (2 * half) - half} : {self.type}")

    def binary(self, name, a, b):
        return self.op(f"arith.{name} {a}, {self.constant(b) if isinstance(b, int) else b} : {self.type}")

    def compare(self, predicate, a, b):
        return self.binary(f"cmpi {predicate},", a, b)

    def select(self, bit, a, b):
        return self.op(f"arith.select {bit}, {a}, {b} : {self.type}")

    def narrow(self, value):
        short = f"i{self.random.randrange(1, self.width)}"
        cut = self.op(f"arith.trunci {value} : {self.type} to {short}")
        return self.op(f"arith.ext{self.random.choice('su')}i {cut} : {short} to {self.type}")

    def step(self, a, values):
        """A new value from `a` and some of `values`."""
        random, binary = self.random, self.binary
        b, c = random.choices(values, k=2)
        small, amount = random.randint(1, 11), random.randrange(1, self.width)
        match random.randrange(14):
            case 0:
                return binary(random.choice(("addi", "subi", "andi", "ori", "xori", "muli")), a, b)
            case 1:
                name = random.choice(
                    ("addi", "subi", "andi", "ori", "xori", "muli", "minsi", "maxsi", "minui")
                )
                return binary(name, a, random.choice((small, -small, random.getrandbits(amount))))
            case 2:
                return binary(random.choice(("shli", "shrsi", "shrui")), a, amount)
            case 3:
                return self.narrow(a)
            case 4:
                name = random.choice(("remsi", "remui", "divsi", "divui", "floordivsi", "ceildivsi"))
                return binary(name, binary("addi", a, random.randint(0, 2)), small)
            case 5:  # a counter that wraps
                following = binary("addi", a, random.choice((1, 1, 2, -1)))
                test = self.compare(random.choice(PREDICATES), random.choice((a, following)), small - 2)
                return self.select(test, *random.sample([following, self.constant(random.randint(0, 3))], 2))
            case 6:  # a sum of narrow terms
                return binary(random.choice(("addi", "subi")), a, self.narrow(b))
            case 7:  # a long sum
                for term in random.choices([*values, small], k=random.randint(2, 5)):
                    a = binary(random.choice(("addi", "addi", "subi")), a, term)
                return a
            case 8:  # a choice between sums
                sides = [binary(random.choice(("addi", "subi")), a, x) for x in (b, random.choice((b, c, 9)))]
                sides = random.sample([*sides, *sides, a], 2)
                return self.select(self.compare(random.choice(PREDICATES), c, random.choice((0, b))), *sides)
            case 9 | 10:  # steps of a checksum
                taps, shift = random.getrandbits(self.width), random.choice(("shli", "shrui"))
                for _ in range(random.randint(1, 5)):
                    masked = binary("andi", a, 1 if shift == "shrui" else 1 << self.width - 1)
                    test = self.compare("slt", a, 0) if small < 3 else self.compare("ne", masked, 0)
                    a = binary(shift, a, 1)
                    a = self.select(test, binary("xori", a, taps), a)
                return a
            case 11:  # a rotation
                turned = binary("ori", binary("shrui", a, amount), binary("shli", a, self.width - amount))
                return binary("xori", binary("xori", turned, b), random.choice((a, c)))
            case 12:
                return binary(random.choice(("shli", "shrsi", "shrui")), a, binary("andi", b, 7))
        return self.select(self.compare(random.choice(PREDICATES), a, random.choice((b, small))), a, c)

    def loop(self, values, depth):
        random, name = self.random, f"%l{next(self.serials)}"
        inits = [
            random.choice((self.constant(random.randint(0, 3)), random.choice(values))) for _ in range(3)
        ]
        carried, types = [f"{name}_{at}" for at in range(3)], ", ".join([self.type] * 3)
        bounds = f"{random.choice(('0', '0', '1', '%small0'))} to {random.choice(('4', '6', '%small1'))}"
        self.lines.append(
            f"{name}:3 = affine.for {name}_i = {bounds} step {random.choice((1, 1, 1, 2))} iter_args("
            f"{', '.join(f'{a} = {b}' for a, b in zip(carried, inits, strict=True))}) -> ({types}) {{"
        )
        values = [*values, *carried, self.op(f"affine.load %x[{name}_i] : memref<8x{self.type}>")]
        nexts = list(carried)
        for _ in range(random.randint(1, 5)):
            at = random.randrange(3)
            nexts[at] = self.step(nexts[at], values)
            values.append(nexts[at])
        if depth and random.random() < 0.6:
            nexts[: random.randint(1, 3)] = self.loop(nexts, depth - 1)
        if random.random() < 0.4:
            self.lines.append(f"affine.store {self.narrow(nexts[0])}, %y[{name}_i] : memref<8x{self.type}>")
        self.lines += [f"affine.yield {', '.join(nexts[:3])} : {types}", "}"]
        return [f"{name}#{at}" for at in range(3)]


def generate(seed, clocks=(100, 100, 170, 250)):
    writer = _Writer(seed)
    random, kind = writer.random, writer.type
    values = writer.loop(["%a", writer.narrow("%a")], 2)
    if random.random() < 0.3:
        values = writer.loop(values, 0)
    results = [
        writer.step(value, values) if random.random() < 0.5 else writer.narrow(value) for value in values
    ]
    arguments = f"%x: memref<8x{kind}>, %y: memref<8x{kind}>, %a: {kind}, %small0: index, %small1: index"
    types = ", ".join([kind] * 3)
    lines = [f"func.func @kernel({arguments}) -> ({types}) {{", *writer.lines]
    return Case(
        "\n".join([*lines, f"return {', '.join(results)} : {types}", "}"]), 1, random.choice(clocks), seed
    )
