"""A kernel whose 30 ports fit the pins of an iCE40 UP5K. docs/devices.md makes a bitstream of it."""

import tepal
from tepal import u8, u16

PIXELS = 64


@tepal.kernel
def brighten(x: u8[PIXELS]):
    for i in range(PIXELS):
        dark = u16(255 - x[i])
        x[i] = 255 - (dark * dark >> 8)
