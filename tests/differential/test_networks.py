"""Schemes of banks, straightened loops and listed dependences, on random networks."""

from . import campaign
from .networks import generate

SIGNS = {"parity": "banking.xor", "other schemes": "banking.skew", "lanes": "tepal.lanes"}


def test_random_networks_give_the_same_results(counts_of, monkeypatch):
    monkeypatch.setattr(campaign, "SIGNS", SIGNS)
    counts = counts_of(
        [generate(seed) for seed in range(10)], lambda case: ["calyx" if case.seed == 1 else "verilog"]
    )
    assert counts["parity"] >= 6 and counts["lanes"] >= 2
