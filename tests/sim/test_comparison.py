"""Comparing outputs bit for bit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xdsl.dialects.builtin import ComplexType, MemRefType, f32, i8

from tepal.sim.comparison import Output, largest_ulp, mismatch
from tepal.sim.data.arrays import Field


def output(element, *shape):
    return [Output(Field("arg0", "C", MemRefType(element, shape)), shape)]


def floats(*values):
    return {"arg0": np.array(values, np.float32).view(np.uint32).tolist()}


def test_the_first_wrong_element_is_named():
    got, want = {"arg0": [0, 1, 2, 255, 4, 9]}, {"arg0": [0, 1, 2, 3, 4, 5]}
    assert mismatch(output(i8, 2, 3), got, want, "the reference") == (
        "C (arg0) at [1, 0] is -1 (0xff) in the hardware, but 3 (0x3) in the reference; "
        "2 of its 6 words differ"
    )


@pytest.mark.parametrize(
    ("got", "want", "right"),
    [
        (0x7FC00000, 0xFF800001, True),  # two NaNs
        (0x7FC00000, 0x7F800000, False),  # a NaN and infinity
        (0x00000000, 0x80000000, False),  # the two zeros
        (None, 0x7FC00000, False),  # X and a NaN
    ],
)
def test_only_nans_match_with_other_bits(got, want, right):
    assert (mismatch(output(f32, 1), {"arg0": [got]}, {"arg0": [want]}, "") is None) == right


def test_unknown_bits_and_missing_words_are_reported():
    assert "at [1] is X" in mismatch(output(i8, 2), {"arg0": [0, None]}, {"arg0": [0, 0]}, "")
    assert "gave 1 words" in mismatch(output(i8, 2), {"arg0": [0]}, {"arg0": [0, 0]}, "")


def test_a_complex_element_is_named_with_its_part():
    message = mismatch(output(ComplexType(f32), 2), floats(1, 2, 3, 4), floats(1, 2, 3, 4.5), "")
    assert message.startswith("the imaginary part of C (arg0) at [1] is 4.0 ")


@given(st.floats(2**-149, 2**100, width=32), st.sampled_from([-1, 1]), st.integers(0, 20))
def test_ulp_counts_the_floats_in_between(size, sign, distance):
    near = far = np.float32(sign * size)
    for _ in range(distance):
        far = np.nextafter(far, np.float32(sign * np.inf))
    assert largest_ulp(output(f32, 2), floats(1, far), floats(1, near)) == distance


def test_a_nan_is_at_no_distance_from_a_number():
    assert largest_ulp(output(f32, 1), floats(np.nan), floats(1)) is None
