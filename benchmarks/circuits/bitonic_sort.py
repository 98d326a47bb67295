"""A bitonic network on each row of eight: 24 comparators, and a row a cycle."""

import numpy as np

import tepal
from tepal import i16


@tepal.kernel
def bitonic_sort(rows: i16[512, 8], out: i16[512, 8]):
    v = np.empty(8, np.int16)
    for n in range(512):
        for i in range(8):
            v[i] = rows[n, i]
        for stage in range(3):
            for step in range(stage, -1, -1):
                for pair in range(4):
                    i = (pair >> step << step + 1) + (pair & (1 << step) - 1)
                    j = i + (1 << step)
                    if (v[i] > v[j]) == (i & 2 << stage == 0):
                        v[i], v[j] = v[j], v[i]
        for i in range(8):
            out[n, i] = v[i]
