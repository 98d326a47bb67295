"""Choices that seldom pay on small kernels must be right wherever they are legal."""

from math import inf

from tepal.backend.lowering.pipelining import Pipelining
from tepal.passes.analysis.queries import accesses_in, by_memory
from tepal.passes.loops import buffering
from tepal.passes.loops.cslow import CSlow

from .generator import generate


def always_cslow(search, peeling, _):
    sources = search._outer_loops
    cslow = CSlow(sources[-1], 2 + sum(search.trips) % 4) if sources else None
    return search._best_with(peeling, cslow, inf)[1]


def every_slice(loops, model):
    found = []
    for accesses in by_memory(accesses_in(loops[0])).values():
        demand = buffering._PortDemand(loops, accesses, model)
        found += filter(None, (demand._cheapest([load]) for load in accesses if not load.writes))
    return found


def test_iterations_can_be_interleaved_wherever_they_are_independent(counts_of, monkeypatch):
    monkeypatch.setattr(Pipelining, "_best_cslow", always_cslow)
    cases = [generate(seed, {"independent", "carried", "products"}) for seed in range(24)]
    assert counts_of(cases, lambda _: ["verilog"])["C-slow"] >= 5


def test_any_slice_can_be_read_from_a_buffer(counts_of, monkeypatch):
    monkeypatch.setattr(buffering, "_worthwhile", every_slice)
    counts = counts_of([generate(seed, {"dense", "tables"}) for seed in range(60, 100)], lambda _: [])
    assert counts["buffers"] >= 5 and counts["line buffers"]
