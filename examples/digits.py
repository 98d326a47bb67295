"""Trains a network on noisy digits, quantises it, exports it to ONNX, and tests it in simulated hardware.

python examples/digits.py digits.onnx
"""

import sys

import numpy as np
import onnx
from onnx import numpy_helper, parser

import tepal

GLYPHS = """
### .#. ### ### #.# ### ### ### ### ###
#.# ##. ..# ..# #.# #.. #.. ..# #.# #.#
#.# .#. ### .## ### ### ### .#. ### ###
#.# .#. #.. ..# ..# ..# #.# .#. #.# ..#
### ### ### ### ..# ### ### .#. ### ###
"""
PIXELS, HIDDEN, PIXEL_SCALE = 6 * 4, 32, 2.0**-7

# Each scale is a power of two, so all of this becomes integer hardware.
MODEL = f"""
<ir_version: 10, opset_import: ["" : 21]>
digits (uint8[batch, {PIXELS}] image) => (int64[batch] digit) {{
  x = DequantizeLinear(image, x_scale)
  w1 = DequantizeLinear(w1_whole, w1_scale)
  w2 = DequantizeLinear(w2_whole, w2_scale)
  b1 = DequantizeLinear(b1_whole, b1_scale)
  b2 = DequantizeLinear(b2_whole, b2_scale)
  sums = Gemm(x, w1, b1)
  positive = Relu(sums)
  hidden = QuantizeLinear(positive, h_scale)
  h = DequantizeLinear(hidden, h_scale)
  scores = Gemm(h, w2, b2)
  digit = ArgMax<axis = 1, keepdims = 0>(scores)
}}"""


def images(draw, count):
    """Digits of 5 x 3 pixels, anywhere in a frame of 6 x 4, with noise; and which they are."""
    glyphs = np.array([[list(row) for row in line.split()] for line in GLYPHS.strip().splitlines()]) == "#"
    digits, frames = draw.integers(0, 10, count), draw.normal(40, 25, (count, 6, 4))
    for frame, digit, (y, x) in zip(frames, digits, draw.integers(0, 2, (count, 2)), strict=True):
        frame[y : y + 5, x : x + 3] += 150 * glyphs[:, digit]
    return frames.clip(0, 255).astype(np.uint8).reshape(count, PIXELS), digits


def forward(weights, pixels):
    hidden = np.maximum(pixels * PIXEL_SCALE @ weights["w1"] + weights["b1"], 0)
    return hidden, hidden @ weights["w2"] + weights["b2"]


def train(draw, pixels, digits):
    """Gradient descent on the cross-entropy, in small batches."""
    shapes = {"w1": (PIXELS, HIDDEN), "b1": HIDDEN, "w2": (HIDDEN, 10), "b2": 10}
    weights = {name: draw.normal(0, 0.2, shape) for name, shape in shapes.items()}
    for batch in draw.integers(0, len(digits), (3000, 32)):
        hidden, scores = forward(weights, pixels[batch])
        powers = np.exp(scores - scores.max(axis=1, keepdims=True))
        error = powers / powers.sum(axis=1, keepdims=True) - np.eye(10)[digits[batch]]
        back = error @ weights["w2"].T * (hidden > 0)
        slopes = (pixels[batch] * PIXEL_SCALE).T @ back, back.sum(0), hidden.T @ error, error.sum(0)
        for name, slope in zip(shapes, slopes, strict=True):
            weights[name] -= 0.004 * slope
    return weights


def scale_for(values, most):
    """The least power of two that brings them within `most`."""
    return np.float32(2 ** np.ceil(np.log2(np.abs(values).max() / most)))


def export(weights, pixels, path):
    constants = {"x_scale": np.float32(PIXEL_SCALE), "h_scale": scale_for(forward(weights, pixels)[0], 255)}
    for name, values in weights.items():
        scale = constants[f"{name}_scale"] = scale_for(values, 127)
        constants[f"{name}_whole"] = np.rint(values / scale).astype(np.int8)
    model = parser.parse_model(MODEL)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()
    )
    onnx.save(model, path)


def main(path, count=200):
    draw = np.random.default_rng(0)
    (pixels, digits), (tests, answers) = images(draw, 4000), images(draw, count)
    weights = train(draw, pixels, digits)
    export(weights, pixels, path)
    result = tepal.compile(path, factor=8, data={"image": tests}).simulate({"image": tests})
    in_floats = np.mean(forward(weights, tests)[1].argmax(axis=1) == answers)
    in_hardware = np.mean(result.outputs["result0"] == answers)
    print(result)
    print(f"right: {in_floats:.1%} in floats, and {in_hardware:.1%} in hardware")
    return tests, result, in_hardware


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "digits.onnx")
