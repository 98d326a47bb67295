"""Schemes give each element a place of its own."""

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from tepal.hardware.schemes import Scheme, SchemeKind

NUMBERS = st.one_of(st.integers(1, 5), st.integers(1, 200))


@given(st.sampled_from(SchemeKind), st.lists(NUMBERS, min_size=1, max_size=2), st.integers(2, 200))
def test_no_two_elements_share_a_place(kind, numbers, words):
    scheme = Scheme(kind, tuple(numbers))
    assume(not scheme.fault(words))
    banks, addresses = scheme.locate(np.arange(words), words)
    assert len(set(zip(banks.tolist(), addresses.tolist(), strict=True))) == words
    assert 0 <= banks.min() <= banks.max() < scheme.count(words)
    assert 0 <= addresses.min() <= addresses.max() < scheme.depth(words)
