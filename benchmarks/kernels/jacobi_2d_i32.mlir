// Five steps of a five-point stencil, after PolyBench's jacobi-2d.
module {
  func.func @jacobi_2d(%arg0: memref<50x50xi32>, %arg1: memref<50x50xi32>) {
    %c5_i32 = arith.constant 5 : i32
    affine.for %arg2 = 0 to 5 {
      affine.for %arg3 = 1 to 49 {
        affine.for %arg4 = 1 to 49 {
          %0 = affine.load %arg0[%arg3, %arg4] : memref<50x50xi32>
          %1 = affine.load %arg0[%arg3, %arg4 - 1] : memref<50x50xi32>
          %2 = arith.addi %0, %1 : i32
          %3 = affine.load %arg0[%arg3, %arg4 + 1] : memref<50x50xi32>
          %4 = arith.addi %2, %3 : i32
          %5 = affine.load %arg0[%arg3 + 1, %arg4] : memref<50x50xi32>
          %6 = arith.addi %4, %5 : i32
          %7 = affine.load %arg0[%arg3 - 1, %arg4] : memref<50x50xi32>
          %8 = arith.addi %6, %7 : i32
          %9 = arith.muli %c5_i32, %8 : i32
          affine.store %9, %arg1[%arg3, %arg4] : memref<50x50xi32>
        }
      }
      affine.for %arg3 = 1 to 49 {
        affine.for %arg4 = 1 to 49 {
          %0 = affine.load %arg1[%arg3, %arg4] : memref<50x50xi32>
          %1 = affine.load %arg1[%arg3, %arg4 - 1] : memref<50x50xi32>
          %2 = arith.addi %0, %1 : i32
          %3 = affine.load %arg1[%arg3, %arg4 + 1] : memref<50x50xi32>
          %4 = arith.addi %2, %3 : i32
          %5 = affine.load %arg1[%arg3 + 1, %arg4] : memref<50x50xi32>
          %6 = arith.addi %4, %5 : i32
          %7 = affine.load %arg1[%arg3 - 1, %arg4] : memref<50x50xi32>
          %8 = arith.addi %6, %7 : i32
          %9 = arith.muli %c5_i32, %8 : i32
          affine.store %9, %arg0[%arg3, %arg4] : memref<50x50xi32>
        }
      }
    }
    return
  }
}
