"""Random kernels under budgets."""

import pytest

import tepal
from tepal.ir import marks

from . import icarus
from .budgets import check_any_plan, check_budget
from .generator import generate

JAMMED = """\
func.func @sweep(%a: memref<12x12xf32>, %s: memref<14xf32>) {{
  affine.for %i = 0 to 11 {{
    affine.for %j = 1 to 12 {{
      %old = affine.load %s[%j + {shift}] : memref<14xf32>
      %x = affine.load %a[%i, %j] : memref<12x12xf32>
      %new = arith.addf %old, %x : f32
      affine.store %new, %s[%j] : memref<14xf32>
    }}
  }} {{unparallelize.factor = 3, tepal.chained}}
  return
}}"""


def test_any_plan_is_right_and_a_budget_holds(tool):
    for name in icarus.TOOLS:
        tool(name)
    cases = (generate(seed, {"dense", "floats", "sums", "imperfect"}) for seed in (2, 5))
    assert {mark for case in cases for mark in check_any_plan(case)} == {marks.CHAINED, marks.FOLD}
    for seed in (32, 34, 38, 39):
        assert not list(check_budget(generate(seed)))


@pytest.mark.parametrize(("shift", "lanes"), [(0, 3), (1, 1)])
def test_an_outer_loop_is_chained_only_if_its_iterations_meet_in_step(shift, lanes):
    design = tepal.compile(JAMMED.format(shift=shift), clock=30)
    assert design.report.loops[-1].lanes == lanes and design.simulate().mismatch is None
