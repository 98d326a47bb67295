"""Padding, rerolling and merging are forced on random nests, and must leave each result as it is."""

from math import inf

import pytest

from tepal.backend.lowering.hazards import Remedy
from tepal.backend.lowering.nest import Peeling
from tepal.backend.lowering.pipelining import Pipelining
from tepal.passes.loops import ordering

from . import campaign
from .triangles import generate


def padded_if_possible(search):
    choice = sum(search.trips)
    if search._spacing:
        peeling = Peeling(bool(choice & 1), bool(choice & 2))
        interval, flight = search._unhindered(plain := search._build(peeling, Remedy()))
        if padded := search._padded(peeling, plain, interval, flight):
            return search._shortened(padded, flight) if choice & 4 else padded
    return search._best_cslow(Peeling(), inf)


@pytest.fixture
def always_padded(monkeypatch):
    monkeypatch.setattr(Pipelining, "unpeeled", padded_if_possible)
    monkeypatch.setattr(Pipelining, "peeled", lambda search, best, alone: best)
    monkeypatch.setattr(Pipelining, "cycles", lambda search, candidate: 0)
    monkeypatch.setattr(campaign, "SIGNS", {"paces": "are padded to", "gaps": "are padded by"})


@pytest.fixture
def changes(monkeypatch):
    """Makes each rerolled or merged nest the one that is built, and lists them."""
    made = []

    def noting(name):
        change = getattr(ordering, name)

        def noted(*arguments):
            made.extend([name] * bool(result := change(*arguments)))
            return result

        monkeypatch.setattr(ordering, name, noted)

    for name in ("reroll", "merged"):
        noting(name)
    for name in ("_GAIN", "_WORTH_A_DRAFT", "RESOLUTION"):
        monkeypatch.setattr(ordering, name, 0)
    return made


@pytest.mark.usefixtures("always_padded")
def test_the_least_padding_that_the_distances_allow_is_enough(counts_of):
    counts = counts_of([generate(seed) for seed in range(12)], lambda _: ["verilog"])
    assert counts["paces"] >= 2 and counts["gaps"] >= 1


def test_rerolled_and_merged_nests_give_the_same_results(counts_of, changes):
    counts_of([generate(seed) for seed in range(20, 40)], lambda _: [])
    assert changes.count("reroll") >= 2 and changes.count("merged") >= 1
