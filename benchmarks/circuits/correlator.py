"""Finds a 32-chip preamble in a stream of hard bits: a bit a cycle."""

import tepal
from tepal import u8, u32

PREAMBLE = 0x1ACFFC1D


@tepal.kernel
def correlator(bits: u8[2048], out: u8[2048]):
    window = u32(0)
    for n in range(2048):
        window = window << 1 | bits[n] & 1
        agreeing = u8(0)
        for k in range(32):
            if (window >> k) & 1 == (PREAMBLE >> k) & 1:
                agreeing += 1
        out[n] = agreeing
