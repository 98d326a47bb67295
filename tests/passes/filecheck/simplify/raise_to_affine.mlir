// RUN: hoist-invariants,raise-to-affine,check-bounds
// loops count by one, and conditions and accesses become affine
// CHECK:      %scale = affine.load %k[0]
// CHECK-NEXT: affine.for %i = 0 to 8 {
// CHECK-NEXT:   affine.if
// CHECK-NEXT:     affine.store %scale, %a[%i * 2 + 1]
func.func @f(%a: memref<12xi32>, %k: memref<1xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c12 = arith.constant 12 : index
  %c16 = arith.constant 16 : index
  scf.for %i = %c0 to %c16 step %c2 {
    %j = arith.addi %i, %c1 : index
    %scale = memref.load %k[%c0] : memref<1xi32>
    %inside = arith.cmpi ult, %j, %c12 : index
    scf.if %inside {
      memref.store %scale, %a[%j] : memref<12xi32>
    }
  }
  return
}
// -----
// an access that only data could take out of bounds is accepted, and a division stays behind its guard
// CHECK:      scf.if
// CHECK-NEXT:   arith.divsi
// no-comparison: random inputs may take the branch
func.func @f(%a: memref<4xi32>, %c: i1, %x: i32, %y: i32) {
  affine.for %i = 0 to 5 {
    scf.if %c {
      %q = arith.divsi %x, %y : i32
      affine.store %q, %a[%i] : memref<4xi32>
    }
  }
  return
}
// -----
// a corner of a triangle is out of bounds
func.func @f(%a: memref<4x4xi32>, %x: i32) {
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to affine_map<(d0) -> (d0 + 2)>(%i) {
      affine.store %x, %a[%i, %j] : memref<4x4xi32> // expected-error: index 4 in dimension 1
    }
  }
  return
}
