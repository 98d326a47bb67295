"""PolyBench's 3mm at its medium size, in f32."""

import tepal
from tepal import f32


@tepal.kernel
def three_mm(
    e: f32[180, 190],
    a: f32[180, 200],
    b: f32[200, 190],
    f: f32[190, 210],
    c: f32[190, 220],
    d: f32[220, 210],
    g: f32[180, 210],
):
    for i in range(180):
        for j in range(190):
            e[i, j] = 0
            for k in range(200):
                e[i, j] += a[i, k] * b[k, j]
    for i in range(190):
        for j in range(210):
            f[i, j] = 0
            for k in range(220):
                f[i, j] += c[i, k] * d[k, j]
    for i in range(180):
        for j in range(210):
            g[i, j] = 0
            for k in range(190):
                g[i, j] += e[i, k] * f[k, j]
