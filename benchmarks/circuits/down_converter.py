"""A radio's front end: an oscillator, a mixer, and third-order CIC filters that keep one sample in 16."""

import numpy as np

import tepal
from tepal import i16, i32, u32

SINE = np.round(32767 * np.sin(2 * np.pi * np.arange(1024) / 1024)).astype(np.int16)


@tepal.kernel
def down_converter(x: i16[2048], step: u32, out: i16[128, 2]):
    sums, combs, phase = np.zeros((2, 3), np.int32), np.zeros((2, 3), np.int32), u32(0)
    for n in range(2048):
        phase += step
        for arm in range(2):
            v = i32(x[n]) * SINE[(phase >> 22) + 256 * arm & 1023] >> 15
            for k in range(3):
                sums[arm, k] += v
                v = sums[arm, k]
            if n % 16 == 15:
                for k in range(3):
                    v, combs[arm, k] = v - combs[arm, k], v
                out[n // 16, arm] = v >> 12
