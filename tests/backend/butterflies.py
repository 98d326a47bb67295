"""Kernels whose accesses only a scheme can part, written in the several ways that textbooks have them."""

import numpy as np

import tepal
from tepal import i16, i32

N, STAGES = 64, 6
Q = 3329
COS = np.round(32767 * np.cos(-2 * np.pi * np.arange(N // 2) / N)).astype(np.int16)
SIN = np.round(32767 * np.sin(-2 * np.pi * np.arange(N // 2) / N)).astype(np.int16)
ZETAS = np.array([pow(17, n * 7 + 1, Q) for n in range(N)], np.int16)
PAIRS = np.array([(n & ~1) * 5 % N | n & 1 for n in range(N)], np.uint8)


@tepal.kernel
def in_frequency(re: i16[N], im: i16[N]):
    length = N
    while length > 1:
        half, step = length // 2, N // length
        for k in range(0, N, length):
            for j in range(half):
                a, b = k + j, k + j + half
                c, s = i32(COS[j * step]), i32(SIN[j * step])
                dr, di = (i32(re[a]) - re[b]) >> 1, (i32(im[a]) - im[b]) >> 1
                re[a], im[a] = (i32(re[a]) + re[b]) >> 1, (i32(im[a]) + im[b]) >> 1
                re[b], im[b] = (c * dr - s * di) >> 15, (c * di + s * dr) >> 15
        length = half


@tepal.kernel
def flat_counter(x: i32[N]):
    for stage in range(STAGES):
        for n in range(N // 2):
            low = n & ((1 << stage) - 1)
            a = (n >> stage << stage + 1) | low
            b = a | 1 << stage
            x[a], x[b] = x[a] + x[b], x[a] - x[b]


@tepal.kernel
def hadamard(x: i32[N]):
    h = 1
    while h < N:
        for i in range(0, N, h * 2):
            for j in range(i, i + h):
                x[j], x[j + h] = x[j] + x[j + h], x[j] - x[j + h]
        h *= 2


@tepal.kernel
def ntt(r: i16[N]):
    k = 1
    for layer in range(STAGES - 1):
        span = N // 2 >> layer
        for start in range(0, N, 2 * span):
            zeta = i32(ZETAS[k])
            k += 1
            for j in range(start, start + span):
                product = zeta * r[j + span]
                t = i16((product - i32(i16(i16(product) * i16(-3327))) * Q) >> 16)
                r[j + span] = r[j] - t
                r[j] = r[j] + t


@tepal.kernel
def bitonic(a: i32[N]):
    k = 2
    while k <= N:
        j = k // 2
        while j > 0:
            for i in range(N):
                partner = i ^ j
                if partner > i and ((i & k == 0 and a[i] > a[partner]) or (i & k != 0 and a[i] < a[partner])):
                    a[i], a[partner] = a[partner], a[i]
            j //= 2
        k *= 2


@tepal.kernel
def radix_4(x: i32[N]):
    for stage in range(STAGES // 2):
        q = 1 << 2 * stage
        for k in range(0, N, 4 * q):
            for j in range(q):
                a, b, c, d = x[k + j], x[k + j + q], x[k + j + 2 * q], x[k + j + 3 * q]
                x[k + j], x[k + j + q] = a + b + c + d, a - b + c - d
                x[k + j + 2 * q], x[k + j + 3 * q] = a + b - c - d, a - b - c + d


@tepal.kernel
def radix_3(x: i32[81]):
    q = 1
    while q < 81:
        for k in range(0, 81, 3 * q):
            for j in range(k, k + q):
                x[j], x[j + q], x[j + 2 * q] = x[j] + x[j + q], x[j + q] - x[j + 2 * q], x[j] ^ x[j + 2 * q]
        q *= 3


@tepal.kernel
def rows(x: i32[3, N]):
    for row in range(3):
        for stage in range(STAGES):
            half = 1 << stage
            for k in range(0, N, 2 * half):
                for j in range(half):
                    u, v = x[row, k + j], x[row, k + j + half]
                    x[row, k + j], x[row, k + j + half] = u + v, u - v


@tepal.kernel
def fold_even(a: i32[100]):
    for i in range(50):
        a[i], a[99 - i] = a[i] + a[99 - i], a[i] - a[99 - i]


@tepal.kernel
def fold_odd(a: i32[101]):
    for i in range(50):
        a[i], a[100 - i] = a[i] + a[100 - i], a[i] - a[100 - i]


@tepal.kernel
def by_table(a: i32[N]):
    for i in range(N // 2):
        p, q = PAIRS[2 * i], PAIRS[2 * i + 1]
        a[p], a[q] = min(a[p], a[q]), max(a[p], a[q])
