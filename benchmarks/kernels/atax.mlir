// PolyBench's atax: tmp = A x, then y = A^T tmp.
func.func @atax(%A: memref<32x32xi32>, %x: memref<32xi32>, %y: memref<32xi32>, %tmp: memref<32xi32>) {
  %z = arith.constant 0 : i32
  affine.for %i = 0 to 32 {
    affine.store %z, %y[%i] : memref<32xi32>
  }
  affine.for %i = 0 to 32 {
    affine.store %z, %tmp[%i] : memref<32xi32>
    affine.for %j = 0 to 32 {
      %t = affine.load %tmp[%i] : memref<32xi32>
      %a = affine.load %A[%i, %j] : memref<32x32xi32>
      %b = affine.load %x[%j] : memref<32xi32>
      %p = arith.muli %a, %b : i32
      %s = arith.addi %t, %p : i32
      affine.store %s, %tmp[%i] : memref<32xi32>
    }
    affine.for %j = 0 to 32 {
      %v = affine.load %y[%j] : memref<32xi32>
      %a = affine.load %A[%i, %j] : memref<32x32xi32>
      %t = affine.load %tmp[%i] : memref<32xi32>
      %p = arith.muli %a, %t : i32
      %s = arith.addi %v, %p : i32
      affine.store %s, %y[%j] : memref<32xi32>
    }
  }
  return
}
