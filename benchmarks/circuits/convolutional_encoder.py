"""The rate 1/2, constraint length 7 encoder of 802.11: a byte in and 16 coded bits out each cycle."""

import tepal
from tepal import u8, u16


def parity(x):
    x ^= x >> 4
    x ^= x >> 2
    return (x ^ x >> 1) & 1


@tepal.kernel
def convolutional_encoder(data: u8[1024], out: u16[1024]):
    state = u8(0)
    for n in range(1024):
        coded = u16(0)
        for bit in range(8):
            state = (state >> 1) | ((data[n] >> bit) & 1) << 6
            coded = coded >> 2 | u16(parity(state & 0o133)) << 14 | u16(parity(state & 0o171)) << 15
        out[n] = coded
