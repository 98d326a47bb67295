"""Integers wider than 64 bits, and indices near 2^63, through the passes and the hardware."""

import numpy as np
import pytest

import tepal

TOP = 2**63 - 1
PRIME, FACTOR = 1_000_003, 6364136223846793005


def signed(value, width=64):
    return (value + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


def over_rows(kind, source, body):
    """`body` makes `%r` of `%x` and `%y`, which are extended from `source`, and of the counter `%c`."""
    cast = "index_cast" if source == "index" else "extsi"
    return f"""func.func @k(%xs: memref<6x{source}>, %given: {source}, %out: memref<6xi64>) {{
      %p = arith.constant {PRIME} : {kind}
      %f = arith.constant {FACTOR} : {kind}
      %s = arith.constant 40 : {kind}
      %y = arith.{cast} %given : {source} to {kind}
      affine.for %i = 0 to 6 {{
        %narrow = affine.load %xs[%i] : memref<6x{source}>
        %x = arith.{cast} %narrow : {source} to {kind}
        %c = arith.index_cast %i : index to {kind}
        {body.replace("T", kind)}
        %low = arith.trunci %r : {kind} to i64
        affine.store %low, %out[%i] : memref<6xi64>
      }}
      return
    }}"""


PRODUCT = "%m = arith.muli %x, %y : T\n"
STEPPED = "%m = arith.muli %c, %f : T\n%n = arith.addi %m, %y : T\n"
BODIES = {
    "high bits": (PRODUCT + "%r = arith.shrsi %m, %s : T", lambda x, y, c: x * y >> 40),
    "quotient": (PRODUCT + "%r = arith.floordivsi %m, %p : T", lambda x, y, c: x * y // PRIME),
    "remainder": (
        PRODUCT + "%r = arith.remsi %m, %p : T",
        lambda x, y, c: abs(x * y) % PRIME * (-1 if x * y < 0 else 1),
    ),
    "remainder of a counter": (
        STEPPED + "%big = arith.shli %f, %s : T\n%o = arith.addi %n, %big : T\n%r = arith.remui %o, %p : T",
        lambda x, y, c: (c * FACTOR + y + (FACTOR << 40)) % PRIME,
    ),
    "remainder of a multiple": (
        "%m = arith.muli %y, %p : T\n%n = arith.addi %m, %y : T\n%o = arith.addi %n, %c : T\n"
        "%big = arith.shli %f, %s : T\n%q = arith.addi %o, %big : T\n%r = arith.remui %q, %f : T",
        lambda x, y, c: (y * PRIME + y + c + (FACTOR << 40)) % FACTOR,
    ),
    "condition": (
        STEPPED + "%t = arith.cmpi sgt, %n, %f : T\n"
        "%r = scf.if %t -> T { scf.yield %x : T } else { scf.yield %c : T }",
        lambda x, y, c: x if c * FACTOR + y > FACTOR else c,
    ),
    "through a float": (
        PRODUCT
        + "%d = arith.sitofp %m : T to f64\n%w = arith.fptosi %d : f64 to T\n%r = arith.subi %m, %w : T",
        lambda x, y, c: x * y - int(float(x * y)),
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_wide_arithmetic_is_exact(name):
    body, meaning = BODIES[name]
    design, xs = tepal.compile(over_rows("i150", "index", body)), [TOP, -TOP - 1, -1, 0, FACTOR, -PRIME]
    for y in (TOP, -TOP - 1):
        run = design.simulate({"xs": np.array(xs), "given": y, "out": np.zeros(6, int)}, simulator="amaranth")
        assert run.outputs["arg2"].tolist() == [signed(meaning(x, y, c)) for c, x in enumerate(xs)]


@pytest.mark.parametrize("name", ["high bits", "quotient", "remainder"])
def test_extended_values_cost_their_true_width(name):
    narrow, wide = (tepal.compile(over_rows(kind, "i16", BODIES[name][0])) for kind in ("i65", "i256"))
    assert wide.estimate.area["ecp5"].dsp == narrow.estimate.area["ecp5"].dsp <= 7
    assert wide.estimate.area["ecp5"].lut <= narrow.estimate.area["ecp5"].lut


BOUNDED = """func.func @k(%first: index, %last: index, %ends: memref<2x2xindex>, %sums: memref<2xi64>) {{
  %zero = arith.constant 0 : i64
  %step = arith.constant {step} : index
  %c3 = arith.constant 3 : index
  affine.for %row = 0 to 2 {{
    %start = affine.load %ends[%row, 0] : memref<2x2xindex>
    %stop = affine.load %ends[%row, 1] : memref<2x2xindex>
    %sum = scf.for %i = {bounds} step %step iter_args(%s = %zero) -> i64 {{
      %late = arith.cmpi sgt, %i, %c3 : index
      %term = scf.if %late -> index {{ scf.yield %i : index }} else {{
        %rest = arith.remsi %i, %c3 : index
        scf.yield %rest : index
      }}
      %x = arith.index_cast %term : index to i64
      %t = arith.addi %s, %x : i64
      scf.yield %t : i64
    }} {{unparallelize.factor = {factor}}}
    affine.store %sum, %sums[%row] : memref<2xi64>
  }}
  return
}}"""
ENDS = [(TOP - 9, TOP), (-TOP - 1, 8 - TOP), (TOP, -TOP - 1), (-TOP - 1, -TOP - 1), (5, -TOP - 1), (TOP, 0)]


@pytest.mark.parametrize("bounds", ["%first to %last", "%start to %stop"])
@pytest.mark.parametrize(("step", "factor"), [(1, 1), (1, 3), (1, 4), (2, 1), (3, 4)])
def test_bounds_at_the_ends_of_the_index_range(bounds, step, factor):
    design = tepal.compile(BOUNDED.format(bounds=bounds, step=step, factor=factor))
    for low, high in ENDS:
        data = {"first": low, "last": high, "ends": np.array([[low, high]] * 2), "sums": np.zeros(2, int)}
        total = signed(sum(i if i > 3 else -(-i % 3) for i in range(low, high, step)))
        assert design.simulate(data, simulator="amaranth").outputs["arg3"].tolist() == [total] * 2
