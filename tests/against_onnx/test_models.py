"""A quick share of the node cases, and whole models against ONNX's reference."""

import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

import tepal
from tepal.frontend.onnx.operators import QONNX, STANDARD
from tepal.ir.types import is_float

from .cases import check, collect

RANDOM = np.random.default_rng(0)


def test_node_cases_pass(tmp_path):
    cases = collect(
        ["conv", "gemm", "gather", "slice", "quantizelinear", "qlinearconv", "batch_normalization", "gelu"]
    )
    assert [check(case, tmp_path) for case in cases].count("passed") >= 40
    assert (
        check(next(x for x in cases if x.name == "test_gather_negative_indices"), tmp_path, hardware=True)
        == "passed"
    )


def test_the_manual_lists_every_operator(root):
    table = (root / "docs" / "onnx.md").read_text().partition("## Operators")[2].partition("\n## ")[0]
    rows = "".join(line for line in table.splitlines() if line.startswith("|"))
    assert set(re.findall(r"`([A-Z]\w+)`", rows)) == {*STANDARD, *QONNX}


class Quant(OpRun):
    """As QONNX's documentation defines it."""

    op_domain = "qonnx"

    def _run(self, x, scale, zero, bits, signed=1, narrow=0, rounding_mode="ROUND"):
        top = 2 ** (int(bits) - signed)
        ends = (narrow - top, top - 1) if signed else (0, top - 1 - narrow)
        steps = np.clip(x / scale + zero, *ends)
        away = np.sign(steps) * np.floor(np.abs(steps) + 0.5)
        whole = {"ROUND": np.rint(steps), "FLOOR": np.floor(steps), "CEIL": np.ceil(steps), "HALF_UP": away}
        return (((whole[rounding_mode] - zero) * scale).astype(x.dtype),)


def saved(folder, graph, **constants):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21, "qonnx" : 1]> {graph}')
    for name, value in constants.items():
        array = value if isinstance(value, np.ndarray | np.generic) else np.float32(value)
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def reference(path, inputs):
    return ReferenceEvaluator(onnx.load(path), new_ops=[Quant]).run(None, inputs)


def float_ops(path):
    ops = tepal.load(path).module.walk()
    return {op.name for op in ops if op.name.startswith("arith") and any(map(is_float, op.operand_types))}


def weights(*shape):
    return RANDOM.normal(0, 0.5, shape).astype(np.float32)


QDQ = """
net (int8[N, 2, 6, 6] x) => (uint8[N, 3] y) {
  a = DequantizeLinear(x, scale, zero)
  w = DequantizeLinear<axis = 0>(w8, scales)
  c = Conv<pads = [1, 1, 0, 0]>(a, w, bias)
  r = Relu(c)
  q = QuantizeLinear(r, coarse, zero)
  d = DequantizeLinear(q, coarse, zero)
  p = MaxPool<kernel_shape = [2, 2], strides = [2, 2], pads = [0, 0, 1, 1]>(d)
  m = AveragePool<kernel_shape = [2, 2]>(p)
  f = Flatten(m)
  g = Gemm<transB = 1>(f, dense)
  y = QuantizeLinear(g, coarse, middle)
}"""


def qdq(folder, scale):
    constants = {
        "w8": RANDOM.integers(-128, 128, (2, 2, 3, 3), np.int8),
        "scales": np.float32([2**-8, 2**-9]),
    }
    constants |= {"bias": np.float32([0.25, -1.5]), "dense": np.round(weights(3, 8) * 8) / 16}
    return saved(folder, QDQ, scale=scale, coarse=0.25, zero=np.int8(-3), middle=np.uint8(128), **constants)


def test_a_model_with_scales_of_two_is_all_integers(tmp_path):
    path, x = qdq(tmp_path, 0.125), RANDOM.integers(-128, 128, (20, 2, 6, 6), np.int8)
    assert not float_ops(path)
    (want,) = reference(path, {"x": x})
    assert len(np.unique(want)) > 20 and np.array_equal(tepal.run(path, {"x": x}).outputs["result0"], want)
    result = tepal.compile(path).simulate({"x": x[:1]})
    assert result.match and np.array_equal(result.outputs["result0"], want[:1])


def test_other_scales_keep_their_floats(tmp_path):
    path, x = qdq(tmp_path, 0.1), RANDOM.integers(-128, 128, (2, 2, 6, 6), np.int8)
    assert "arith.addf" in float_ops(path)
    assert np.array_equal(tepal.run(path, {"x": x}).outputs["result0"], reference(path, {"x": x})[0])


