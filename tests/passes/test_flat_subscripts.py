"""Lanes for subscripts with run-time sizes, and for loops that are declared parallel."""

import numpy as np
import pytest

import tepal
from tepal import f32, i16, i32, u8
from tepal.ir.errors import TepalError
from tepal.sim.reference import execute


@tepal.kernel
def rows(a: i32[256], out: i32[256], h: i32, w: i32):
    for y in range(h):
        for x in range(w):
            out[y * w + x] = a[y * w + x] + y


@tepal.kernel
def stencil(a: i16[300], out: i16[300], h: i32, w: i32):
    for y in range(1, h - 1):
        for x in range(1, w - 1):
            out[y * w + x] = a[(y - 1) * w + x] + a[y * w + x - 1] + a[y * w + x + 1]


@tepal.kernel
def guarded_rows_in_place(a: i32[300], out: i32[300], h: int, w: int):
    for y in range(h):
        for x in range(w):
            out[y * w + x] = x
            if y > 0:
                a[y * w + x] = a[(y - 1) * w + x] + x


@tepal.kernel
def product(a: f32[300], out: f32[300], h: i32, w: i32):
    for i in range(h):
        for j in range(w):
            total = f32(0)
            for k in range(h):
                total += a[i * h + k] * a[k * w + j]
            out[i * w + j] = total


@tepal.kernel
def columns(a: i16[300], out: i16[300], h: i32, w: i32):
    for y in range(h):
        for x in range(w):
            out[x * h + y] = a[x * h + y] + i16(x)


@tepal.kernel
def backwards(a: i16[256], out: i16[256], h: i32, w: i32):
    for y in range(h):
        for x in range(w):
            out[x - y * w - 3] = a[w - x - y * h]


@tepal.kernel
def transpose(a: i16[300], out: i16[300], h: i32, w: i32):
    for y in range(h):
        for x in range(w):
            out[x * h + y] = a[y * w + x]


@tepal.kernel
def overlapping(a: i16[300], out: i16[300], h: i32, w: i32):
    for y in range(h):
        for x in range(w):
            out[y * h + x + h] = out[y * h + x] + a[x - h]


def check(kernel, design):
    for seed, (h, w) in enumerate([(0, 5), (4, -2), (1, 1), (7, 13), (12, 5), (2, 80)]):
        rng, (a, out, *sizes) = np.random.default_rng(seed), design.kernel.inputs().values()
        arguments = [rng.integers(-99, 99, x.shape).astype(x.dtype) for x in (a, out)]
        arguments += [np.array(size, old.dtype) for size, old in zip((h, w), sizes, strict=True)]
        got = execute(design.optimised, {f"arg{at}": x for at, x in enumerate(arguments)}).outputs
        kernel.__wrapped__(*arguments[:2], *(x[()] for x in arguments[2:]))
        assert [got["arg0"].tolist(), got["arg1"].tolist()] == [x.tolist() for x in arguments[:2]], (h, w)


@pytest.mark.parametrize("factor", [1, 3, 4])
@pytest.mark.parametrize(
    "kernel", [rows, stencil, guarded_rows_in_place, columns, backwards], ids=lambda k: k.__name__
)
def test_flat_subscripts_get_lanes(kernel, factor):
    design = tepal.compile(kernel, factor=factor)
    check(kernel, design)
    if factor == 4:
        assert [(loop.lanes, loop.interval) for loop in design.report.loops] == [(4, 1)]


@pytest.mark.parametrize("kernel", [transpose, overlapping], ids=lambda kernel: kernel.__name__)
def test_subscripts_that_lanes_cannot_follow_stay_right(kernel):
    check(kernel, tepal.compile(kernel, factor=4))


def test_the_rows_of_a_flat_float_product_are_interleaved():
    design = tepal.compile(product)
    check(product, design)
    assert [(loop.interval, loop.ways > 1) for loop in design.report.loops] == [(1, True)]


@tepal.kernel
def permuted(where: u8[16], x: f32[256]):
    for i in tepal.parallel(16):
        x[where[i]] = x[where[i]] * 3 + 1


def test_a_parallel_loop_is_believed():
    design = tepal.compile(permuted)
    assert [(loop.interval, loop.note) for loop in design.report.loops] == [(1, "")]
    inputs = {"where": np.arange(16)[::-1] * 3, "x": np.arange(256)}
    assert design.simulate(inputs, simulator="amaranth").match


def test_a_false_claim_stops_the_run_with_the_word_and_the_iterations():
    with pytest.raises(TepalError) as error:
        tepal.compile(permuted).simulate({"where": [*range(9), 4, *range(20, 26)], "x": np.arange(256)})
    assert "iteration i = 4 writes x[4]" in error.value.message
    assert "iteration i = 9 reads it here" in error.value.message
    assert error.value.place.line == permuted.__wrapped__.__code__.co_firstlineno + 3


def test_iterations_may_set_one_flag_and_have_their_own_scratch():
    @tepal.kernel
    def any_odd(x: u8[8, 80], flag: u8[1], out: u8[8]):
        for i in tepal.parallel(8, factor=2):
            scratch = np.zeros(80, np.uint8)
            scratch[x[i, 0] & 63] = x[i, 1]
            out[i] = scratch[x[i, 2] & 63]
            if x[i, 0] & 1:
                flag[0] = 1

    assert (
        tepal.compile(any_odd)
        .simulate({"x": np.ones((8, 80)), "flag": [0], "out": [0] * 8}, simulator="amaranth")
        .match
    )


PARALLEL = """
func.func private @put(%a: memref<8xi32>, %i: index, %x: i32) {
  memref.store %x, %a[%i] : memref<8xi32>
  return
}
func.func @f(%a: memref<8xi32>, %b: memref<8xi32>) {
  %last = arith.constant 7 : index
  %zero = arith.constant 0 : i32
  func.call @put(%b, %last, %zero) : (memref<8xi32>, index, i32) -> ()
  affine.parallel (%i, %j) = (0, 0) to (2, 3) {
    %x = arith.index_cast %i : index to i32
    BODY
  }
  return
}"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("func.call @put(%a, %j, %x) : (memref<8xi32>, index, i32) -> ()", "i = 0, j = 0 writes a[0]"),
        (
            "%v = vector.load %a[%j] : memref<8xi32>, vector<2xi32>\naffine.store %x, %a[%j] : memref<8xi32>",
            "reads a[1]",
        ),
        (
            "memref.copy %b, %a : memref<8xi32> to memref<8xi32>\naffine.store %x, %b[7] : memref<8xi32>",
            "writes b[7]",
        ),
        ("%old = memref.atomic_rmw addi %x, %a[%j] : (i32, memref<8xi32>) -> i32", None),
    ],
)
def test_the_claim_of_an_mlir_loop_is_checked_through_calls_vectors_and_copies(body, message):
    kernel = tepal.load(PARALLEL.replace("BODY", body))
    inputs = {"arg0": np.zeros(8, np.int32), "arg1": np.zeros(8, np.int32)}
    if message is None:
        assert tepal.compile(PARALLEL.replace("BODY", body)).simulate(inputs, simulator="amaranth").outputs[
            "arg0"
        ][:4].tolist() == [
            1,
            1,
            1,
            0,
        ]
        return
    with pytest.raises(TepalError, match="declared parallel") as error:
        execute(kernel.module, inputs)
    assert message in error.value.message
