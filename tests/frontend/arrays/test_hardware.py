"""What whole-array code becomes: its pipelines and its memories."""

import numpy as np
import pytest

import tepal
from tepal import f32, i8, i16, i32, u8
from tepal.driver import flow
from tepal.frontend.python.ndarrays import reductions
from tepal.sim.reference import execute

W = np.random.default_rng(0).integers(-128, 128, (3, 32, 32), np.int8)


@tepal.kernel
def chain(a: i16[16, 16], b: i16[16]):
    return np.where(a.T[::-1] > b // 4, a - 1, abs(a)).astype(np.int32).sum(axis=0)


@tepal.kernel
def blur(a: u8[16, 16], out: u8[16, 16]):
    p = np.pad(a, 1).astype(np.uint16)
    out[:] = (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]) >> 2


@tepal.kernel
def in_place(a: i32[16, 16]):
    a[1:] += 1
    a[:-1] = a[1:] * 2


@tepal.kernel
def behind(a: i32[16, 16]):
    a[1:] = a[:-1] * a[1:]


@tepal.kernel
def decay(h: i32[16], x: i32[8, 16]):
    for row in x:
        h = (h >> 1) + row
    return h


@tepal.kernel
def layers(x: i32[1024, 32]):
    return np.maximum(x @ W[0], 0) @ W[1]


@tepal.kernel
def powers(a: i32[16, 16], out: i32[16, 4]):
    b = a @ a.T
    c = b.T @ b
    d = c.T[:, :, None] * c[:, None, :2]
    out[:] = d.reshape(16, 32).T[:16] @ d.reshape(16, 32)[:, :4]


def built(kernel, **options):
    """The words of its local arrays, and its pipelines. The optimised IR must give NumPy's results."""
    design = tepal.compile(kernel, **options)
    inputs = design.kernel.inputs()
    outputs = execute(flow.compiled(design.kernel)[1], inputs).outputs
    result = kernel.function(*inputs.values())
    for key, want in (inputs | ({} if result is None else {"result0": result})).items():
        assert np.array_equal(outputs[key].view(want.dtype), want)
    ports = {*kernel.parameters, "result0"}
    own = [x for x in design.report.arrays if x.name not in ports and not x.name.startswith(("W", "table"))]
    return sorted(int(np.prod(x.shape)) for x in own), len(design.report.loops)


@pytest.mark.parametrize(
    ("kernel", "words", "pipelines"),
    [(chain, [], 1), (blur, [], 1), (in_place, [], 2), (behind, [240], 2), (decay, [], 2)],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_a_temporary_gets_a_memory_only_if_it_must(kernel, words, pipelines):
    assert built(kernel) == (words, pipelines)


def test_layers_hand_on_a_row_at_a_time():
    assert [x.shape for x in tepal.compile(layers).report.arrays if "local" in x.name] == [(32,)]


def test_a_temporary_takes_the_memory_of_one_that_is_done_with():
    assert built(powers)[0] == [256, 512]


@tepal.kernel
def total(x: f32[200]):
    return x.sum()


def test_cpython_holds_a_sum_in_any_order_to_its_own(monkeypatch):
    x = {"x": np.random.default_rng(0).random(200, np.float32)}
    assert total(**x) != total.function(**x)
    assert "cpython" in (result := tepal.compile(total).simulate(x)).standards and result.match
    monkeypatch.setattr(reductions, "_identity", lambda b, _, type: reductions.cast(b, 1, type))
    assert "CPython" in str(tepal.compile(total).simulate(x).mismatch)


def test_a_tight_budget_takes_a_row_a_cycle(monkeypatch):
    monkeypatch.setattr("tepal.passes.loops.rows.MAX_LANES", 16)
    first, second = W[0, :6, :6] >> 4, W[1, :6, :2] >> 4

    @tepal.kernel
    def small(x: i8[64, 6]):
        return np.maximum(x.astype(np.int16) @ first, 0) @ second

    assert built(small, cycles=90) == ([], 1)
