"""The parity of four RS(255, 239) codewords: 16 constant multipliers in GF(256), and a byte a cycle."""

import numpy as np

import tepal
from tepal import u8


def times(a, b):
    product = u8(0)
    for _ in range(8):
        if b & 1:
            product ^= a
        a = a << 1 ^ (u8(0x1D) if a & 0x80 else u8(0))
        b >>= 1
    return product


def generator():
    terms, root = [u8(1)], u8(1)
    for _ in range(16):
        terms = [high ^ times(low, root) for high, low in zip([u8(0), *terms], [*terms, u8(0)], strict=True)]
        root = times(root, u8(2))
    return np.array(terms[:16], np.uint8)


G = generator()


@tepal.kernel
def reed_solomon(message: u8[4, 239], parity: u8[4, 16]):
    for word in range(4):
        r = np.zeros(16, np.uint8)
        for n in range(239):
            feedback = message[word, n] ^ r[15]
            for k in range(15, 0, -1):
                r[k] = r[k - 1] ^ times(feedback, G[k])
            r[0] = times(feedback, G[0])
        for k in range(16):
            parity[word, k] = r[15 - k]
