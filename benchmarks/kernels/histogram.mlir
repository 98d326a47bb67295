// A weighted histogram: each update may need the one before.
module {
  func.func @histogram(%arg0: memref<2048xi32>, %arg1: memref<2048xi32>, %arg2: memref<64xi32>) {
    affine.for %arg3 = 0 to 2048 {
      %0 = affine.load %arg0[%arg3] : memref<2048xi32>
      %1 = arith.index_cast %0 : i32 to index
      %2 = memref.load %arg2[%1] : memref<64xi32>
      %3 = affine.load %arg1[%arg3] : memref<2048xi32>
      %4 = arith.addi %2, %3 : i32
      memref.store %4, %arg2[%1] : memref<64xi32>
    }
    return
  }
}
