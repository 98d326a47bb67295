"""PolyBench's gesummv at its medium size, in f32."""

import tepal
from tepal import f32


@tepal.kernel
def gesummv(
    alpha: f32, beta: f32, a: f32[250, 250], b: f32[250, 250], tmp: f32[250], x: f32[250], y: f32[250]
):
    for i in range(250):
        tmp[i] = 0
        y[i] = 0
        for j in range(250):
            tmp[i] += a[i, j] * x[j]
            y[i] += b[i, j] * x[j]
        y[i] = alpha * tmp[i] + beta * y[i]
