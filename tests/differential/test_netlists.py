"""What synthesis makes of products is right. Yosys's own inference for the iCE40's DSP blocks is not."""

import pytest

from . import icarus, trial
from .case import Case

PRODUCTS = """
func.func @products(%a: memref<8xi16>, %b: memref<8xi8>, %c: memref<8xi8>, %out: memref<8xi32>) -> i32 {
  %zero = arith.constant 0 : i32
  %total = affine.for %i = 0 to 8 iter_args(%sum = %zero) -> i32 {
    %a16 = affine.load %a[%i] : memref<8xi16>
    %b8 = affine.load %b[%i] : memref<8xi8>
    %c8 = affine.load %c[%i] : memref<8xi8>
    %x = arith.extsi %a16 : i16 to i32
    %y = arith.extsi %b8 : i8 to i32
    %z = arith.extui %c8 : i8 to i32
    %square = arith.muli %x, %x : i32
    affine.store %square, %out[%i] : memref<8xi32>
    %product = arith.muli %y, %z : i32
    %next = arith.addi %sum, %product : i32
    affine.yield %next : i32
  }
  return %total : i32
}"""


@pytest.mark.parametrize("clock", [12, 24])
def test_an_ice40s_cells_give_the_right_sums_of_products(clock, tool):
    for program in (*icarus.TOOLS, "yosys"):
        tool(program)
    _, design = trial.check(Case(PRODUCTS, 2, clock, 1, "ice40"), ["netlist"])
    assert sum(design.units.values()) == 4
