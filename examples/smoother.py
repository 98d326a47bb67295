"""A filter that works on a block of samples in each run, and carries its history over to the next."""

import numpy as np

import tepal
from tepal import i16, i32

history = tepal.state(np.zeros(8, i16))


@tepal.kernel
def smooth(samples: i16[256], taps: i16[8], out: i16[256]):
    for n in tepal.pipelined(256, interval=4):  # so two multipliers serve the eight taps
        history[1:] = history[:-1]
        history[0] = samples[n]
        total = i32(0)
        for k in range(8):
            total += i32(history[k]) * taps[k]
        out[n] = tepal.bits(total, 15, 16, signed=True)
