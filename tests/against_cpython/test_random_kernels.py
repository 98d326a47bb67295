"""A quick, fixed share of the long run."""

import pytest

from tepal.frontend.python.scalars import mixed

from .trial import trial


@pytest.mark.parametrize("first", [0, 40])
def test_kernels_agree_with_cpython(tmp_path, first):
    outcomes = [trial(seed, tmp_path) for seed in range(first, first + 40)]
    assert outcomes.count("agreed") >= 25


def test_their_hardware_agrees_too(tmp_path):
    assert [trial(seed, tmp_path, hardware=True) for seed in range(2, 6)].count("agreed") >= 2


def test_a_front_end_that_forgets_a_type_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(mixed, "_is_moot", lambda *_: True)
    with pytest.raises(AssertionError):
        for seed in range(40):
            trial(seed, tmp_path)
