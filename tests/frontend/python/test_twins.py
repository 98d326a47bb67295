"""A Python kernel becomes the hardware that the same kernel in MLIR becomes."""

import pytest

import tepal
from tepal.ir.printing import to_text

TWINS = {
    "triangle": (
        """
        @kernel
        def f(a: i32[16], b: i32[16, 16], n: i32):
            for i in range(16):
                for j in range(i):
                    b[i, j] = a[i - j - 1] + n
        """,
        """
        func.func @f(%a: memref<16xi32>, %b: memref<16x16xi32>, %n: i32) {
          affine.for %i = 0 to 16 {
            affine.for %j = 0 to affine_map<(d) -> (d)>(%i) {
              %x = affine.load %a[%i - %j - 1] : memref<16xi32>
              %y = arith.addi %x, %n : i32
              affine.store %y, %b[%i, %j] : memref<16x16xi32>
            }
          }
          return
        }""",
    ),
    "guarded sum of unsigned bytes": (
        """
        @kernel
        def f(x: u8[32], y: u32[32]):
            for n in range(32):
                total = 0
                for k in range(8):
                    if n >= k and n < 30:
                        total += u32(x[n - k])
                y[n] = total
        """,
        """
        func.func @f(%x: memref<32xi8>, %y: memref<32xi32>) {
          %zero = arith.constant 0 : i32
          affine.for %n = 0 to 32 {
            %total = affine.for %k = 0 to 8 iter_args(%s = %zero) -> i32 {
              %next = affine.if affine_set<(n, k) : (n - k >= 0, 29 - n >= 0)>(%n, %k) -> i32 {
                %v = affine.load %x[%n - %k] : memref<32xi8>
                %w = arith.extui %v : i8 to i32
                %t = arith.addi %s, %w : i32
                affine.yield %t : i32
              } else {
                affine.yield %s : i32
              }
              affine.yield %next : i32
            }
            affine.store %total, %y[%n] : memref<32xi32>
          }
          return
        }""",
    ),
    "a bound given at run time": (
        """
        @kernel
        def f(a: i32[64], b: i32[64], n: i32):
            for i in range(n):
                b[i] = a[n - 1 - i]
        """,
        """
        func.func @f(%a: memref<64xi32>, %b: memref<64xi32>, %n: i32) {
          %m = arith.index_cast %n : i32 to index
          affine.for %i = 0 to %m {
            %x = affine.load %a[symbol(%m) - 1 - %i] : memref<64xi32>
            affine.store %x, %b[%i] : memref<64xi32>
          }
          return
        }""",
    ),
    "parallel, with a ring of subscripts": (
        """
        @kernel
        def f(a: i32[24], b: i32[24]):
            for i in tepal.parallel(24, factor=4):
                b[i] = a[i - 1]
        """,
        """
        func.func @f(%a: memref<24xi32>, %b: memref<24xi32>) {
          affine.parallel (%i) = (0) to (24) {
            %x = affine.load %a[(%i - 1) mod 24] : memref<24xi32>
            affine.store %x, %b[%i] : memref<24xi32>
          } {unparallelize.factor = 4}
          return
        }""",
    ),
}


def measures(source, factor, data=None):
    design = tepal.compile(source, factor=factor)
    result = design.simulate(data)
    assert result.match
    loops = [(loop.variable, loop.lanes, loop.interval, loop.depth) for loop in design.report.loops]
    return result.cycles, loops, design.report.arrays, design.report.units


@pytest.mark.parametrize("factor", [1, 8])
def test_gemm(gemm, factor):
    assert measures(gemm.with_suffix(".py"), factor) == measures(gemm, factor)


@pytest.mark.parametrize("factor", [1, 8])
@pytest.mark.parametrize("name", TWINS)
def test_the_same_cycles_banks_and_units(define, name, factor):
    python, mlir = TWINS[name]
    kernel = define(python)
    data = tepal.load(kernel).inputs()
    assert measures(kernel, factor, data) == measures(mlir, factor, data)


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(9):\n        if i == 0:\n            continue\n        a[i - 1] = a[i // 2 % 3]",
        "i = 0\n    while i < n:\n        a[i] = 0\n        i += 1",
        "for i in range(n - 1, 0, -1):\n        a[i - 1] = a[max(i - 5, 0)]",
        "assert n > 0\n    a[n - 1] = a[a[0] & 7]",
    ],
)
def test_nothing_is_built_for_a_sign_that_cannot_occur(define, body):
    text = to_text(tepal.load(define(f"@kernel\ndef f(a: i32[9], n: i32):\n    {body}")).module)
    assert "memref.store" in text
    assert "select" not in text and "remsi" not in text


def test_math_on_an_f32_that_stays_f32_needs_no_f64(define):
    kernel = define("@kernel\ndef f(a: f32[2]):\n    a[0] = math.sqrt(a[1]) * a[1]")
    report = tepal.compile(kernel).report
    assert sorted(report.units) == ["mul_f32", "sqrt_f32"] and not report.warnings
