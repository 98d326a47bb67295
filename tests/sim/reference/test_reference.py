"""The reference run against the same computations in NumPy."""

from pathlib import Path

import numpy as np
import pytest

from tepal.frontend.mlir.reader import parse
from tepal.ir.errors import TepalError
from tepal.sim.reference import StepLimitError, execute

SAMPLES = Path(__file__).parents[2] / "frontend" / "mlir" / "syntax"


def run(text, *values, **options):
    inputs = {f"arg{at}": np.asarray(value) for at, value in enumerate(values)}
    return execute(parse(text, "k.mlir"), inputs, **options)


def affine_sample(a, flat, n):
    total = sum(
        flat[j * n + i] if j <= n - 2 and (i + j) % 2 == 0 else a[n - j - 1, (7 - i) // 2]
        for i in range(0, n, 3)
        for j in range(max(i, 1), min(i + 3, n))
    )
    block = a[: min(n, 7), max(1, n - 5) :: 2].copy()
    a[:, :6] = flat.reshape(8, 8).T[:, :1:-1]
    a[n - 2 : n, :3] = a[1:3, 2:5]
    low = min(-(n // 4), 100 % n - 9, 3 - n // 2 * 2)
    return (
        total,
        np.bitwise_or.reduce(block, None),
        block.size,
        low,
        max(low - 3 * n - 6, -(low % 4), 50 // n),
    )


def scf_sample(a, flat, n):
    total, largest = a[:n, 1:n:2].sum() - 4, max(a[:n, 1:n:2].max(), -4)
    flat[:n:2], a[:2, :n], flat[n:20:5] = total, largest, -4
    flat[1] = flat[2] = chosen = -4 if n == 7 else largest
    while flat[1] < largest:
        flat[1] += 4
    return total, 134 - 256, largest if n % 2 else total, chosen, largest


def calls_sample(a, flat, n):
    flat[1:5] = flat[0]
    return (n + 5 * (n > 5),)


def memref_sample(a, flat, n):
    a[1:5:3, 1:6:2] = [[1, 2, 3], [-4, 5, -1]]
    flat.reshape(2, 4, 8)[1, 1, 1] = 10 + a[1, 7]
    a.ravel()[n] = 10
    return 10, flat[41], a[4, 4], n, 24


def vector_sample(a, flat, n):
    v = flat[n : n + 4].copy()
    low, least = v < [0, 100, 0, 100], np.minimum(v, [0, 100, 0, 100])
    mixed = np.array([least[3], v[0], v[2], least[1]])
    rows = np.tile(mixed, (2, 1))
    rows[1, 2] = -1
    rows += np.pad(a, (0, 1), constant_values=-1)[1:5, n : n + 2].T
    a[n : n + 2, :4] = rows[: 8 - n]
    flat[:4] = rows[1]
    largest = max(mixed * mixed + mixed)
    return np.where(low, flat[1:5], -1).sum() - 1, rows[1, 1], largest, pytest.approx(largest * 2**0.5)


@pytest.mark.parametrize("n", [4, 7])
@pytest.mark.parametrize("model", [affine_sample, scf_sample, calls_sample, memref_sample, vector_sample])
def test_each_sample_computes_what_its_model_does(model, n):
    rng = np.random.default_rng(n)
    a, flat = rng.integers(-99, 99, (8, 8)), rng.integers(-99, 99, 64)
    execution = run((SAMPLES / model.__name__.replace("_sample", ".mlir")).read_text("utf-8"), a, flat, n)
    expected = model(a, flat, n)
    assert [execution.outputs[f"result{at}"].item() for at in range(len(expected))] == list(expected)
    assert np.array_equal(execution.outputs["arg0"], a) and np.array_equal(execution.outputs["arg1"], flat)
    assert not execution.warnings


def test_steps_count_innermost_bodies_through_calls():
    text = """
      func.func @g(%n: index) { affine.for %j = 0 to %n { } return }
      func.func @f() {
        affine.for %i = 0 to 5 { func.call @g(%i) : (index) -> () }
        affine.parallel (%i, %j) = (0, 0) to (10, 20) step (1, 2) { }
        return
      }"""
    assert run(text).steps == 10 + 100


def kernel(*lines):
    return "\n".join(["func.func @f(%a: memref<4x3xi32>, %n: index, %x: i32) {", *lines, "return }"])


FAULTS = {
    "%y = memref.load %a[%n, %n] : memref<4x3xi32>": (
        -1,
        "%a[-1, -1] is out of bounds: the array's shape is 4x3",
    ),
    "affine.for %i = 0 to 4 { affine.store %x, %a[0, %i] : memref<4x3xi32> }": (
        0,
        "%a[0, 3] is out of bounds",
    ),
    "%v = vector.load %a[%n, %n] : memref<4x3xi32>, vector<3xi32>": (1, "%a[1, 3] is out of bounds"),
    "%y = arith.divsi %n, %n : index": (0, "division by zero in 'arith.divsi', whose operands are 0 and 0"),
    "%y = affine.apply affine_map<()[s0] -> (5 mod s0)>()[%n]": (0, "division by zero in 'affine.apply'"),
    "scf.for %i = %n to %n step %n { }": (0, "step of this loop is 0"),
    "%m = memref.alloc(%n) : memref<?xi8>": (1 << 40, "cannot have shape"),
    "memref.subview %a[%n, 0] [2, 1] [1, 1] : memref<4x3xi32> to memref<2xi32, strided<[3], offset: ?>>": (
        3,
        "indices 3 to 4 of dimension 0",
    ),
    '%c = arith.cmpi sgt, %n, %n : index  cf.assert %c, "it\'s {too} small"': (0, "failed: it's {too} small"),
    "func.call @f(%a, %n, %x) : (memref<4x3xi32>, index, i32) -> ()": (0, "recursive"),
}


@pytest.mark.parametrize("line", FAULTS, ids=lambda line: line[:40])
def test_a_fault_names_its_line_and_values(line):
    n, cause = FAULTS[line]
    with pytest.raises(TepalError) as caught:
        run(kernel(line), np.zeros((4, 3), int), n, 0)
    assert cause in caught.value.message and caught.value.place.line == 2


def test_a_call_to_a_declaration_is_refused_at_the_call():
    with pytest.raises(TepalError, match=r"k.mlir:3:1: error: @g has no body"):
        run("func.func private @g()\nfunc.func @f() {\ncall @g() : () -> ()\nreturn }")


@pytest.mark.parametrize(
    "loop",
    [
        "%t = arith.constant true  scf.while : () -> () { scf.condition(%t) } do { scf.yield }",
        "cf.br ^again  ^again: cf.br ^again  ^never:",
        "affine.for %i = -9000000000000000000 to 9000000000000000000 { affine.for %j = 0 to 0 { } }",
    ],
)
def test_an_endless_loop_meets_the_limit(loop):
    with pytest.raises(StepLimitError, match=r"k.mlir:2:.*limit of 1,000 iterations"):
        run(f"func.func @f() {{\n{loop}\nreturn }}", max_steps=1000)


def test_unwritten_memory_reads_as_zero_with_one_warning():
    execution = run(
        kernel(
            "%m = memref.alloca() : memref<3xi32>  affine.store %x, %m[0] : memref<3xi32>",
            "affine.for %i = 0 to 3 { %y = affine.load %m[%i] : memref<3xi32>",
            "affine.store %y, %a[0, %i] : memref<4x3xi32> }",
        ),
        *(np.ones((4, 3), int), 0, 5),
    )
    assert execution.outputs["arg0"][0].tolist() == [5, 0, 0]
    assert execution.warnings == (
        "k.mlir:3:26: warning: %m[1] is read, but was never written; it counts as 0",
    )


def test_a_nest_deeper_than_python_allows_runs():
    depth = 55
    opening = [
        f"%r{at} = affine.for %i{at} = 0 to {1 + (at % 11 == 0)} iter_args(%s{at + 1} = %s{at}) -> i32 {{"
        for at in range(depth)
    ]
    body = f"%y = affine.load %a[%i0] : memref<2xi32>  %r{depth} = arith.addi %s{depth}, %y : i32"
    closing = [f"affine.yield %r{at + 1} : i32 }}" for at in reversed(range(depth))]
    lines = [
        "func.func @f(%a: memref<2xi32>, %s0: i32) -> i32 {",
        *opening,
        body,
        *closing,
        "return %r0 : i32 }",
    ]
    assert run("\n".join(lines), [1, 100], 5).outputs["result0"] == 5 + 16 * 101


def test_a_switch_with_thousands_of_cases_runs():
    cases = "".join(
        f"case {3 * at} {{ %c = arith.constant {at} : index  scf.yield %c : index }}" for at in range(2000)
    )
    text = f"""func.func @f(%n: index) -> index {{
      %r = scf.index_switch %n -> index {cases} default {{ scf.yield %n : index }}
      return %r : index }}"""
    module = parse(text, "k.mlir")
    assert [execute(module, {"arg0": n}).outputs["result0"] for n in (3, 4, 5997)] == [1, 4, 1999]


def test_the_bits_of_a_nan_pass_through_memory():
    text = """func.func @f(%a: memref<?xf32>, %b: memref<?xf32>) {
      memref.copy %a, %b : memref<?xf32> to memref<?xf32>  return }"""
    bits = np.array([0x7FA00001, 0xFFC12345, 0x80000000], np.uint32)
    assert (
        run(text, bits.view(np.float32), np.zeros(3)).outputs["arg1"].view(np.uint32).tolist()
        == bits.tolist()
    )


@pytest.mark.parametrize(("type", "dtype"), [("si8", np.int8), ("ui64", np.uint64), ("f32", np.float32)])
def test_a_matrix_remainder_follows_the_signedness_and_keeps_its_operand(type, dtype):
    matrix = f"!daphne.Matrix<?x2x{type}>"
    text = f"""func.func @f(%a: {matrix}, %b: {matrix}) -> {matrix} {{
      %r = "daphne.ewMod"(%a, %b) : ({matrix}, {matrix}) -> {matrix}
      return %r : {matrix} }}"""
    a, b = np.array([[-7, 7], [-128, 5]]).astype(dtype), np.array([[8, -3], [7, 5]]).astype(dtype)
    outputs = run(text, a, b).outputs
    assert outputs["result0"].dtype == dtype
    assert np.array_equal(outputs["result0"], np.fmod(a, b)) and np.array_equal(outputs["arg0"], a)


@pytest.mark.parametrize("exponent", [-3, 0, 1, 6])
def test_a_complex_power_is_repeated_multiplication(exponent):
    text = """func.func @f(%z: complex<f64>, %n: i32) -> complex<f64> {
      %r = complex.powi %z, %n : complex<f64>, i32  return %r : complex<f64> }"""
    assert run(text, 0.5 + 2j, exponent).outputs["result0"] == pytest.approx(
        (0.5 + 2j) ** exponent, rel=1e-15
    )
