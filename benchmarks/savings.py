"""Prints the table of docs/passes.md: each pass's example as hardware, with the pass and without it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tables import show_table
from xdsl.passes import ModulePass

import tepal
from tepal.backend.lowering import lower
from tepal.ir.functions import clone
from tepal.passes import pipeline

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"

# The example, the factor, and the passes to leave out. A lowering has to stay.
CASES = (
    ("gemm", 8, ("affine-ploop-unparallelize",)),
    ("gemm", 8, ("memory-banking",)),
    ("remainder", 1, ("reduce-remainders",)),
    ("power", 1, ("math-algebraic-simplification",)),
    ("split_if", 1, ("split-multi-results",)),
    ("binomial", 1, ()),
)


def figures(example: str, factor: int, passes: Iterable[ModulePass]) -> list[str]:
    design = tepal.compile(EXAMPLES / f"{example}.mlir", factor=factor)
    pipeline.run(module := clone(design.kernel.module), passes)
    design = replace(design, schedule=lower(module, design.schedule.fabric), optimised=module)
    result, mapped = design.simulate(), design.synthesise(tepal.Target(route=False))
    assert result.match, result.mismatch
    return [f"{result.cycles:,}", f"{mapped.lut:,}", str(mapped.dsp)]


def rows() -> Iterable[list[str]]:
    for example, factor, left_out in CASES:
        passes = [*pipeline.front(), *pipeline.back(factor, 100, "ecp5")]
        without = (
            figures(example, factor, [p for p in passes if p.name not in left_out]) if left_out else [""] * 3
        )
        yield [
            f"{example}, factor {factor}",
            ", ".join(left_out),
            *figures(example, factor, passes),
            *without,
        ]


if __name__ == "__main__":
    show_table(
        ("Example", "Pass", "Cycles", "LUT", "DSP", "Cycles without", "LUT without", "DSP without"),
        rows(),
        words=2,
    )
