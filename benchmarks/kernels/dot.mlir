// The inner product of two vectors.
func.func @dot(%A: memref<1024xi32>, %B: memref<1024xi32>) -> i32 {
  %z = arith.constant 0 : i32
  %r = affine.for %i = 0 to 1024 iter_args(%acc = %z) -> (i32) {
    %a = affine.load %A[%i] : memref<1024xi32>
    %b = affine.load %B[%i] : memref<1024xi32>
    %p = arith.muli %a, %b : i32
    %s = arith.addi %acc, %p : i32
    affine.yield %s : i32
  }
  return %r : i32
}
