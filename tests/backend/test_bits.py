"""Hardware has only the bits that ranges and readers call for, and no counter sets an interval."""

import numpy as np
import pytest

import tepal
from tepal import i32, i64, u8, u16
from tepal.ir.functions import top_function
from tepal.ir.spans import Span
from tepal.passes.analysis.queries import yielded
from tepal.passes.analysis.ranges import Ranges
from tests.differential import trial
from tests.differential.case import Case

from .integer_kernels import generate

RANDOM = np.random.default_rng(5)


def checked(kernel, inputs, **settings):
    """The design, after its hardware has been held to the function itself."""
    design = tepal.compile(kernel, **settings)
    result = design.simulate(inputs)
    arrays = [np.copy(value) if np.ndim(value) else value for value in inputs.values()]
    kernel.function(*arrays)
    assert all((result.outputs[f"arg{at}"] == x).all() for at, x in enumerate(arrays) if np.ndim(x))
    assert design.estimate.cycles.from_data or design.estimate.cycles.total == result.cycles
    return design


@pytest.mark.parametrize("seed", range(12))
def test_random_integer_kernels_keep_their_results(seed):
    trial.check(generate(seed), ["verilog"])


def test_parities_and_joined_gates_are_right_in_calyx(tool):
    tool("calyx")
    steps = "\n".join(
        f"""%l{n} = arith.trunci %s{n} : i32 to i1
        %h{n} = arith.shrui %s{n}, %one : i32
        %t{n} = arith.xori %h{n}, %taps : i32
        %s{n + 1} = arith.select %l{n}, %t{n}, %h{n} : i32"""
        for n in range(12)
    )
    source = f"""func.func @mix(%x: memref<4xi32>, %a: i32) -> i32 {{
      %one = arith.constant 1 : i32
      %taps = arith.constant -306674912 : i32
      %r = affine.for %i = 0 to 4 iter_args(%s0 = %a) -> i32 {{
        %w = affine.load %x[%i] : memref<4xi32>
        {steps}
        %u = arith.andi %s12, %w : i32
        %v = arith.ori %u, %s0 : i32
        %y = arith.xori %v, %a : i32
        %z = arith.addi %y, %s12 : i32
        affine.yield %z : i32
      }}
      return %r : i32
    }}"""
    _, design = trial.check(Case(source, 1, 150, 0), ["verilog", "calyx"])
    assert {"PARITY", "GATES"} <= {
        node.kind.name for each in design.pipelines for node in each.schedule.nodes
    }


@pytest.mark.parametrize(
    ("body", "span"),
    [
        ("%next = arith.remsi %up, %five : i32", Span(0, 4)),
        ("%c = arith.cmpi eq, %up, %five : i32\n%next = arith.select %c, %zero, %up : i32", Span(0, 4)),
        ("%c = arith.cmpi slt, %p, %five : i32\n%next = arith.select %c, %up, %zero : i32", Span(0, 5)),
        ("%next = arith.addi %p, %byte : i32", Span(0, 25500)),
        ("%next = arith.subi %up, %byte : i32", Span(-25400, 100)),
        ("%next = arith.muli %up, %five : i32", Span.bits(32, signed=True)),
    ],
)
def test_the_span_of_a_carried_value(body, span):
    source = f"""func.func @f(%x: memref<100xi8>) -> i32 {{
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %five = arith.constant 5 : i32
      %r = affine.for %i = 0 to 100 iter_args(%p = %zero) -> i32 {{
        %word = affine.load %x[%i] : memref<100xi8>
        %byte = arith.extui %word : i8 to i32
        %up = arith.addi %p, %one : i32
        {body}
        affine.yield %next : i32
      }}
      return %r : i32
    }}"""
    function = top_function(Case(source, 1, 100, 0).module)
    assert Ranges(function)[yielded(function.body.block)[0]] == span


@tepal.kernel
def ring(x: u8[40], out: u8[40]):
    z = np.zeros(5, np.uint8)
    p = 0
    for n in range(40):
        z[p] = x[n]
        out[n] = z[p - 3]
        p = (p + 1) % 5


@tepal.kernel
def means(x: u8[6, 9], out: u8[6]):
    for i in range(6):
        total = 0
        for k in range(9):
            total += int(x[i, k])
        out[i] = total // 9


@tepal.kernel
def hashes(x: i64[16], out: u16[16]):
    state = i64(1)
    for n in range(16):
        state = state * x[n] + 7
        out[n] = u16(state & 0xFFFF)


@pytest.mark.parametrize(
    ("kernel", "inputs", "blocks"),
    [
        (ring, {"x": RANDOM.integers(0, 256, 40, np.uint8), "out": np.zeros(40, np.uint8)}, 0),
        (means, {"x": RANDOM.integers(200, 256, (6, 9), np.uint8), "out": np.zeros(6, np.uint8)}, 1),
        (hashes, {"x": RANDOM.integers(-9, 9, 16, np.int64), "out": np.zeros(16, np.uint16)}, 1),
    ],
)
def test_products_and_quotients_of_wide_types_have_the_bits_that_matter(kernel, inputs, blocks):
    assert checked(kernel, inputs).estimate.area["ecp5"].dsp <= blocks


@tepal.kernel
def copy(a: i32[1024], b: i32[1024]):
    for i in range(1024):
        b[i] = a[i]


@tepal.kernel
def running(a: u8[300, 20], b: u8[300, 20], rows: i32, columns: i32):
    last = u8(0)
    for i in range(rows):
        for j in range(1, columns):
            b[i, j] = last
            last ^= a[i, j]


@tepal.kernel
def deep(a: u8[40, 3, 70], b: u8[40, 3, 70]):
    last = u8(0)
    for i in range(40):
        for j in range(3):
            for k in range(0, 70, 3):
                b[i, j, k] = last
                last ^= a[i, j, k]


@pytest.mark.parametrize("kernel", [copy, running, deep])
def test_counters_keep_up_with_a_fast_clock(kernel):
    assert tepal.compile(kernel, clock=250).report.loops[-1].interval == 1


@pytest.mark.parametrize(("rows", "columns"), [(0, 5), (3, 1), (1, 2), (4, 3), (2, 20)])
def test_counters_that_look_ahead_take_runs_of_any_length(rows, columns):
    arrays = {name: RANDOM.integers(0, 256, (300, 20), np.uint8) for name in "ab"}
    checked(running, {**arrays, "rows": np.int32(rows), "columns": np.int32(columns)}, clock=250)
