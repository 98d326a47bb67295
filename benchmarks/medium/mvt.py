"""PolyBench's mvt at its medium size, in f32."""

import tepal
from tepal import f32


@tepal.kernel
def mvt(x1: f32[400], x2: f32[400], y1: f32[400], y2: f32[400], a: f32[400, 400]):
    for i in range(400):
        for j in range(400):
            x1[i] += a[i, j] * y1[j]
    for i in range(400):
        for j in range(400):
            x2[i] += a[j, i] * y2[j]
