// RUN: promote-scalars
// a variable is carried through a loop and a condition without an else
// CHECK-NOT: memref.alloca
// CHECK:     affine.for %i = 0 to 8 iter_args(
// CHECK:       scf.if %c -> (i32)
// CHECK:       } else {
func.func @f(%a: memref<8xi32>, %c: i1) -> i32 {
  %sum = memref.alloca() : memref<2xi32>
  %first = affine.load %a[0] : memref<8xi32>
  affine.store %first, %sum[1] : memref<2xi32>
  affine.for %i = 0 to 8 {
    scf.if %c {
      %old = affine.load %sum[1] : memref<2xi32>
      %x = affine.load %a[%i] : memref<8xi32>
      %new = arith.addi %old, %x : i32
      affine.store %new, %sum[1] : memref<2xi32>
    }
  }
  %r = affine.load %sum[1] : memref<2xi32>
  return %r : i32
}
// -----
// memories that are large, indexed by a variable or written by parallel lanes stay
// CHECK: %large = memref.alloca
// CHECK: %indexed = memref.alloca
// CHECK: %shared = memref.alloca
func.func @f(%x: i32) -> (i32, i32, i32) {
  %large = memref.alloca() : memref<65xi32>
  %indexed = memref.alloca() : memref<2xi32>
  %shared = memref.alloca() : memref<i32>
  affine.store %x, %large[0] : memref<65xi32>
  affine.for %i = 0 to 2 {
    affine.store %x, %indexed[%i] : memref<2xi32>
  }
  affine.parallel (%i) = (0) to (2) {
    affine.store %x, %shared[] : memref<i32>
  }
  %p = affine.load %large[0] : memref<65xi32>
  %q = affine.load %indexed[0] : memref<2xi32>
  %r = affine.load %shared[] : memref<i32>
  return %p, %q, %r : i32, i32, i32
}
