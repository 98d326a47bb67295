"""Unrolling, registers, fusion, shift registers and copies of tables keep what CPython computes."""

import runpy
from collections import Counter

import numpy as np
import pytest

import tepal
from tepal.driver import flow
from tepal.ir import marks
from tepal.ir.functions import top_function
from tepal.passes import pipeline
from tepal.passes.loops import fusion, unrolling
from tepal.sim.data.stimuli import random_inputs
from tepal.sim.reference import execute

from .random_circuits import Circuit

MECHANISMS = ("is unrolled", "in registers", "in logic", "is fused", "copies")


def force(patch):
    """Small kernels seldom gain, but each change must be right wherever it is legal."""
    patch.setattr(unrolling.UnrollLoops, "_best_budget", lambda _, nest, factor, unread: factor)
    patch.setattr(fusion.FuseLoops, "_pays", lambda *_: True)


def check(seed, folder):
    """Gives the mechanisms that the kernel met."""
    (path := folder / f"circuit{seed}.py").write_text(Circuit(seed).source())
    kernel = tepal.load(path, tepal.Settings(factor=(1, 4, 36)[seed % 3]))
    pipeline.run(module := flow.normalised(kernel), flow.back(kernel))
    inputs = random_inputs(kernel.module, seed=seed)
    outputs = execute(module, inputs).outputs
    arguments = [array.copy()[()] for array in inputs.values()]
    with np.errstate(over="ignore"):
        result = runpy.run_path(str(path))["f"].function(
            *(each.view(f"u{each.itemsize}") for each in arguments)
        )
    expected = {"result0": result, **{key: a for key, a in zip(inputs, arguments, strict=True) if a.ndim}}
    for key, value in expected.items():
        assert outputs[key].tobytes() == value.tobytes(), f"{key} of\n{path.read_text()}"
    remarks = " ".join(remark.text for remark in marks.remarks_of(top_function(module)))
    return [each for each in MECHANISMS if each in remarks]


def test_random_circuits_keep_their_results(tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        force(patch)
        met = Counter(each for seed in (*range(7), *range(12, 20)) for each in check(seed, tmp_path))
    assert min(met[each] for each in MECHANISMS) > 0, met
