"""PolyBench's 2mm at its medium size, in f32."""

import tepal
from tepal import f32


@tepal.kernel
def two_mm(
    alpha: f32,
    beta: f32,
    tmp: f32[180, 190],
    a: f32[180, 210],
    b: f32[210, 190],
    c: f32[190, 220],
    d: f32[180, 220],
):
    for i in range(180):
        for j in range(190):
            tmp[i, j] = 0
            for k in range(210):
                tmp[i, j] += alpha * a[i, k] * b[k, j]
    for i in range(180):
        for j in range(220):
            d[i, j] *= beta
            for k in range(190):
                d[i, j] += tmp[i, k] * c[k, j]
