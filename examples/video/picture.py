"""A picture through simulated hardware. It needs Pillow.

`python examples/video/picture.py IN.png OUT.png` builds the pipeline for the picture's size, sends it
in as AXI4-Stream video, and writes what comes out. Without IN.png it takes a test card of 640 x 480.
"""

import argparse

import numpy as np
from edges import edges_of_size, period
from PIL import Image

import tepal

parser = argparse.ArgumentParser(description="Find a picture's edges in simulated hardware.")
parser.add_argument("source", nargs="?")
parser.add_argument("target")
parser.add_argument("--threshold", type=int, default=64)
options = parser.parse_args()

card = Image.effect_mandelbrot((640, 480), (-2.2, -1.2, 1, 1.2), 60)
image = np.asarray(Image.open(options.source).convert("L") if options.source else card)
height, width = image.shape
design = tepal.compile(
    edges_of_size(height, width), interface="axi-stream", framing="video", cycles=period(height, width)
)
out = np.zeros((height - 4, width - 4), np.uint8)
result = design.simulate({"image": image, "out": out, "threshold": options.threshold})
print(f"{design.report}\n\n{result}")
if not result.match:
    raise SystemExit(result.mismatch)
Image.fromarray(result.outputs["arg1"]).save(options.target)