@pytest.mark.parametrize("mode", ["ROUND", "FLOOR", "CEIL", "HALF_UP"])
@pytest.mark.parametrize(("bits", "is_exact"), [(7, True), (24, False)])
def test_qonnx_is_integers_while_floats_would_be_exact(tmp_path, mode, bits, is_exact):
    graph = f"""
    net (float[N, 8] x) => (float[N, 5] y) {{
      a = qonnx.Quant<signed = 1, narrow = 0, rounding_mode = "ROUND">(x, fine, zero, bits)
      w = qonnx.Quant<signed = 1, narrow = 1, rounding_mode = "ROUND">(w32, scale, zero, four)
      h = MatMul(a, w)
      y = qonnx.Quant<signed = 1, narrow = 1, rounding_mode = "{mode}">(h, scale, one, six)
    }}"""
    numbers = {"fine": 2**-4, "scale": 0.25, "zero": 0, "one": 1, "bits": bits, "four": 4, "six": 6}
    path, x = saved(tmp_path, graph, w32=weights(8, 5), **numbers), weights(40, 8) * 8
    assert ("arith.addf" not in float_ops(path)) == is_exact
    assert np.array_equal(tepal.run(path, {"x": x}).outputs["result0"], reference(path, {"x": x})[0])


def test_a_transformer_block(tmp_path):
    graph = """
    net (int64[1, 4] tokens) => (float[1, 4, 6] y) {
      x = Gather(table, tokens)
      n = LayerNormalization(x, gain)
      all = MatMul(n, w)
      batch = Shape<end = 2>(all)
      shape = Concat<axis = 0>(batch, rest)
      heads = Reshape(all, shape)
      turned = Transpose<perm = [0, 2, 1, 3]>(heads)
      q, k, v = Split<axis = 1, num_outputs = 3>(turned)
      scores = Einsum<equation = "bhid,bhjd->bhij">(q, k)
      shares = Softmax(scores)
      mixed = MatMul(shares, v)
      back = Transpose<perm = [0, 2, 1, 3]>(mixed)
      like = Shape(x)
      flat = Reshape(back, like)
      sum = Add(flat, x)
      y = Gelu(sum)
    }"""
    path = saved(
        tmp_path, graph, table=weights(9, 6), gain=weights(6), w=weights(6, 18), rest=np.array([6, -1])
    )
    inputs = {"tokens": np.array([[3, 8, 0, -2]])}
    np.testing.assert_allclose(
        tepal.run(path, inputs).outputs["result0"], reference(path, inputs)[0], atol=1e-5
    )


UNKNOWN = "net (float[4] x) => (float[4] y) { a = Neg(x) b = Acos(a) c = other.Thing(b) y = Relu(c) }"


def test_unsupported_nodes_are_listed_at_once(tmp_path, cli):
    text = cli("run", saved(tmp_path, UNKNOWN), status=1).stderr
    assert "model.onnx:2:1" in text and "node 2, 'b' (Acos)" in text and "node 3, 'c' (other.Thing)" in text
    assert "b = Acos(a)" in text


def test_top_ends_the_model_at_a_tensor(tmp_path):
    design = tepal.compile(saved(tmp_path, UNKNOWN), top="a")
    assert re.search(r"\n1 +a_i ", str(design.report))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("(float[4] x, int64[1] s) => (float y) { y = Reshape(x, s) }", "its shape must be constant"),
        ("(float[4] x, float[3] z) => (float y) { y = Add(x, z) }", r"node 1, 'y' \(Add\): the shapes"),
        ("(float[4] x) => (float y) { y = Relu<slope = 1>(x) }", "unexpected attribute 'slope'"),
        ("(float[4] x) => (float y) { y = Relu(z) }", "no earlier node gives the tensor 'z'"),
        ("(float[1, W] x) => (float y) { y = Relu(x) }", "give its shape with --data"),
        ("(string[4] x) => (string y) { y = Identity(x) }", "must be a tensor of known rank"),
    ],
)
def test_a_fault_is_an_error_that_says_why(tmp_path, graph, message):
    with pytest.raises(tepal.TepalError, match=message):
        tepal.run(saved(tmp_path, f"net {graph}"))


def test_a_damaged_file_is_refused(tmp_path):
    path = qdq(tmp_path, 0.125)
    whole = path.read_bytes()
    for data in (
        b"",
        whole.replace(b"Relu", b"Rel\xff"),
        whole[: len(whole) // 2],
        b"\xef\xbb\xbf" + whole,
        b"version https://git-lfs.x/spec/v1\n",
    ):
        path.write_bytes(data)
        with pytest.raises(tepal.TepalError, match="is not an ONNX model"):
            tepal.run(path)


def test_external_data_comes_only_from_the_models_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    w, x = weights(4), weights(4)
    model = onnx.load(path := saved(folder, "net (float[4] x) => (float[4] y) { y = Add(x, w) }", w=w))
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    assert np.array_equal(tepal.run(path, {"x": x}).outputs["result0"], x + w)
    (folder / "w.bin").rename(outside := tmp_path / "w.bin")
    (folder / "link.bin").symlink_to(outside)
    for location in ("../w.bin", str(outside), "link.bin"):
        model = onnx.load(path, load_external_data=False)
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(tepal.TepalError, match="outside the model's folder"):
            tepal.run(path)
