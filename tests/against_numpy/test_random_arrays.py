"""A quick, fixed share of the long run."""

import pytest

from tepal.frontend.arrays import hazards

from .trial import trial


def test_kernels_agree_with_numpy(tmp_path):
    assert [trial(seed, tmp_path) for seed in range(60)].count("agreed") >= 50


def test_their_hardware_agrees_too(tmp_path):
    assert trial(7, tmp_path, hardware=True) == "agreed"


def test_fusion_past_a_store_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(hazards.Order, "is_unchanged", lambda *_: True)
    with pytest.raises(AssertionError):
        for seed in range(60):
            trial(seed, tmp_path)
