// C += A x B on 32 x 32 matrices of i32.
module {
  func.func @gemm32(%arg0: memref<32x32xi32>, %arg1: memref<32x32xi32>, %arg2: memref<32x32xi32>) {
    affine.for %arg3 = 0 to 32 {
      affine.for %arg4 = 0 to 32 {
        affine.for %arg5 = 0 to 32 {
          %0 = affine.load %arg2[%arg3, %arg4] : memref<32x32xi32>
          %1 = affine.load %arg0[%arg3, %arg5] : memref<32x32xi32>
          %2 = affine.load %arg1[%arg5, %arg4] : memref<32x32xi32>
          %3 = arith.muli %1, %2 : i32
          %4 = arith.addi %0, %3 : i32
          affine.store %4, %arg2[%arg3, %arg4] : memref<32x32xi32>
        }
      }
    }
    return
  }
}
