"""Tiles and requests, against the reference run of the source."""

from random import Random

import numpy as np
import pytest

import tepal
from tepal.driver import flow
from tepal.ir.dialects import channel
from tepal.passes import pipeline
from tepal.passes.external.placing import KeepInMemory
from tepal.sim.reference import execute

SIZE = 40


def random_kernel(seed):
    """A nest that reads and writes two matrices and a vector, at affine places or at those that %at holds."""
    noise, lines = Random(seed), []
    counters = "ijk"[: noise.randint(1, 3)]
    kinds = {"a": f"memref<{SIZE}x{SIZE}xi16>", "b": f"memref<{SIZE}x{SIZE}xi16>", "v": f"memref<{SIZE}xi16>"}

    def index():
        first, second = noise.choice(counters), noise.choice(counters)
        forms = [
            f"%{first}",
            f"%{first} + 1",
            f"20 - %{first}",
            f"2 * %{first}",
            f"%{first} + %{second}",
            "3",
        ]
        return noise.choices([*forms, f"%{first} floordiv 2"], [8, 2, 1, 1, 1, 1, 1])[0]

    def place(name):
        return f"%{name}[{', '.join(index() for _ in range(1 + (name != 'v')))}] : {kinds[name]}"

    written = noise.choice("abv")
    target = place(written)
    for n in range(2):
        name = noise.choice("abv")
        lines.append(
            f"%x{n} = affine.load {target if name == written and noise.random() < 0.7 else place(name)}"
        )
    if noise.random() < 0.3:
        lines += [
            f"%w = affine.load %at[{index()}] : memref<{SIZE}xi5>",
            "%p = arith.index_castui %w : i5 to index",
        ]
        lines[1:2] = []
        lines.append(f"%x1 = memref.load %a[%p, %{noise.choice(counters)}] : {kinds['a']}")
    lines += ["%t = arith.muli %x0, %three : i16", "%y = arith.addi %t, %x1 : i16"]
    store = f"affine.store %y, {target}"
    guard = f"affine.if affine_set<(d) : (d - 4 >= 0)>(%{noise.choice(counters)}) {{ {store} }}"
    body = "\n".join([*lines, guard if noise.random() < 0.2 else store])
    for counter in reversed(counters):
        body = f"affine.for %{counter} = {noise.randint(0, 2)} to {noise.randint(5, 13)} {{\n{body}\n}}"
    arguments = ", ".join(f"%{name}: {kind}" for name, kind in kinds.items())
    arguments += f", %at: memref<{SIZE}xi5>"
    return f"func.func @k({arguments}) {{\n%three = arith.constant 3 : i16\n{body}\nreturn\n}}"


def ports_after_the_pass(seed):
    kernel, noise = tepal.load(random_kernel(seed)), np.random.default_rng(seed)
    data = {name: noise.integers(0, 999, (SIZE,) * rank) for name, rank in (("a", 2), ("b", 2), ("v", 1))}
    inputs, module = kernel.inputs(data | {"at": noise.integers(0, 32, SIZE)}), flow.normalised(kernel)
    pipeline.run(module, [*pipeline.phases()["simplify"], KeepInMemory(Random(seed).choice([16, 64, 150]))])
    module.verify()
    np.testing.assert_equal(execute(module, inputs).outputs, kernel.run(inputs).outputs, f"seed {seed}")
    return {type(op) for op in module.walk() if isinstance(op, channel.PortOp)}


def test_random_nests_give_the_same_with_their_arrays_in_memory():
    ports = [ports_after_the_pass(seed) for seed in range(25)]
    assert sum(channel.FetchOp in x for x in ports) >= 10 and sum(channel.DepositOp in x for x in ports) >= 5


@tepal.kernel
def product(a: tepal.i16[11, 9], b: tepal.i16[9, 13], out: tepal.i32[11, 13]):
    for i in range(11):
        for j in range(13):
            total = tepal.i32(0)
            for k in range(9):
                total += tepal.i32(a[i, k]) * b[k, j]
            out[i, j] = total


@tepal.kernel
def move(source: tepal.i32[200], target: tepal.i64[100], places: tepal.u8[30]):
    for i in range(30):
        if places[i] & 1:
            target[places[i] // 2] = source[places[i]]


@pytest.mark.parametrize(
    ("kernel", "note"), [(product, "in tiles of 9 x 4"), (move, "each access to it is a request")]
)
def test_the_hardware_holds_no_large_array(kernel, note):
    design = tepal.compile(kernel, interface="axi-master", tile_bytes=256, bus_bits=32)
    assert note in str(design.report) and all(np.prod(array.shape) < 40 for array in design.report.arrays)
    assert design.simulate(stalls=0.3, memory_latency=5, simulator="icarus").match
