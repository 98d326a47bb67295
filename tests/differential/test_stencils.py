"""Windows are forced on random stencils, and must leave each result as it is."""

from random import Random

import numpy as np
import pytest

from tepal.hardware.cost import cost_model
from tepal.ir.functions import clone, top_function
from tepal.passes import pipeline
from tepal.passes.analysis.enumeration import Enumeration
from tepal.passes.analysis.queries import accesses_in, ancestors, counters_of
from tepal.passes.loops import windowing
from tepal.sim.reference import execute
from tepal.targets import ECP5
from tepal.targets.family import Fabric

from . import campaign
from .stencils import generate

SIGNS = {
    "windows": "through a window",
    "line buffers": "_lines",
    "lanes": "tepal.lanes",
}


def any_window(stencil):
    counts = stencil._lane_counts() if stencil._nests else ()
    options = [sliding for lanes in counts for sliding in stencil._slidings(lanes)]
    options += [sliding for sliding in options if len(sliding.loops) > 1] * 3
    return (Random(len(list(stencil._loop.walk()))).choice(options), 1) if options else None


def force(patch):
    patch.setattr(windowing._Stencil, "best", any_window)
    patch.setattr(windowing, "_FAR", 100)
    patch.setattr(campaign, "SIGNS", SIGNS)


def test_any_window_gives_the_same_results(counts_of, monkeypatch):
    force(monkeypatch)
    counts = counts_of([generate(seed) for seed in range(14)], lambda case: ["verilog"] * (case.seed % 2))
    assert counts["windows"] >= 8 and counts["line buffers"] >= 4 and counts["lanes"] >= 3


def check_order(seed):
    """Gives whether the arrays were read in order."""
    case = generate(seed, in_order=True)
    pipeline.run(module := clone(case.module), [*pipeline.front(), *pipeline.phases()["simplify"]])
    function = top_function(module)
    arrays = [array for array in function.args if array.name_hint in ("a", "b")]
    first = next(access.op for access in accesses_in(function) if access.memory in arrays)
    loop = next(op for op in ancestors(first) if counters_of(op))
    if not windowing.read_in_order(loop, arrays, function, cost_model(Fabric(ECP5, 100))):
        return False
    case.expect("read_in_order", 0, case.bits(execute(module, case.inputs[0]).outputs))
    for array in arrays:
        (load,) = (access for access in accesses_in(function) if access.memory is array)
        iterations = Enumeration().around(load.op)
        (taken, is_sure), (positions, _) = iterations.reach(load.op), iterations.address(load)
        assert is_sure and load.op.name == "affine.load" and (np.diff(positions[taken]) > 0).all(), case
    return True


@pytest.mark.parametrize("seed", range(7))
def test_a_source_can_be_read_once_and_in_order(seed):
    assert check_order(seed)
