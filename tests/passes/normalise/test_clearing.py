"""Local memory is cleared where a read could find what was there before, and nowhere else."""

import re
from random import Random

import numpy as np
import pytest

import tepal
from tepal.passes import pipeline

KERNEL = """func.func @k(%p: memref<8xi8>, %out: memref<8xi32>, %size: i8) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c7 = arith.constant 7 : index
  %one = arith.constant 1 : i32
  %wide = arith.index_cast %size : i8 to index
  %n = arith.andi %wide, %c7 : index
  {}
  return
}}"""

NEW = "%t = memref.alloc() : memref<8xi32>"


def write(index, memory="%t"):
    return f"memref.store %one, {memory}[{index}] : memref<8xi32>"


def read(index, memory="%t"):
    """Adds the word to the output's."""
    return f"""scf.execute_region {{
      %word = memref.load {memory}[{index}] : memref<8xi32>
      %unused = memref.atomic_rmw addi %word, %out[{index}] : (i32, memref<8xi32>) -> i32
      scf.yield
    }}"""


def loop(bounds, *body, counter="%i"):
    return f"affine.for {counter} = {bounds} {{\n{chr(10).join(body)}\n}}"


def picked(name="%j"):
    """An index from the data, and `%low`: whether it is below 4."""
    return f"""{name}_raw = affine.load %p[%i] : memref<8xi8>
      {name}_wide = arith.index_cast {name}_raw : i8 to index
      {name} = arith.andi {name}_wide, %c7 : index
      {name}_low = arith.cmpi ult, {name}, %c4 : index"""


def when(condition, then, otherwise=""):
    return f"scf.if {condition} {{\n{then}\n}} else {{\n{otherwise}\n}}"


def apply(expression):
    return f"%j = affine.apply affine_map<(i) -> ({expression})>(%i)"


ALL = loop("0 to 8", read("%i"))
UP_TO_I = "0 to affine_map<(i) -> (i)>(%i)"
HANDED_ON = """%first = memref.alloc() : memref<8xi32>
  {}
  %last = affine.for %s = 0 to 5 iter_args(%old = %first) -> memref<8xi32> {{
    {}
    affine.yield %t : memref<8xi32>
  }}"""
FILL_FIRST = loop("0 to 8", write("%i", "%first"))

# Each with the words that are cleared each time that the memory is allocated.
CASES = {
    "filled": (0, NEW, loop("0 to 8", write("%i")), loop("0 to 8", picked(), read("%j"))),
    "evens and odds": (0, NEW, *(loop(f"{at} to 8 step 2", write("%i")) for at in (0, 1)), ALL),
    "evens only": (7, NEW, loop("0 to 8 step 2", write("%i")), ALL),
    "recurrence": (0, NEW, write("%c0"), loop("1 to 8", apply("i - 1"), read("%j"), write("%i"))),
    "recurrence with no start": (1, NEW, loop("1 to 8", apply("i - 1"), read("%j"), write("%i"))),
    "triangle": (0, NEW, loop("0 to 8", loop(UP_TO_I, read("%j"), counter="%j"), write("%i"))),
    "read too early": (8, NEW, loop("0 to 8", read("%i"), write("%i"))),
    "run-time bound": (0, NEW, loop("0 to %n", write("%i")), loop("0 to %n", read("%i"))),
    "past a run-time bound": (8, NEW, loop("0 to %n", write("%i")), ALL),
    "same unknown index": (0, NEW, loop("0 to 8", picked(), write("%j"), read("%j"))),
    "unknown indices": (8, NEW, loop("0 to 8", picked(), write("%j")), ALL),
    "counts": (8, NEW, loop("0 to 8", picked(), read("%j"), write("%j"))),
    "both arms": (0, NEW, loop("0 to 8", picked(), when("%j_low", write("%i"), write("%i"))), ALL),
    "one arm": (8, NEW, loop("0 to 8", picked(), when("%j_low", write("%i"))), ALL),
    "same guard": (0, NEW, loop("0 to 8", picked(), when("%j_low", write("%i")), when("%j_low", read("%i")))),
    "other guard": (
        *(8, NEW),
        loop("0 to 8", picked(), when("%j_low", write("%i")), when("%j_low", "", read("%i"))),
    ),
    "guarded index": (
        0,
        NEW,
        loop("0 to 4", write("%i")),
        loop("0 to 8", picked(), when("%j_low", read("%j"))),
    ),
    "clamped index": (
        *(0, NEW, write("%c0"), loop("0 to %n", apply("i + 1"), write("%j"))),
        loop("0 to 8", "%j = arith.minsi %i, %n : index", read("%j")),
    ),
    "in a loop": (8, loop("0 to 8", NEW, picked(), write("%j"), loop("0 to 8", read("%k"), counter="%k"))),
    "filled in a loop": (0, loop("0 to 3", NEW, loop("0 to 8", write("%i")), ALL, counter="%s")),
    "handed on": (
        8,
        HANDED_ON.format(FILL_FIRST, "\n".join([NEW, write("%s"), loop("0 to 8", read("%i", "%old"))])),
    ),
    "filled and handed on": (
        0,
        HANDED_ON.format(FILL_FIRST, NEW + loop("0 to 8", read("%i", "%old"), write("%i"))),
    ),
}

