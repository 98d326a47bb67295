// A 3 x 3 convolution with no flip and no padding; the sum is carried in iter_args.
func.func @conv2d(%I: memref<32x32xi32>, %K: memref<3x3xi32>, %O: memref<30x30xi32>) {
  %z = arith.constant 0 : i32
  affine.for %i = 0 to 30 {
    affine.for %j = 0 to 30 {
      %r = affine.for %u = 0 to 3 iter_args(%s0 = %z) -> (i32) {
        %q = affine.for %v = 0 to 3 iter_args(%s1 = %s0) -> (i32) {
          %a = affine.load %I[%i + %u, %j + %v] : memref<32x32xi32>
          %b = affine.load %K[%u, %v] : memref<3x3xi32>
          %p = arith.muli %a, %b : i32
          %s = arith.addi %s1, %p : i32
          affine.yield %s : i32
        }
        affine.yield %q : i32
      }
      affine.store %r, %O[%i, %j] : memref<30x30xi32>
    }
  }
  return
}
