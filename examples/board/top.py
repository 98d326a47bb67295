"""A kernel in an Amaranth top level, built into a bitstream for a ULX3S board (an ECP5-12k).

`python examples/board/top.py FOLDER` writes FOLDER/top.bit. The top level loads the numbers 1 to 8, runs
the kernel, and shows the sum of their squares, 204, on the LEDs.
"""

import os
import shutil
import sys

from amaranth.build import Attrs, Clock, Pins, Resource
from amaranth.hdl import Elaboratable, Module, Signal
from amaranth.lib import io
from amaranth.vendor import LatticePlatform

import tepal
from tepal import u8

WORDS, MHZ = 8, 25


@tepal.kernel
def energy(x: u8[WORDS]) -> u8:
    total = u8(0)
    for i in range(WORDS):
        total += x[i] * x[i]
    return total


class Top(Elaboratable):
    def __init__(self):
        self.leds = Signal(8)

    def elaborate(self, platform):
        m = Module()
        m.submodules.kernel = kernel = tepal.compile(energy, clock=MHZ).component()
        step = Signal(range(WORDS + 2))
        with m.If(step <= WORDS):
            m.d.sync += step.eq(step + 1)
        m.d.comb += [
            kernel.x_en.eq(step < WORDS),
            kernel.x_we.eq(1),
            kernel.x_addr.eq(step),
            kernel.x_wdata.eq(step + 1),
            kernel.start.eq(step == WORDS),
        ]
        with m.If(kernel.done):
            m.d.sync += self.leds.eq(kernel.result0)
        if platform is not None:
            m.submodules.leds = pins = io.Buffer("o", platform.request("leds", dir="-"))
            m.d.comb += pins.o.eq(self.leds)
        return m


class Ulx3s(LatticePlatform):
    device, package, speed = "LFE5U-12F", "BG381", "6"
    default_clk = "clk"
    connectors = ()
    resources = (
        Resource("clk", 0, Pins("G2", dir="i"), Clock(MHZ * 1e6), Attrs(IO_TYPE="LVCMOS33")),
        Resource("leds", 0, Pins("B2 C2 C1 D2 D1 E2 E1 H3", dir="o"), Attrs(IO_TYPE="LVCMOS33")),
    )


def build(top, folder, resources=()):
    """A program that is not installed is taken from tepal's `synth` extra."""
    for program in ("yosys", "nextpnr-ecp5", "ecppack"):
        if not shutil.which(program):
            os.environ.setdefault(program.upper().replace("-", "_"), f"yowasp-{program}")
    platform = Ulx3s(toolchain="Trellis")
    platform.add_resources(resources)
    platform.build(top, build_dir=folder)


if __name__ == "__main__":
    build(Top(), sys.argv[1] if sys.argv[1:] else "build")
