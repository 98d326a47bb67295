"""Butterflies and stencils run at full rate, and the outside sees a scheme's banks as the manual says."""

import json

import numpy as np
import pytest

import tepal
from tepal import i16, i32, u8
from tepal.sim.data.stimuli import random_inputs
from tepal.sim.reference import execute

from . import butterflies

H, W = 24, 32


@tepal.kernel
def clipped(image: u8[H, W], out: u8[H, W]):
    for y in range(H):
        for x in range(W):
            most = u8(0)
            for row in range(max(y - 2, 0), min(y + 3, H)):
                for column in range(max(x - 2, 0), min(x + 3, W)):
                    most = max(most, image[row, column])
            out[y, x] = most


@tepal.kernel
def both_ways(a: i16[16, 24], b: i16[16, 24], c: i32[24, 16]):
    for i in range(16):
        for j in range(24):
            b[i, j] = a[i, j] + 1
    for column in range(24):
        for row in range(16):
            c[column, row] = a[row, column] * 3


@pytest.mark.parametrize(
    ("kernel", "factor", "steps", "runs"),
    [
        (butterflies.in_frequency, 1, 192, 6),
        (butterflies.twiddles_outside, 2, 96, 1),
        (butterflies.ntt, 4, 40, 5),
        (butterflies.bitonic_merge, 2, 96, 1),
        (butterflies.radix_3, 1, 108, 4),
        (clipped, 25, (H + 3) * W, 1),
    ],
    ids=lambda each: getattr(each, "__name__", str(each)),
)
def test_a_step_takes_a_cycle(kernel, factor, steps, runs):
    design = tepal.compile(kernel, factor=factor)
    assert design.estimate.cycles.total <= steps + 25 * runs
    inputs = random_inputs(design.kernel.module, seed=0)
    got, arrays = execute(design.optimised, inputs).outputs, [each.copy() for each in inputs.values()]
    with np.errstate(over="ignore"):
        kernel.function(*(a.view(np.uint8) if kernel is clipped else a for a in arrays))
    assert [got[key].tobytes() for key in inputs] == [each.tobytes() for each in arrays]


PLACES = {
    "xor = [5]": lambda p: ((p ^ p >> 2) & 1, p >> 1),
    "block = [5]": lambda p: divmod(p, 5),
    "digits = [3]": lambda p: ((p + p // 3 + p // 9) % 3, p // 3),
    "diagonal = [3, 4]": lambda p: ((p // 4 + p % 4) % 3, p // 4 * 2 + p % 4 // 3),
}
REVERSE = """
func.func @reverse(%a: memref<3x4xi8> {banking.SCHEME}) {
  affine.for %i = 0 to 6 {
    %x = affine.load %a[%i floordiv 4, %i mod 4] : memref<3x4xi8>
    %y = affine.load %a[2 - %i floordiv 4, 3 - %i mod 4] : memref<3x4xi8>
    affine.store %y, %a[%i floordiv 4, %i mod 4] : memref<3x4xi8>
    affine.store %x, %a[2 - %i floordiv 4, 3 - %i mod 4] : memref<3x4xi8>
  }
  return
}"""
DATA = {"a": np.arange(1, 13, dtype=np.int8).reshape(3, 4)}


@pytest.mark.parametrize("scheme", PLACES)
def test_a_calyx_data_file_follows_the_scheme_and_is_read_back(scheme, tmp_path):
    kernel = tepal.load(REVERSE.replace("SCHEME", scheme))
    tepal.Design.of(kernel, DATA).write(tmp_path, ["calyx"])
    entries = json.loads((path := tmp_path / "reverse.data.json").read_text())
    banks = {entry["bank"]["index"]: entry["data"] for entry in entries.values()}
    assert [banks[bank][at] for bank, at in map(PLACES[scheme], range(12))] == [*range(1, 13)]
    assert np.array_equal(kernel.inputs(path)["arg0"], DATA["a"])
    next(iter(entries.values()))["bank"]["scheme"]["numbers"] = [0]
    path.write_text(json.dumps(entries))
    with pytest.raises(tepal.TepalError, match="`bank`"):
        kernel.inputs(path)


@pytest.mark.parametrize("scheme", PLACES)
def test_outside_banks_follow_the_scheme(scheme):
    design = tepal.compile(REVERSE.replace("SCHEME", scheme), interface="banks")
    (memory,) = design.interface.memories
    assert memory.places() == [*map(PLACES[scheme], range(12))]
    assert design.simulate(DATA, simulator="amaranth").match


def test_rows_and_columns_share_rotators():
    design = tepal.Design.of(tepal.load(both_ways, tepal.Settings(loops={"j": 6, "row": 6})))
    assert design.summary.arrays[0].banks in ((1, 3), (1, 6))
    assert [loop.interval for loop in design.summary.loops] == [1, 1]
    assert design.simulate(simulator="amaranth").match
