"""The Python examples, in simulated hardware, against NumPy."""

import runpy

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import tepal


@pytest.fixture
def example(root):
    return lambda name: runpy.run_path(str(root / "examples" / f"{name}.py"))


@pytest.fixture
def draw():
    return np.random.default_rng(1)


def in_hardware(kernel, factor, **inputs):
    result = tepal.compile(kernel, factor=factor).simulate(inputs)
    assert result.match
    return result.outputs


def test_gemm(example, draw):
    a, b, c = draw.integers(-(2**31), 2**31, (3, 16, 16), np.int32)
    outputs = in_hardware(example("gemm")["gemm"], 4, A=a, B=b, C=c)
    np.testing.assert_array_equal(outputs["arg2"], c + a @ b, strict=True)


def test_fir(example, draw):
    names, x = example("fir"), draw.integers(-(2**15), 2**15, 256, np.int16)
    x[100:132] = np.repeat([-(2**15), 2**15 - 1], 16)  # a step, whose overshoot saturates
    full = np.convolve(x.astype(int), names["COEFFICIENTS"])[:256] >> 15
    assert full.max() >= 2**15
    outputs = in_hardware(names["fir"], 8, x=x, y=np.zeros_like(x))
    np.testing.assert_array_equal(outputs["arg1"], full.clip(-(2**15), 2**15 - 1))


def test_sobel(example, draw):
    image = draw.integers(100, 200, (24, 32), np.uint8)
    wide = image.astype(int)
    across, down = wide[:, 2:] - wide[:, :-2], wide[2:] - wide[:-2]
    across, down = across[:-2] + 2 * across[1:-1] + across[2:], down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    expected = (abs(across) + abs(down)).clip(0, 255).astype(np.uint8)
    outputs = in_hardware(example("sobel")["sobel"], 3, image=image, edges=np.zeros_like(expected))
    np.testing.assert_array_equal(outputs["arg1"], expected, strict=True)


def test_histogram(example, draw):
    samples = draw.normal(170, 25, 1024).clip(0, 255).astype(np.uint8)
    expected = np.histogram(samples, 64, (0, 256))[0].astype(np.uint16)
    outputs = in_hardware(example("histogram")["histogram"], 1, samples=samples)
    np.testing.assert_array_equal(outputs["result0"], expected, strict=True)
    assert outputs["result1"] == expected.argmax()


def test_network(example, draw):
    names, x = example("network"), draw.normal(0, 1, 16).astype(np.float32)
    scores = names["W2"] @ np.maximum(names["W1"] @ x.astype(float) + names["B1"], 0) + names["B2"]
    outputs = in_hardware(names["network"], 1, x=x, probabilities=np.zeros(4))
    np.testing.assert_allclose(outputs["arg1"], np.exp(scores) / np.exp(scores).sum(), rtol=1e-5)


def test_digits(example, tmp_path):
    images, result, accuracy = example("digits")["main"](path := str(tmp_path / "digits.onnx"), 40)
    assert result.match and accuracy > 0.9
    assert np.array_equal(result.outputs["result0"], ReferenceEvaluator(path).run(None, {"image": images})[0])
