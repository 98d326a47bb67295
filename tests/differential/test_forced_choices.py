"""Choices that seldom pay on small kernels must be right wherever they are legal."""

from math import inf

from tepal.backend.lowering.pipelining import Pipelining
from tepal.passes.shaping import buffering
from tepal.passes.shaping.turns import Turns

from .generator import generate


def always_take_turns(search, slots, _):
    sources = search._sources
    turns = Turns(sources[-1], 2 + sum(search.trips) % 4) if sources else None
    return search._best_with(slots, turns, inf)[1]


def test_iterations_can_take_turns_wherever_they_are_independent(counts_of, monkeypatch):
    monkeypatch.setattr(Pipelining, "_best_turns", always_take_turns)
    cases = [case for case in map(generate, range(120)) if "parallel" in case.source]
    assert counts_of(cases, lambda _: ["verilog"])["turns"] >= 5


def test_any_slice_can_be_read_from_a_buffer(counts_of, monkeypatch):
    monkeypatch.setattr(buffering, "_MAX_COST", inf)
    monkeypatch.setattr(buffering, "PORTS", 1)
    assert counts_of([generate(seed) for seed in range(50)], lambda _: [])["buffers"] >= 5
