// PolyBench's gemm at its medium size, in f32.
module {
  func.func @gemm_medium(%arg0: f32, %arg1: f32, %arg2: memref<200x220xf32>, %arg3: memref<200x240xf32>, %arg4: memref<240x220xf32>) {
    affine.for %arg5 = 0 to 200 {
      affine.for %arg6 = 0 to 220 {
        %0 = affine.load %arg2[%arg5, %arg6] : memref<200x220xf32>
        %1 = arith.mulf %0, %arg1 : f32
        affine.store %1, %arg2[%arg5, %arg6] : memref<200x220xf32>
      }
      affine.for %arg6 = 0 to 240 {
        affine.for %arg7 = 0 to 220 {
          %0 = affine.load %arg2[%arg5, %arg7] : memref<200x220xf32>
          %1 = affine.load %arg3[%arg5, %arg6] : memref<200x240xf32>
          %2 = arith.mulf %arg0, %1 : f32
          %3 = affine.load %arg4[%arg6, %arg7] : memref<240x220xf32>
          %4 = arith.mulf %2, %3 : f32
          %5 = arith.addf %0, %4 : f32
          affine.store %5, %arg2[%arg5, %arg7] : memref<200x220xf32>
        }
      }
    }
    return
  }
}
