"""With subnormals flushed, the reference, constant folding and the hardware agree with NumPy and a mask."""

import numpy as np
import pytest

import tepal
from tepal import f32
from tepal.ir.errors import TepalError

TINY = np.finfo(np.float32).tiny


def flushed(x):
    x = np.asarray(x, np.float32)
    return np.where(np.abs(x) < TINY, np.copysign(np.float32(0), x), x)


@tepal.kernel
def arithmetic(a: f32[48], b: f32[48], out: f32[9, 48]):
    for i in range(48):
        out[0, i], out[1, i], out[2, i] = a[i] + b[i], a[i] * b[i], a[i] / b[i]
        out[3, i], out[4, i], out[5, i] = np.sqrt(a[i]), a[i] * f32(1), a[i] * f32(0.25)
        out[6, i], out[7, i], out[8, i] = a[i] - f32(0), -a[i], max(a[i], b[i])


@pytest.fixture(scope="module")
def case():
    rng = np.random.default_rng(0)
    a, b = (rng.uniform(-4, 4, (2, 48)) * rng.choice([TINY, TINY, 1], (2, 48))).astype(np.float32)
    x, y = flushed(a), flushed(b)
    with np.errstate(all="ignore"):
        rows = [*map(flushed, (x + y, x * y, x / y, np.sqrt(x), x, x / 4, x)), -a, np.where(b > a, b, a)]
    return {"a": a, "b": b, "out": np.zeros((9, 48), np.float32)}, np.array(rows)


def same(got, want):
    return ((got.view(np.uint32) == want.view(np.uint32)) | (np.isnan(got) & np.isnan(want))).all()


def test_the_hardware_and_the_reference_flush_only_when_asked(case):
    inputs, want = case
    assert same(tepal.run(arithmetic, inputs, flush_subnormals=True).outputs["arg2"], want)
    assert not same(tepal.run(arithmetic, inputs).outputs["arg2"], want)
    design = tepal.compile(arithmetic, flush_subnormals=True)
    assert all(unit.name.endswith("_flushing") for unit in design.schedule.units)
    assert same(design.simulate(inputs).outputs["arg2"], want)


CONSTANTS = """
module %s {
  func.func @f(%%x: f32, %%z: complex<f32>) -> (f32, f32, f32, f32) {
    %%small = arith.constant 1.0e-20 : f32
    %%two = arith.constant 2.0 : f32
    %%folded = arith.mulf %%small, %%small : f32
    %%square = math.powf %%x, %%two : f32
    %%fused = math.fma %%x, %%x, %%folded : f32
    %%product = complex.mul %%z, %%z : complex<f32>
    %%real = complex.re %%product : complex<f32>
    return %%folded, %%square, %%fused, %%real : f32, f32, f32, f32
  }
}"""


@pytest.mark.parametrize(
    ("attributes", "flushes"),
    [("attributes {tepal.flush_subnormals}", True), ("attributes {tepal.flush_subnormals = false}", False)],
)
def test_constants_powers_and_complex_products_follow_the_module_s_attribute(attributes, flushes):
    outputs = tepal.compile(CONSTANTS % attributes).simulate({"x": 1e-20, "z": 1e-20 + 0j}).outputs
    assert [outputs[f"result{at}"] == 0 for at in range(4)] == [flushes] * 4


def test_the_flag_and_the_key_reach_every_command(cli, tmp_path):
    (tmp_path / "k.mlir").write_text(CONSTANTS % "")
    (tmp_path / "k.yaml").write_text("flush_subnormals: yes\n")
    assert "mul_f32_flushing" in cli("build", "k.mlir", "--config", "k.yaml", "-o", "out").stdout
    assert "tepal.flush_subnormals" in cli("opt", "k.mlir", "--flush-subnormals").stdout
    with pytest.raises(TepalError, match="expected true or false"):
        tepal.compile(CONSTANTS % "", flush_subnormals="no")
