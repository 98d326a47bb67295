"""C += A x B, on 16 x 16 matrices of 32-bit integers: the twin of gemm.mlir."""

import tepal
from tepal import i32

N = 16


@tepal.kernel
def gemm(A: i32[N, N], B: i32[N, N], C: i32[N, N]):
    for i in range(N):
        for j in range(N):
            for k in range(N):
                C[i, j] += A[i, k] * B[k, j]
