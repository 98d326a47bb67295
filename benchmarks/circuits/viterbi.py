"""Add-compare-select for a 16-state Viterbi decoder with soft inputs: a step of the trellis each cycle."""

import numpy as np

import tepal
from tepal import i8, u8, u16

# The two coded bits on the way into each state from each of its two sources.
CODES = np.array(
    [
        [2 * ((2 * s + b & 0o23).bit_count() & 1) + ((2 * s + b & 0o35).bit_count() & 1) for b in (0, 1)]
        for s in range(16)
    ],
    np.uint8,
)


@tepal.kernel
def viterbi(soft: u8[1024, 2], decisions: u16[1024]):
    metric, following = np.zeros(16, np.int8), np.empty(16, np.int8)
    for n in range(1024):
        a, b = i8(soft[n, 0] & 7), i8(soft[n, 1] & 7)
        chosen = u16(0)
        for s in range(16):
            cost = (7 - a if CODES[s, 0] & 2 else a) + (7 - b if CODES[s, 0] & 1 else b)
            even, odd = metric[2 * s % 16] + cost, metric[(2 * s + 1) % 16] + (14 - cost)
            takes_odd = (
                odd - even < 0
            )  # The metrics wrap round, and stay within half their range of each other.
            following[s] = odd if takes_odd else even
            chosen |= u16(takes_odd) << s
        for s in range(16):
            metric[s] = following[s]
        decisions[n] = chosen
