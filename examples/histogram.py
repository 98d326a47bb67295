"""A histogram of bytes in 64 bins, and the fullest bin."""

import numpy as np

import tepal
from tepal import u8, u16

SAMPLES, BINS = 1024, 64


@tepal.kernel
def histogram(samples: u8[SAMPLES]) -> tuple[u16[BINS], u8]:
    counts = np.zeros(BINS, u16)
    for sample in samples:
        counts[sample // (256 // BINS)] += 1
    fullest, most = 0, u16(0)
    for at, count in enumerate(counts):
        if count > most:
            fullest, most = at, count
    return counts, fullest
