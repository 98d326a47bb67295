// RUN: reduce-remainders{affine=false}
// affine maps can be left alone
// CHECK: arith.andi
// CHECK: affine.store %{{.*}}, %a[%i mod 3]
func.func @f(%a: memref<3xi32>, %x: i32) {
  %four = arith.constant 4 : i32
  %r = arith.remui %x, %four : i32
  affine.for %i = 0 to 20 {
    affine.store %r, %a[%i mod 3] : memref<3xi32>
  }
  return
}
