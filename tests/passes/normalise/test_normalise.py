"""Random kernels mean the same after every pass of normalisation."""

import operator
from itertools import count, product
from random import Random

import pytest

from tepal.frontend.mlir.reader import parse
from tepal.ir.context import make_context
from tepal.ir.errors import TepalError
from tepal.ir.printing import to_text
from tepal.passes import pipeline
from tepal.passes.lower_mod import LowerMod

ARRAY = "memref<8xi32>"


class Kernel:
    """Writes random statements over scalar variables, arrays, views and memories chosen at run time."""

    def __init__(self, seed):
        self.random, self.numbers, self.lines = Random(seed), count(), []

    def define(self, text):
        name = f"%v{next(self.numbers)}"
        self.lines.append(f"{name} = {text}")
        return name

    def value(self, values):
        if self.random.random() < 0.25:
            return self.define(f"arith.constant {self.random.choice([0, 1, -1, 2, 3, 8])} : i32")
        return self.random.choice(values[-6:])

    def index(self, values, size):
        if self.random.random() < 0.4:
            return self.define(f"arith.constant {self.random.randrange(size)} : index")
        wide = self.define(f"arith.index_castui {self.value(values)} : i32 to index")
        return self.define(f"arith.remui {wide}, {self.define(f'arith.constant {size} : index')} : index")

    def condition(self, values):
        predicate = self.random.choice(["eq", "ne", "slt", "uge"])
        return self.define(f"arith.cmpi {predicate}, {self.value(values)}, {self.value(values)} : i32")

    def block(self, values, memories, depth):
        values, memories = list(values), list(memories)
        simple = [self.arithmetic, self.access, self.access, self.variable, self.view, self.memory]
        nested = [self.branch, self.loop, self.while_loop, self.switch] if depth else []
        for _ in range(self.random.randint(1, 5)):
            self.random.choice(simple + nested)(values, memories, depth - 1)
        return f"{self.value(values)}, {self.random.choice(memories)}"

    def arithmetic(self, values, memories, depth):
        name = self.random.choice(["addi", "subi", "muli", "xori", "andi", "ori", "minsi"])
        values.append(self.define(f"arith.{name} {self.value(values)}, {self.value(values)} : i32"))

    def touch(self, values, place, kind):
        if self.random.random() < 0.5:
            values.append(self.define(f"memref.load {place} : {kind}"))
        else:
            self.lines.append(f"memref.store {self.value(values)}, {place} : {kind}")

    def access(self, values, memories, depth):
        self.touch(values, f"{self.random.choice(memories)}[{self.index(values, 8)}]", ARRAY)

    def variable(self, values, memories, depth):
        self.touch(values, f"{self.random.choice(['%p', '%q'])}[]", "memref<i32>")

    def view(self, values, memories, depth):
        kind = "memref<3xi32, strided<[2], offset: ?>>"

        def part():
            start = self.index(values, 4)
            return self.define(
                f"memref.subview {self.random.choice(memories)}[{start}] [3] [2] : {ARRAY} to {kind}"
            )

        if self.random.random() < 0.3:
            self.lines.append(f"memref.copy {part()}, {part()} : {kind} to {kind}")
        else:
            self.touch(values, f"{part()}[{self.index(values, 3)}]", kind)

    def memory(self, values, memories, depth):
        first, second = self.random.choices(memories, k=2)
        if self.random.random() < 0.5:
            memories.append(
                self.define(f"arith.select {self.condition(values)}, {first}, {second} : {ARRAY}")
            )
        else:
            memories.append(self.define(f"memref.alloc() : {ARRAY}"))
            self.lines.append(f"memref.copy {first}, {memories[-1]} : {ARRAY} to {ARRAY}")

    def open(self, text):
        name = f"%v{next(self.numbers)}"
        self.lines.append(f"{name}:2 = {text}")
        return name

    def body(self, values, memories, depth, then, extra=""):
        self.lines.append(
            f"scf.yield {self.block(values, memories, depth)}{extra} : i32, {ARRAY}{', i32' * bool(extra)}"
        )
        self.lines.append(then)

    def branch(self, values, memories, depth):
        name = self.open(f"scf.if {self.condition(values)} -> (i32, {ARRAY}) {{")
        for then in ("} else {", "}"):
            self.body(values, memories, depth, then)
        values.append(f"{name}#0"), memories.append(f"{name}#1")

    def switch(self, values, memories, depth):
        name = self.open(f"scf.index_switch {self.index(values, 3)} -> i32, {ARRAY} case 0 {{")
        for then in ("} case 2 {", "} default {", "}"):
            self.body(values, memories, depth, then)
        values.append(f"{name}#0"), memories.append(f"{name}#1")

    def loop(self, values, memories, depth):
        i, x, m = (f"%v{next(self.numbers)}" for _ in range(3))
        lower, upper = self.index(values, 2), self.index(values, 5)
        carried = f"iter_args({x} = {self.value(values)}, {m} = {self.random.choice(memories)})"
        name = self.open(f"scf.for {i} = {lower} to {upper} step %step {carried} -> (i32, {ARRAY}) {{")
        self.body(
            [*values, self.define(f"arith.index_cast {i} : index to i32"), x], [*memories, m], depth, "}"
        )
        values.append(f"{name}#0"), memories.append(f"{name}#1")

    def while_loop(self, values, memories, depth):
        name, i, x, m = (f"%v{next(self.numbers)}" for _ in range(4))
        types = f"i32, {ARRAY}, i32"
        bound = self.define(f"arith.andi {self.value(values)}, %three : i32")
        inits = f"{x} = {self.value(values)}, {m} = {self.random.choice(memories)}, {i} = %zero"
        self.lines.append(f"{name}:3 = scf.while ({inits}) : ({types}) -> ({types}) {{")
        tested = (
            self.block([*values, i, x], [*memories, m], depth) if self.random.random() < 0.4 else f"{x}, {m}"
        )
        more = self.define(f"arith.cmpi slt, {i}, {bound} : i32")
        self.lines.append(f"scf.condition({more}) {tested}, {i} : {types} }} do {{")
        self.lines.append(f"^bb0({x}: i32, {m}: {ARRAY}, {i}: i32):")
        following = self.define(f"arith.addi {i}, %one : i32")
        self.body([*values, i, x], [*memories, m], depth, "}", f", {following}")
        values.append(f"{name}#0"), memories.append(f"{name}#1")

    def text(self):
        results = self.block(["%x", "%y"], ["%a", "%b"], 3)
        statements = "\n".join(self.lines)
        return f"""func.func @f(%a: {ARRAY}, %b: {ARRAY}, %x: i32, %y: i32) -> (i32, {ARRAY}, i32) {{
            %zero = arith.constant 0 : i32
            %one = arith.constant 1 : i32
            %three = arith.constant 3 : i32
            %step = arith.constant 1 : index
            %p = memref.alloca() : memref<i32>
            %q = memref.alloca() : memref<i32>
            memref.store %x, %p[] : memref<i32>
            memref.store %y, %q[] : memref<i32>
            {statements}
            %last = memref.load %p[] : memref<i32>
            return {results}, %last : i32, {ARRAY}, i32
        }}"""


