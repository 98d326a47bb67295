"""Kernels with many accesses to one array: the hardware is right, and its size follows the source."""

import numpy as np
import pytest

import tepal


def updates(count, index):
    """Each adds to a word of `%a`, at an index that `index` makes of `%from` and `%by`."""
    steps = "\n".join(
        f"""%by{n} = arith.constant {n + 1} : i32
        %sum{n} = {index} %from, %by{n} : i32
        %low{n} = arith.andi %sum{n}, %mask : i32
        %at{n} = arith.index_cast %low{n} : i32 to index
        %old{n} = memref.atomic_rmw addi %by{n}, %a[%at{n}] : (i32, memref<32xi32>) -> i32"""
        for n in range(count)
    )
    return f"""func.func @k(%a: memref<32xi32>, %p: memref<4xi32>) {{
      %mask = arith.constant 31 : i32
      affine.for %i = 0 to 4 {{
        %from = affine.load %p[%i] : memref<4xi32>
        {steps}
        %last = affine.load %a[%i] : memref<32xi32>
        affine.store %last, %p[%i] : memref<4xi32>
      }}
      return
    }}"""


def stencil(side):
    """In place, over a window of `side` x `side`."""
    kind = f"memref<{side + 2}x{side + 3}xi32>"
    terms = "\n".join(
        f"""%v{n} = affine.load %a[%y + {n // side}, %x + {n % side}] : {kind}
        %s{n + 1} = arith.addi %s{n}, %v{n} : i32"""
        for n in range(side**2)
    )
    return f"""func.func @k(%a: {kind}, %s0: i32) {{
      affine.for %y = 0 to 3 {{
        affine.for %x = 0 to 4 {{
          {terms}
          affine.store %s{side**2}, %a[%y + 1, %x + 1] : {kind}
        }}
      }}
      return
    }}"""


def size(design):
    problems = [pipeline.schedule.problem for pipeline in design.schedule.pipelines]
    return sum(len(problem.nodes) + len(problem.orders) for problem in problems)


@pytest.mark.parametrize("index", ["arith.addi", "arith.xori"])
def test_many_indirect_updates(index):
    few, many = (tepal.compile(updates(count, index)) for count in (40, 80))
    assert size(many) < 2.8 * size(few)
    data = {"a": np.arange(32, dtype=np.int32), "p": np.array([3, 3, 40, 10], np.int32)}
    assert many.simulate(data, simulator="amaranth").match


def test_updates_at_distinct_wrapped_offsets_do_not_wait_for_each_other():
    (loop,) = (each for each in tepal.compile(updates(30, "arith.addi")).schedule.pipelines if each.loops)
    assert loop.schedule.interval < 30 + 10


@pytest.mark.parametrize(("stride", "lanes"), [(20, 2), (19, 1)])
def test_many_stores_have_lanes_only_if_iterations_do_not_meet(stride, lanes):
    stores = "\n".join(f"affine.store %x, %a[%i * {stride} + {n}] : memref<160xi32>" for n in range(20))
    source = f"""func.func @k(%a: memref<160xi32>, %x: i32) {{
      affine.for %i = 0 to 8 {{ {stores} }} {{unparallelize.factor = 2}}
      return
    }}"""
    assert [loop.lanes for loop in tepal.compile(source).summary.loops] == [lanes]


def test_a_large_stencil_in_place():
    small, large = (tepal.compile(stencil(side)) for side in (5, 8))
    assert size(large) < size(small) * 8**2 / 5**2
    assert large.simulate(simulator="amaranth").match
