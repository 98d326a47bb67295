"""The self-synchronising scrambler of 10G Ethernet, 1 + x^39 + x^58: a 64-bit word a cycle."""

import tepal
from tepal import u64


@tepal.kernel
def scrambler(words: u64[512], out: u64[512]):
    state = u64((1 << 58) - 1)
    for n in range(512):
        scrambled = u64(0)
        for k in range(64):
            bit = (words[n] >> k ^ state >> 38 ^ state >> 57) & 1
            state = state << 1 | bit
            scrambled |= bit << k
        out[n] = scrambled
