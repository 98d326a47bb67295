"""The pipeline behind the serial port of a ULX3S board.

`python examples/video/board.py FOLDER` writes FOLDER/top.bit. Send it 640 x 480 bytes of grey at 1 Mbaud,
with two stop bits, and it sends back the 636 x 476 of their edges.
"""

import runpy
import sys
from pathlib import Path

from amaranth.build import Attrs, Pins, Resource
from amaranth.hdl import Cat, Elaboratable, Module, Mux, Signal
from amaranth.lib import cdc, io
from edges import edges_of_size, period

import tepal

BOARD = runpy.run_path(str(Path(__file__).parents[1] / "board" / "top.py"))
MHZ, THRESHOLD = BOARD["MHZ"], 64


class Top(Elaboratable):
    def __init__(self, height=480, width=640, bit=MHZ):
        """A `bit` on the serial port takes so many cycles."""
        kernel, cycles = edges_of_size(height, width), period(height, width)
        self.design = tepal.compile(kernel, interface="axi-stream", framing="none", cycles=cycles, clock=MHZ)
        self.rx, self.tx, self.bit = Signal(init=1), Signal(), bit

    def elaborate(self, platform):
        m = Module()
        m.submodules.edges = edges = self.design.component()
        m.d.comb += [edges.start.eq(1), edges.threshold.eq(THRESHOLD)]
        self.receive(m, edges.s_axis_image)
        self.send(m, edges.m_axis_out)
        if platform is not None:
            m.submodules.rx = rx = io.Buffer("i", platform.request("rx", dir="-"))
            m.submodules.tx = tx = io.Buffer("o", platform.request("tx", dir="-"))
            m.submodules.synchroniser = cdc.FFSynchronizer(rx.i, self.rx, init=1)
            m.d.comb += tx.o.eq(self.tx)
        return m

    def receive(self, m, stream):
        """Samples the middle of the start bit, of eight data bits and of the stop bit."""
        left, wait, bits = Signal(range(11)), Signal(range(self.bit)), Signal(8)
        with m.If(stream.ready):
            m.d.sync += stream.valid.eq(0)
        with m.If(left == 0):
            m.d.sync += [left.eq(10 * ~self.rx), wait.eq(self.bit // 2 - 1)]
        with m.Elif(wait != 0):
            m.d.sync += wait.eq(wait - 1)
        with m.Else():
            m.d.sync += [left.eq(left - 1), wait.eq(self.bit - 1), bits.eq(Cat(bits[1:], self.rx))]
            with m.If(left == 1):
                m.d.sync += [stream.valid.eq(1), stream.payload.data.eq(bits)]

    def send(self, m, stream):
        """Shifts out a start bit, the byte and a stop bit. A further 1 marks their end."""
        bits, wait = Signal(11, init=1), Signal(range(self.bit))
        m.d.comb += [self.tx.eq(bits[0]), stream.ready.eq(bits == 1)]
        with m.If(stream.ready):
            frame = Cat(0, stream.payload.data, 1, 1)
            m.d.sync += [bits.eq(Mux(stream.valid, frame, 1)), wait.eq(self.bit - 1)]
        with m.Elif(wait != 0):
            m.d.sync += wait.eq(wait - 1)
        with m.Else():
            m.d.sync += [bits.eq(bits[1:]), wait.eq(self.bit - 1)]


if __name__ == "__main__":
    level = Attrs(IO_TYPE="LVCMOS33")
    serial = [Resource("rx", 0, Pins("M1", dir="i"), level), Resource("tx", 0, Pins("L4", dir="o"), level)]
    BOARD["build"](Top(), sys.argv[1] if sys.argv[1:] else "build", serial)
