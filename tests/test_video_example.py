"""The video example, from PNG to PNG and through its serial port, against NumPy."""

import os
import runpy
import subprocess
import sys

import numpy as np
import pytest
from amaranth.sim import Simulator
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image


def edges(image, threshold=64):
    def weighed(x, down, across):
        return (sliding_window_view(x.astype(int), (3, 3)) * np.outer(down, across)).sum((2, 3))

    blurred = weighed(image, [1, 2, 1], [1, 2, 1]) >> 4
    slope = abs(weighed(blurred, [1, 2, 1], [-1, 0, 1])) + abs(weighed(blurred, [-1, 0, 1], [1, 2, 1]))
    return np.where(slope > threshold, 255, 0)


def picture(height, width):
    return np.random.default_rng(0).integers(90, 200, (height, width), np.uint8)


def test_a_png_goes_through_simulated_hardware(root, tmp_path):
    Image.fromarray(image := picture(20, 24)).save(tmp_path / "in.png")
    subprocess.run(
        [sys.executable, root / "examples/video/picture.py", "in.png", "out.png"], cwd=tmp_path, check=True
    )
    out = np.asarray(Image.open(tmp_path / "out.png"))
    assert np.array_equal(out, edges(image)) and len(np.unique(out)) == 2


def test_the_board_answers_on_its_serial_port(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "examples" / "video")
    image, bit, levels = picture(6, 7), 4, []
    top = runpy.run_path(root / "examples/video/board.py")["Top"](*image.shape, bit)

    async def bench(context):
        frames = (
            [0, *np.unpackbits(byte, bitorder="little").tolist(), 1, 1] for byte in image.reshape(-1, 1)
        )
        for level in [1, *(level for frame in frames for level in frame), *[1] * 100]:
            context.set(top.rx, level)
            for _ in range(bit):
                levels.append((await context.tick().sample(top.tx))[-1])

    simulator = Simulator(top)
    simulator.add_clock(4e-8)
    simulator.add_testbench(bench)
    simulator.run()
    got = []
    while 0 in levels:
        del levels[: levels.index(0)]
        got.append(int(np.packbits(levels[bit + bit // 2 :: bit][:8], bitorder="little")[0]))
        del levels[: 10 * bit - 1]
    assert got == edges(image).ravel().tolist() and len(set(got)) == 2


@pytest.mark.skipif(not os.getenv("TEPAL_SLOW_DOCS"), reason="it takes a minute")
def test_the_board_gives_a_bitstream(root, tmp_path):
    subprocess.run([sys.executable, root / "examples/video/board.py", tmp_path], check=True)
    assert b"LFE5U-12F" in (tmp_path / "top.bit").read_bytes()[:100]
