"""Running passes, and checking that they keep a kernel's meaning."""

import subprocess

import numpy as np
import pytest

from tepal.frontend.mlir.reader import parse
from tepal.ir.context import make_context
from tepal.ir.functions import top_function
from tepal.ir.printing import to_text
from tepal.sim.data import arrays
from tepal.sim.data.stimuli import random_inputs
from tepal.sim.reference import execute


def _transform(text, passes):
    module = parse(text, "kernel.mlir")
    for each in passes:
        each.apply(make_context(), module)
    return to_text(module)


def _patterns(array, field):
    """Bit patterns, with every NaN alike."""
    nans = np.isnan(arrays.parts_of(array)) if array.dtype.kind in "fc" else np.zeros(array.size, bool)
    return [None if nan else bits for bits, nan in zip(arrays.to_bits(array, field.type), nans, strict=True)]


def _run(module, inputs, fields):
    """On `inputs`, which are for `fields`: a pass may have split their types, or dropped their signedness."""
    function, given = top_function(module), {}
    for old, new in zip(fields, arrays.arguments(function), strict=True):
        array = inputs[old.key]
        shape = array.shape if None in new.shape else new.shape
        given[new.key] = arrays.from_bits(arrays.to_bits(array, old.type), new.type, shape)
    outputs = execute(module, given).outputs
    named = {field.key: field for field in (*arrays.arguments(function), *arrays.results(function))}
    return {key: _patterns(array, named[key]) for key, array in outputs.items()}


def _same_results(before, after, cases=None):
    source, result = parse(before, "before.mlir"), parse(after, "after.mlir")
    fields = arrays.arguments(top_function(source))
    for case in cases or [random_inputs(source, seed=seed) for seed in range(3)]:
        inputs = {field.key: arrays.conform(np.asarray(case[field.key]), field) for field in fields}
        expected, got = _run(source, inputs, fields), _run(result, inputs, fields)
        assert expected, "the kernel has no output to compare"
        assert {key: got[key] for key in expected} == expected, f"{before}\n{after}\n{inputs}"


@pytest.fixture(scope="session")
def transform():
    """`transform(text, passes)` is the text after the passes."""
    return _transform


@pytest.fixture(scope="session")
def same_results():
    """`same_results(before, after, cases)` compares their reference runs, by default on random inputs."""
    return _same_results


@pytest.fixture(scope="session")
def mlir_accepts(tool):
    """`mlir_accepts(texts)` has MLIR itself verify each module."""

    def check(texts):
        command = [tool("mlir-opt-22"), "--split-input-file", "--allow-unregistered-dialect"]
        done = subprocess.run(command, input="\n// -----\n".join(texts), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return check
