// LU decomposition in place, after PolyBench's lu.
#map = affine_map<(d0) -> (d0)>
module {
  func.func @lu(%arg0: memref<32x32xf32>) {
    affine.for %arg1 = 0 to 32 {
      affine.for %arg2 = 0 to #map(%arg1) {
        affine.for %arg3 = 0 to #map(%arg2) {
          %3 = affine.load %arg0[%arg1, %arg2] : memref<32x32xf32>
          %4 = affine.load %arg0[%arg1, %arg3] : memref<32x32xf32>
          %5 = affine.load %arg0[%arg3, %arg2] : memref<32x32xf32>
          %6 = arith.mulf %4, %5 : f32
          %7 = arith.subf %3, %6 : f32
          affine.store %7, %arg0[%arg1, %arg2] : memref<32x32xf32>
        }
        %0 = affine.load %arg0[%arg1, %arg2] : memref<32x32xf32>
        %1 = affine.load %arg0[%arg2, %arg2] : memref<32x32xf32>
        %2 = arith.divf %0, %1 : f32
        affine.store %2, %arg0[%arg1, %arg2] : memref<32x32xf32>
      }
      affine.for %arg2 = #map(%arg1) to 32 {
        affine.for %arg3 = 0 to #map(%arg1) {
          %0 = affine.load %arg0[%arg1, %arg2] : memref<32x32xf32>
          %1 = affine.load %arg0[%arg1, %arg3] : memref<32x32xf32>
          %2 = affine.load %arg0[%arg3, %arg2] : memref<32x32xf32>
          %3 = arith.mulf %1, %2 : f32
          %4 = arith.subf %0, %3 : f32
          affine.store %4, %arg0[%arg1, %arg2] : memref<32x32xf32>
        }
      }
    }
    return
  }
}
