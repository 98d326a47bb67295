"""PolyBench's bicg at its medium size, in f32."""

import tepal
from tepal import f32


@tepal.kernel
def bicg(a: f32[410, 390], s: f32[390], q: f32[410], p: f32[390], r: f32[410]):
    for j in range(390):
        s[j] = 0
    for i in range(410):
        q[i] = 0
        for j in range(390):
            s[j] += r[i] * a[i, j]
            q[i] += a[i, j] * p[j]