def flow_graph(seed):
    """Any graph of blocks, irreducible ones too. Each block spends fuel, and must leave without it."""
    random = Random(seed)
    size = random.randint(1, 7)
    lines = ["func.func @f(%x: i32, %log: memref<i32>) -> i32 {"]
    lines += [f"%c{n} = arith.constant {n} : i32" for n in (0, 1, 3, 12, 31)]

    def edge(operands):
        return f"^b{random.randrange(size)}({operands} : i32, i32)"

    lines += [
        "%low = arith.trunci %x : i32 to i1",
        f"cf.cond_br %low, {edge('%x, %c12')}, {edge('%c3, %c12')}",
    ]
    for n in range(size):
        onward, restart = f"%h{n}, %left{n}", f"%x, %left{n}"
        lines += [
            f"^b{n}(%v{n}: i32, %fuel{n}: i32):",
            f"%k{n} = arith.constant {random.randrange(1000)} : i32",
            f"%m{n} = arith.muli %v{n}, %c31 : i32",
            f"%h{n} = arith.addi %m{n}, %k{n} : i32",
            f"%left{n} = arith.subi %fuel{n}, %c1 : i32",
            f"%empty{n} = arith.cmpi sle, %left{n}, %c0 : i32",
        ]
        if n + 1 < size and random.random() < 0.4:
            lines.append(f"cf.br ^b{random.randrange(n + 1, size)}({onward} : i32, i32)")
            continue
        lines += [f"cf.cond_br %empty{n}, ^end{n}, ^on{n}", f"^end{n}:", f"return %h{n} : i32", f"^on{n}:"]
        lines += [f"memref.store %m{n}, %log[] : memref<i32>", f"%t{n} = arith.remui %h{n}, %c3 : i32"]
        lines.append(f"%odd{n} = arith.trunci %t{n} : i32 to i1")
        ends = [
            f"cf.br {edge(onward)}",
            f"cf.cond_br %odd{n}, {edge(onward)}, {edge(f'%v{n}, %left{n}')}",
            f"cf.switch %t{n} : i32, [default: {edge(onward)}, 0: {edge(onward)}, 2: {edge(restart)}]",
        ]
        lines.append(random.choice(ends))
    return "\n".join([*lines, "}"])


def stages(text, sizes=None):
    """The text after each pass that changes it."""
    module, texts = parse(text, "kernel.mlir"), {}
    for each in [*pipeline.front(None, sizes or {}), LowerMod()]:
        each.apply(make_context(), module)
        texts[to_text(module)] = None
    return list(texts)


@pytest.mark.parametrize("seed", range(25))
def test_structured_kernels_keep_their_results(seed, same_results):
    text = Kernel(seed).text()
    same_results(text, stages(text)[-1])


