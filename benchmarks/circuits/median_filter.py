"""The median of the last five samples, by a bubble sort: ten comparators, and a sample a cycle."""

import numpy as np

import tepal
from tepal import i16


@tepal.kernel
def median_filter(x: i16[1024], out: i16[1024]):
    window, v = np.zeros(5, np.int16), np.empty(5, np.int16)
    for n in range(1024):
        for k in range(4):
            window[k] = window[k + 1]
        window[4] = x[n]
        for k in range(5):
            v[k] = window[k]
        for i in range(4):
            for j in range(4 - i):
                v[j], v[j + 1] = min(v[j], v[j + 1]), max(v[j], v[j + 1])
        out[n] = v[2]