DIRT = """
  %dirt{0} = arith.constant 99 : i32
  affine.for %d{0} = 0 to 8 {{ affine.store %dirt{0}, {1}[%d{0}] : memref<8xi32> }}"""


def dirtied(text):
    """Each memory starts as an earlier run might have left it."""
    pattern = r"(%\w+) = memref.alloc\(\).*"
    return re.sub(pattern, lambda found: found[0] + DIRT.format(found.start(), found[1]), text)


@pytest.mark.parametrize("name", CASES)
def test_only_words_that_may_be_read_first_are_cleared(name, transform, same_results):
    words, *lines = CASES[name]
    source = KERNEL.format("\n".join(lines))
    result = transform(source, pipeline.front())
    same_results(source, dirtied(result))
    zeros = re.findall(r"(%\w+) = arith.constant 0 : i32", result)
    clears = [found for zero in zeros for found in re.findall(rf"(?:to (\d+) {{\n.*)?store {zero},", result)]
    assert bool(clears) == bool(words)
    assert "handed on" in name or sum(int(count or 1) for count in clears) == words


BORDER = """func.func @k(%a: memref<30x30xi32>) -> memref<32x32xi32> {
  %padded = memref.alloc() : memref<32x32xi32>
  affine.for %y = 0 to 30 {
    affine.for %x = 0 to 30 {
      %v = affine.load %a[%y, %x] : memref<30x30xi32>
      affine.store %v, %padded[%y + 1, %x + 1] : memref<32x32xi32>
    }
  }
  return %padded : memref<32x32xi32>
}"""


def test_a_returned_memory_has_only_its_border_cleared():
    design, inside = tepal.compile(BORDER), np.arange(900, dtype=np.int32).reshape(30, 30)
    assert 30 * 30 < design.estimate.cycles.total < 32 * 32 + 40
    assert np.array_equal(design.simulate({"a": inside}).outputs["result0"], np.pad(inside, 1))


def test_clearing_gets_lanes():
    source = """func.func @k() -> memref<512xi32> {
      %t = memref.alloc() : memref<512xi32>
      return %t : memref<512xi32>
    }"""
    assert 512 / 8 < tepal.compile(source, factor=8).estimate.cycles.total < 512 / 8 + 8


def random_statement(random, indices, depth):
    """Of loops, guards and accesses. `indices` are the values in scope that lie from 0 to 7."""
    name, (a, b) = f"%v{random.getrandbits(40)}", random.choices(indices[-3:], k=2)

    def body(*more):
        count = random.randint(1, 3)
        return "\n".join(random_statement(random, [*indices, *more], depth - 1) for _ in range(count))

    match random.choice(
        ["write", "write", "read", *["loop", "loop", "guard", "derived", "data"] * bool(depth)]
    ):
        case "loop":
            bounds = f"{random.choice(['%c0', a])} to {random.choice(['%c7', b])}"
            return (
                f"scf.for {name} = {bounds} step {random.choice(['%c1', '%c1', '%c4'])} {{\n{body(name)}\n}}"
            )
        case "guard":
            test = f"{name} = arith.cmpi {random.choice(['eq', 'ne', 'slt', 'uge'])}, {a}, {b} : index\n"
            return test + when(name, body(), body())
        case "derived":
            op = random.choice(["minsi", "maxsi", "xori", "andi"])
            return f"{name} = arith.{op} {a}, {b} : index\n{body(name)}"
        case "data":
            return picked(name).replace("affine.load %p[%i]", f"memref.load %p[{a}]") + f"\n{body(name)}"
        case kind:
            return (write if kind == "write" else read)(a)


@pytest.mark.parametrize("seed", range(12))
def test_no_random_kernel_reads_what_an_earlier_run_left(seed, transform, same_results):
    random = Random(seed)
    source = KERNEL.format("\n".join([NEW, *(random_statement(random, ["%c4", "%n"], 3) for _ in range(3))]))
    same_results(source, dirtied(transform(source, pipeline.front())))
