// A transposed times A times x, after PolyBench's atax.
module {
  func.func @atax(%arg0: memref<96x128xf32>, %arg1: memref<128xf32>, %arg2: memref<128xf32>, %arg3: memref<96xf32>) {
    %cst = arith.constant 0.000000e+00 : f32
    affine.for %arg4 = 0 to 128 {
      affine.store %cst, %arg2[%arg4] : memref<128xf32>
    }
    affine.for %arg4 = 0 to 96 {
      affine.store %cst, %arg3[%arg4] : memref<96xf32>
      affine.for %arg5 = 0 to 128 {
        %0 = affine.load %arg3[%arg4] : memref<96xf32>
        %1 = affine.load %arg0[%arg4, %arg5] : memref<96x128xf32>
        %2 = affine.load %arg1[%arg5] : memref<128xf32>
        %3 = arith.mulf %1, %2 : f32
        %4 = arith.addf %0, %3 : f32
        affine.store %4, %arg3[%arg4] : memref<96xf32>
      }
      affine.for %arg5 = 0 to 128 {
        %0 = affine.load %arg2[%arg5] : memref<128xf32>
        %1 = affine.load %arg0[%arg4, %arg5] : memref<96x128xf32>
        %2 = affine.load %arg3[%arg4] : memref<96xf32>
        %3 = arith.mulf %1, %2 : f32
        %4 = arith.addf %0, %3 : f32
        affine.store %4, %arg2[%arg5] : memref<128xf32>
      }
    }
    return
  }
}