@pytest.mark.parametrize("seed", range(40))
def test_any_flow_graph_is_structured(seed, same_results):
    text = flow_graph(seed)
    same_results(text, stages(text)[-1], [{"arg0": x, "arg1": 0} for x in range(8)])


def test_every_stage_runs_and_is_valid_mlir(same_results, mlir_accepts):
    texts = [make(seed) for seed in range(4) for make in (flow_graph, lambda seed: Kernel(seed).text())]
    outputs = {text: stages(text) for text in texts}
    for text, results in outputs.items():
        for result in results:
            same_results(text, result)
    mlir_accepts(result for results in outputs.values() for result in results)


def counting_loop(predicate, step, lead, effect_in_test):
    store = "memref.store %sum, %log[] : memref<i32>"
    return f"""func.func @f(%start: i4, %bound: i4, %log: memref<i32>) -> (i4, i32) {{
      %zero = arith.constant 0 : i32
      %prime = arith.constant 31 : i32
      %step = arith.constant {step} : i4
      %lead = arith.constant {lead} : i4
      %r:2 = scf.while (%i = %start, %sum = %zero) : (i4, i32) -> (i4, i32) {{
        {store if effect_in_test else ""}
        %tested = arith.addi %i, %lead : i4
        %more = arith.cmpi {predicate}, %tested, %bound : i4
        scf.condition(%more) %i, %sum : i4, i32
      }} do {{
      ^bb0(%i: i4, %sum: i32):
        {store}
        %wide = arith.extui %i : i4 to i32
        %scaled = arith.muli %sum, %prime : i32
        %more = arith.addi %scaled, %wide : i32
        %next = arith.addi %i, %step : i4
        scf.yield %next, %more : i4, i32
      }}
      return %r#0, %r#1 : i4, i32
    }}"""


def finishes(predicate, step, first, bound):
    def read(bits):
        return bits % 16 if predicate[0] == "u" else (bits + 8) % 16 - 8

    holds = getattr(operator, predicate[-2:])
    return not all(holds(read(first + trip * step), read(bound)) for trip in range(16))


@pytest.mark.parametrize("predicate", ["slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge", "ne"])
def test_raised_loops_agree_wherever_the_counter_wraps(predicate, same_results):
    direction = -1 if predicate[1] == "g" else 1
    for step, ahead, effect in [
        (1, 0, False),
        (1, 1, True),
        (2, 1, False),
        (2, 0, True),
        (3, 0, False),
        (-1, 0, False),
    ]:
        step *= direction
        text = counting_loop(predicate, step, step * ahead, effect)
        result = stages(text)[-1]
        pairs = product(range(-8, 8), repeat=2)
        ends = [pair for pair in pairs if finishes(predicate, step, pair[0] + step * ahead, pair[1])]
        cases = [{"arg0": start, "arg1": bound, "arg2": 0} for start, bound in Random(step).sample(ends, 25)]
        same_results(text, result, cases)
        if step == direction:
            assert "scf.while" not in result


def test_a_long_chain_of_early_exits_stays_shallow(same_results):
    blocks = "".join(
        f"^b{n}:\n%k{n} = arith.constant {n} : i32\n%hit{n} = arith.cmpi eq, %x, %k{n} : i32\n"
        f"cf.cond_br %hit{n}, ^out(%k{n} : i32), ^b{n + 1}\n"
        for n in range(150)
    )
    text = f"""func.func @f(%x: i32, %y: i32) -> i32 {{
      cf.br ^b0
      {blocks}
      ^b150: return %y : i32
      ^out(%r: i32): return %r : i32
    }}"""
    same_results(text, stages(text)[-1], [{"arg0": x, "arg1": -5} for x in (0, 17, 149, 150)])


def test_calls_that_double_at_each_level_are_refused():
    levels = [
        f"func.func @f{n}() {{\ncall @f{n + 1}() : () -> ()\ncall @f{n + 1}() : () -> ()\nreturn }}"
        for n in range(40)
    ]
    with pytest.raises(TepalError, match="make repeated calls from a loop"):
        stages("\n".join([*levels, "func.func @f40() { return }"]))


def test_given_sizes_reach_allocations_views_and_results(same_results):
    text = """func.func @f(%a: memref<?x?xi32>) -> memref<?xi32> {
      %c0 = arith.constant 0 : index
      %flat = memref.collapse_shape %a [[0, 1]] : memref<?x?xi32> into memref<?xi32>
      %n = memref.dim %flat, %c0 : memref<?xi32>
      %copy = memref.alloc(%n) : memref<?xi32>
      memref.copy %flat, %copy : memref<?xi32> to memref<?xi32>
      return %copy : memref<?xi32>
    }"""
    result = stages(text, {"arg0": (2, 3)})[-1]
    assert "(%a: memref<2x3xi32>) -> memref<6xi32>" in result
    same_results(text, result, [{"arg0": [[1, 2, 3], [4, 5, 6]]}])
