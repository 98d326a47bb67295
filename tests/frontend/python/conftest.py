"""Kernels written as text, and CPython as their oracle."""

import copy
import itertools
import runpy
import textwrap
import warnings

import numpy as np
import pytest

TYPES = "boolean, f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64"
PRELUDE = f"import math; import numpy as np; import tepal; from tepal import kernel, {TYPES}\n"


@pytest.fixture
def write(tmp_path):
    """`write(text)` is the path of a Python file with the usual imports on its first line."""
    numbers = itertools.count()

    def make(text):
        path = tmp_path / f"kernels{next(numbers)}.py"
        path.write_text(PRELUDE + textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return make


@pytest.fixture
def define(write):
    """`define(text)` is the kernel `f` of that text."""
    return lambda text: runpy.run_path(str(write(text)))["f"]


def types_of(value):
    return [*map(type, value)] if isinstance(value, tuple) else type(value)


@pytest.fixture(scope="session")
def agree():
    """`agree(kernel, *arguments)` checks the results and arrays against those of the plain function."""

    def check(kernel, *arguments):
        ours, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
        with warnings.catch_warnings(action="ignore"):
            expected = kernel.function(*theirs)
        got = kernel(*ours)
        np.testing.assert_equal((got, ours), (expected, theirs))
        if kernel.results is None:  # an annotation gives a Python number its type
            assert types_of(got) == types_of(expected)

    return check
