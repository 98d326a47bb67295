// Three matrix products in a row, after PolyBench's 3mm.
module {
  func.func @three_mm(%arg0: memref<24x24xi32>, %arg1: memref<24x32xi32>, %arg2: memref<32x24xi32>, %arg3: memref<24x32xi32>, %arg4: memref<24x24xi32>, %arg5: memref<24x32xi32>, %arg6: memref<24x32xi32>) {
    %c0_i32 = arith.constant 0 : i32
    affine.for %arg7 = 0 to 24 {
      affine.for %arg8 = 0 to 24 {
        affine.store %c0_i32, %arg0[%arg7, %arg8] : memref<24x24xi32>
        affine.for %arg9 = 0 to 32 {
          %0 = affine.load %arg0[%arg7, %arg8] : memref<24x24xi32>
          %1 = affine.load %arg1[%arg7, %arg9] : memref<24x32xi32>
          %2 = affine.load %arg2[%arg9, %arg8] : memref<32x24xi32>
          %3 = arith.muli %1, %2 : i32
          %4 = arith.addi %0, %3 : i32
          affine.store %4, %arg0[%arg7, %arg8] : memref<24x24xi32>
        }
      }
    }
    affine.for %arg7 = 0 to 24 {
      affine.for %arg8 = 0 to 32 {
        affine.store %c0_i32, %arg3[%arg7, %arg8] : memref<24x32xi32>
        affine.for %arg9 = 0 to 24 {
          %0 = affine.load %arg3[%arg7, %arg8] : memref<24x32xi32>
          %1 = affine.load %arg4[%arg7, %arg9] : memref<24x24xi32>
          %2 = affine.load %arg5[%arg9, %arg8] : memref<24x32xi32>
          %3 = arith.muli %1, %2 : i32
          %4 = arith.addi %0, %3 : i32
          affine.store %4, %arg3[%arg7, %arg8] : memref<24x32xi32>
        }
      }
    }
    affine.for %arg7 = 0 to 24 {
      affine.for %arg8 = 0 to 32 {
        affine.store %c0_i32, %arg6[%arg7, %arg8] : memref<24x32xi32>
        affine.for %arg9 = 0 to 24 {
          %0 = affine.load %arg6[%arg7, %arg8] : memref<24x32xi32>
          %1 = affine.load %arg0[%arg7, %arg9] : memref<24x24xi32>
          %2 = affine.load %arg3[%arg9, %arg8] : memref<24x32xi32>
          %3 = arith.muli %1, %2 : i32
          %4 = arith.addi %0, %3 : i32
          affine.store %4, %arg6[%arg7, %arg8] : memref<24x32xi32>
        }
      }
    }
    return
  }
}
