"""The circuits that the benchmarks keep stay within a quarter of direct RTL."""

import pytest
from direct_rtl import DIRECT, KERNELS

import tepal


@pytest.mark.parametrize("name", DIRECT)
def test_a_circuit_takes_about_the_cycles_of_direct_rtl(name):
    direct = DIRECT[name]
    design = tepal.compile(KERNELS / f"{name}.py", factor=direct.factor)
    assert design.estimate.cycles.total <= 1.25 * direct.cycles
