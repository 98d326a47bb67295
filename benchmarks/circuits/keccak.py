"""Keccak-f[200], the smallest permutation of SHA-3's family in use, on 32 states: a round a cycle."""

import numpy as np

import tepal
from tepal import u8


def constants():
    turns, x, y = np.zeros((5, 5), np.uint8), 1, 0
    for t in range(24):
        turns[y, x], x, y = (t + 1) * (t + 2) // 2 % 8, y, (2 * x + 3 * y) % 5
    bits, register = [], 1
    for _ in range(7 * 18):
        bits.append(register & 1)
        register = register << 1 ^ (0x171 if register & 0x80 else 0)
    return turns, np.array([sum(bits[7 * r + j] << 2**j - 1 for j in range(4)) for r in range(18)], np.uint8)


TURNS, ROUND = constants()


def rotl(x, n):
    return x << n | x >> (8 - n & 7)


@tepal.kernel
def keccak(states: u8[32, 5, 5], out: u8[32, 5, 5]):
    a, b, c = np.empty((5, 5), np.uint8), np.empty((5, 5), np.uint8), np.empty(5, np.uint8)
    for n in range(32):
        for y in range(5):
            for x in range(5):
                a[y, x] = states[n, y, x]
        for r in range(18):
            for x in range(5):
                c[x] = a[0, x] ^ a[1, x] ^ a[2, x] ^ a[3, x] ^ a[4, x]
            for y in range(5):
                for x in range(5):
                    mixed = a[y, x] ^ c[(x + 4) % 5] ^ rotl(c[(x + 1) % 5], 1)
                    b[(2 * x + 3 * y) % 5, y] = rotl(mixed, TURNS[y, x])
            for y in range(5):
                for x in range(5):
                    a[y, x] = b[y, x] ^ (~b[y, (x + 1) % 5] & b[y, (x + 2) % 5])
            a[0, 0] ^= ROUND[r]
        for y in range(5):
            for x in range(5):
                out[n, y, x] = a[y, x]
