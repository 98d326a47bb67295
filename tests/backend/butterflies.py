"""Kernels whose accesses only a scheme can part, written in the several ways that textbooks have them."""

import numpy as np

import tepal
from tepal import i16, i32

N, STAGES = 64, 6
Q = 3329
COS = np.round(32767 * np.cos(-2 * np.pi * np.arange(N // 2) / N)).astype(np.int16)
SIN = np.round(32767 * np.sin(-2 * np.pi * np.arange(N // 2) / N)).astype(np.int16)
ZETAS = np.array([pow(17, n * 7 + 1, Q) for n in range(N)], np.int16)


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
                re[b], im[b] = i16((c * dr - s * di) >> 15), i16((c * di + s * dr) >> 15)
        length = half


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
def radix_3(x: i32[81]):
    q = 1
    while q < 81:
        for k in range(0, 81, 3 * q):
            for j in range(k, k + q):
                x[j], x[j + q], x[j + 2 * q] = x[j] + x[j + q], x[j + q] - x[j + 2 * q], x[j] ^ x[j + 2 * q]
        q *= 3


@tepal.kernel
def twiddles_outside(re: i16[N], im: i16[N]):
    for stage in range(STAGES):
        half = 1 << stage
        for j in range(half):
            c, s = i32(COS[j << STAGES - 1 - stage]), i32(SIN[j << STAGES - 1 - stage])
            for a in range(j, N, 2 * half):
                b = a + half
                tr, ti = (c * re[b] - s * im[b]) >> 15, (c * im[b] + s * re[b]) >> 15
                re[b], im[b] = i16(re[a] - tr), i16(im[a] - ti)
                re[a], im[a] = i16(re[a] + tr), i16(im[a] + ti)


@tepal.kernel
def bitonic_merge(a: i32[N]):
    for stage in range(STAGES):
        apart = N // 2 >> stage
        for k in range(0, N, 2 * apart):
            for i in range(k, k + apart):
                if a[i] > a[i + apart]:
                    a[i], a[i + apart] = a[i + apart], a[i]
