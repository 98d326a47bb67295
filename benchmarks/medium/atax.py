"""PolyBench's atax at its medium size, in f32."""

import tepal
from tepal import f32


@tepal.kernel
def atax(a: f32[390, 410], x: f32[410], y: f32[410], tmp: f32[390]):
    for j in range(410):
        y[j] = 0
    for i in range(390):
        tmp[i] = 0
        for j in range(410):
            tmp[i] += a[i, j] * x[j]
        for j in range(410):
            y[j] += a[i, j] * tmp[i]
