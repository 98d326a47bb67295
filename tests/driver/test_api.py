"""The Python API, from source to simulated hardware, checked against NumPy."""

from dataclasses import replace

import numpy as np
import pytest

import tepal
from tepal import TepalError

SCALE = """\
func.func @scale(%x: memref<?xi16>, %by: i16) -> i16 {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i16
  %n = memref.dim %x, %c0 : memref<?xi16>
  %total = affine.for %i = 0 to %n iter_args(%sum = %zero) -> i16 {
    %v = affine.load %x[%i] : memref<?xi16>
    %w = arith.muli %v, %by : i16
    affine.store %w, %x[%i] : memref<?xi16>
    %next = arith.addi %sum, %w : i16
    affine.yield %next : i16
  }
  return %total : i16
}
"""


def elementwise(statement):
    return f"""
    func.func @f(%x: memref<16xf32>) {{
      affine.for %i = 0 to 16 {{
        %v = affine.load %x[%i] : memref<16xf32>
        {statement}
        affine.store %w, %x[%i] : memref<16xf32>
      }}
      return
    }}"""


def test_every_public_name_can_be_imported():
    found = {name: getattr(tepal, name) for name in tepal.__all__}
    assert all(each.__module__.startswith("tepal.") for each in found.values())
    assert all(getattr(each, "__name__", name) == name for name, each in found.items())


def test_run_and_simulate_take_arrays_by_name_and_leave_them_alone():
    x = np.arange(-3, 4, dtype=np.int16)
    design = tepal.compile(SCALE, sizes={"x": (7,)}, factor=2)
    for result in tepal.run(SCALE, {"x": x, "by": -5}), design.simulate({"arg0": x, "by": -5}):
        assert result.outputs["arg0"].dtype == np.int16
        assert result.outputs["arg0"].tolist() == [15, 10, 5, 0, -5, -10, -15]
        assert result.outputs["result0"] == 0
    assert x.tolist() == list(range(-3, 4))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": [1, 2, 3], "by": 1}, "built for the sizes"),
        ({"x": [1, 2]}, "no input for by"),
        ({"X": [1, 2], "by": 1}, "did you mean 'x'"),
        ({"x": [1, 2], "arg0": [1, 2], "by": 1}, "given twice"),
        ({"x": [1, 2.5], "by": 1}, "holds 2.5"),
    ],
)
def test_wrong_inputs_are_refused(inputs, message):
    with pytest.raises(TepalError, match=message):
        tepal.compile(SCALE, sizes={"x": (2,)}).simulate(inputs)


def test_write_takes_one_format_or_several(tmp_path):
    design = tepal.compile(SCALE, sizes={"x": (2,)})
    assert design.write(tmp_path, "rtlil")[0].read_text() == design.rtlil
    assert [path.name for path in design.write(tmp_path, ["verilog", "rtlil"])[:2]] == ["scale.v", "scale.il"]


def test_hardware_for_another_kernel_is_caught():
    design = tepal.compile(SCALE, sizes={"x": (3,)})
    other = tepal.compile(SCALE.replace("muli", "addi"), sizes={"x": (3,)})
    result = replace(design, schedule=other.schedule).simulate({"x": [2, 3, 4], "by": 2})
    assert not result.match and result.outputs["arg0"].tolist() == [4, 5, 6]
    assert result.mismatch.startswith("x (arg0) at [1] is 5 (0x5) in the hardware, but 6 (0x6)")


def test_the_cycle_limit_has_a_clear_message():
    with pytest.raises(TepalError, match=r"did not finish within 5 cycles.*--max-cycles"):
        tepal.compile(SCALE, sizes={"x": (9,)}).simulate(max_cycles=5)


def test_the_default_limit_allows_for_loops_that_take_no_steps():
    source = """
    func.func @f(%x: memref<4xi32>, %n: index, %v: i32) {
      affine.for %i = 0 to 400000 {
        affine.for %j = 0 to %n {
          affine.store %v, %x[%j] : memref<4xi32>
        }
      }
      return
    }"""
    assert tepal.compile(source).simulate({"x": [1, 2, 3, 4], "n": 0, "v": 7}).match


def test_complex_values_come_back_in_the_source_types():
    source = """
    func.func @f(%x: memref<3xcomplex<f32>>, %z: complex<f32>) -> complex<f32> {
      %v = affine.load %x[1] : memref<3xcomplex<f32>>
      %w = complex.add %v, %z : complex<f32>
      affine.store %z, %x[2] : memref<3xcomplex<f32>>
      return %w : complex<f32>
    }"""
    result = tepal.compile(source).simulate({"x": [1j, 2 + 3j, 4], "z": 10 - 1j})
    assert result.match and result.outputs["arg0"].dtype == np.complex64
    assert result.outputs["arg0"].tolist() == [1j, 2 + 3j, 10 - 1j]
    assert result.outputs["result0"].tolist() == 12 + 2j


@pytest.mark.parametrize(
    ("statement", "function"),
    [
        ("%w = math.exp %v : f32", np.exp),
        ("%e = arith.constant 3.0 : f32\n%w = math.powf %v, %e : f32", lambda x: x**3),
    ],
)
def test_inexact_functions_are_held_to_their_own_algorithm(statement, function):
    x = np.random.default_rng(0).uniform(-9, 9, 16).astype(np.float32)
    result = tepal.compile(elementwise(statement)).simulate({"x": x})
    exact = function(x.astype(np.float64)).astype(np.float32)
    assert result.match and result.approximate
    assert result.ulp == abs(result.outputs["arg0"].view(np.int32) - exact.view(np.int32)).max() <= 2


def test_exact_float_kernels_are_held_to_the_reference():
    result = tepal.compile(elementwise("%w = arith.mulf %v, %v : f32")).simulate()
    assert result.match and not result.approximate


def test_a_reassociated_sum_is_held_to_the_order_that_was_built():
    source = """
    func.func @f(%x: memref<64xf32>) -> f32 {
      %total = affine.parallel (%i) = (0) to (64) reduce ("addf") -> f32 {
        %v = affine.load %x[%i] : memref<64xf32>
        affine.yield %v : f32
      }
      return %total : f32
    }"""
    x = np.array([2**24] + [1] * 63, np.float32)  # in order, every 1 is lost
    result = tepal.compile(source, factor=4).simulate({"x": x})
    assert result.reference.outputs["result0"] == 2**24 < result.outputs["result0"] <= 2**24 + 64
    assert result.match and result.ulp == (result.outputs["result0"] - 2**24) / 2
