// A triangular rank-k update, after PolyBench's syrk.
#map = affine_map<(d0) -> (d0 + 1)>
module {
  func.func @syrk(%arg0: f32, %arg1: f32, %arg2: memref<48x48xf32>, %arg3: memref<48x32xf32>) {
    affine.for %arg4 = 0 to 48 {
      affine.for %arg5 = 0 to #map(%arg4) {
        %0 = affine.load %arg2[%arg4, %arg5] : memref<48x48xf32>
        %1 = arith.mulf %0, %arg1 : f32
        affine.store %1, %arg2[%arg4, %arg5] : memref<48x48xf32>
      }
      affine.for %arg5 = 0 to 32 {
        affine.for %arg6 = 0 to #map(%arg4) {
          %0 = affine.load %arg2[%arg4, %arg6] : memref<48x48xf32>
          %1 = affine.load %arg3[%arg4, %arg5] : memref<48x32xf32>
          %2 = arith.mulf %arg0, %1 : f32
          %3 = affine.load %arg3[%arg6, %arg5] : memref<48x32xf32>
          %4 = arith.mulf %2, %3 : f32
          %5 = arith.addf %0, %4 : f32
          affine.store %5, %arg2[%arg4, %arg6] : memref<48x48xf32>
        }
      }
    }
    return
  }
}
