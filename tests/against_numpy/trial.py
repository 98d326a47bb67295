"""One kernel against NumPy: in software, and perhaps as hardware."""

import copy
import re
import runpy

import numpy as np

import tepal
from tepal.frontend.mlir.checks import verify

from .generator import Generator

# What the manual says that a kernel refuses, or stops at, though NumPy goes on.
LIMITS = (
    "may overlap at different strides|may give another name|chosen at run time|is out of bounds for [iu]\\d"
    "|would depend on the data|a view is between|read-only|divides by zero"
    # NumPy also lets a single number stand for an array to change, a mask or subscripts.
    "|expected an array or a table|expected an integer|of dimension 0|an array of subscripts|a mask of type"
)


def trial(seed, folder, *, hardware=False):
    """Gives "agreed", or the limit that was met. Raises on a difference."""
    generator, path = Generator(seed), folder / f"kernel_{seed}.py"
    path.write_text(generator.source())
    kernel = runpy.run_path(str(path))["f"]
    ours, theirs = (list(copy.deepcopy(generator.inputs).values()) for _ in range(2))
    with np.errstate(all="ignore"):
        *expected, rounded = kernel.function(*theirs)
    try:
        *got, near = kernel(*ours)
    except tepal.TepalError as error:
        limit = re.search(LIMITS, error.message)
        assert limit and error.place, str(error)
        return limit[0]
    for at, pair in enumerate(zip((*got, *ours), (*expected, *theirs), strict=True)):
        np.testing.assert_array_equal(*pair, f"value {at}", strict=True)
    np.testing.assert_allclose(near, rounded, *[16 * np.finfo(rounded.dtype).eps] * 2, strict=True)
    if hardware:
        verify(tepal.load(kernel).module)
        result = tepal.compile(kernel, factor=1 + seed % 3).simulate(generator.inputs)
        assert result.match, f"{result} {result.mismatch}"
    return "agreed"
