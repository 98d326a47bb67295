"""Schemes of banks, straightened loops and listed dependences, on random networks and on any kernel."""

from math import prod
from random import Random

from tepal.hardware.schemes import Scheme, SchemeKind
from tepal.passes.analysis.banks import Banking
from tepal.passes.analysis.queries import dimensions_of
from tepal.passes.parallelise import banking

from . import campaign, generator, networks

SIGNS = {kind.value: f"banking.{kind}" for kind in SchemeKind} | {"lanes": "tepal.lanes"}


def test_random_networks_give_the_same_results(counts_of, monkeypatch):
    monkeypatch.setattr(campaign, "SIGNS", SIGNS)
    counts = counts_of(
        [networks.generate(seed) for seed in range(4)], lambda case: ["verilog"] * (case.seed % 2)
    )
    assert counts["xor"] >= 2 and counts["lanes"] >= 1


def any_scheme(memory, accesses, _):
    shape = dimensions_of(memory)
    words, draw = prod(shape), Random(f"{shape} {len(accesses)}")
    masks = tuple(draw.randint(0, words) & ~3 | own for own in draw.sample([1, 2], 2))
    schemes = [
        *(Scheme(SchemeKind.XOR, masks[:count]) for count in (1, 2)),
        Scheme(SchemeKind.BLOCK, (-(-words // draw.randint(2, 3)),)),
        Scheme(SchemeKind.DIGITS, (draw.randint(2, 3),)),
        *(
            Scheme(SchemeKind.DIAGONAL, (draw.randint(2, 5), n))
            for n in (*shape[-1:] * 2, draw.randint(2, 6))
        ),
    ]
    return Banking(
        draw.choice([each for each in schemes if not each.fault(words)] or [(1,) * len(shape)]), 1, 0
    )


def force(patch):
    patch.setattr(banking, "choose_banks", any_scheme)
    patch.setattr(campaign, "SIGNS", SIGNS)


def test_any_scheme_suits_any_kernel(counts_of, monkeypatch):
    force(monkeypatch)
    cases = [generator.generate(seed) for seed in range(12)]
    counts = counts_of(cases, lambda case: ["calyx" if case.seed == 1 else "verilog"])
    assert min(counts[name] for name in SIGNS) >= 1, counts
