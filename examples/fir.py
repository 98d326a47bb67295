"""A low-pass FIR filter on 16-bit samples, with Q15 coefficients that NumPy works out."""

import numpy as np

import tepal
from tepal import i16, i32

SAMPLES, TAPS = 256, 16

_response = np.sinc((np.arange(TAPS) - (TAPS - 1) / 2) / 4) * np.hamming(TAPS)
COEFFICIENTS = np.round(_response / _response.sum() * 2**15).astype(np.int16)


@tepal.kernel
def fir(x: i16[SAMPLES], y: i16[SAMPLES]):
    for n in range(SAMPLES):
        total = i32(0)
        for k in range(TAPS):
            if n >= k:
                total += i32(COEFFICIENTS[k]) * x[n - k]
        y[n] = max(min(total >> 15, 32767), -32768)
