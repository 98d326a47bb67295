// RUN: lower-mod
// an unsigned matrix is masked into a fresh memory
// CHECK:      @f(%m: memref<3x4xi8>) -> memref<3x4xi8>
// CHECK:      %[[R:.*]] = memref.alloc() : memref<3x4xi8>
// CHECK:      %[[MASK:.*]] = arith.constant 7 : i8
// CHECK-NEXT: %[[X:.*]] = arith.andi %{{.*}}, %[[MASK]]
// CHECK-NEXT: affine.store %[[X]], %[[R]]
func.func @f(%m: !daphne.Matrix<3x4xui8>) -> !daphne.Matrix<3x4xui8> {
  %d = "daphne.constant"() {value = 8 : ui8} : () -> ui8
  %r = "daphne.ewMod"(%m, %d) : (!daphne.Matrix<3x4xui8>, ui8) -> !daphne.Matrix<3x4xui8>
  return %r : !daphne.Matrix<3x4xui8>
}
// -----
// run-time divisors keep the remainder of their own type
// CHECK: arith.remsi
// CHECK: arith.remui
// CHECK: arith.remf
!s = !daphne.Matrix<2x2xsi32>
!u = !daphne.Matrix<2x2xui64>
!f = !daphne.Matrix<2x2xf32>
func.func @f(%a: !s, %d: si32, %b: !u, %e: !u, %c: !f, %g: f32) -> (!s, !u, !f) {
  %x = "daphne.ewMod"(%a, %d) : (!s, si32) -> !s
  %y = "daphne.ewMod"(%b, %e) : (!u, !u) -> !u
  %z = "daphne.ewMod"(%c, %g) : (!f, f32) -> !f
  return %x, %y, %z : !s, !u, !f
}
// -----
// a signed remainder corrects its mask, unless the dividend cannot be negative
// CHECK:     arith.shrsi %x
// CHECK:     arith.subi
// CHECK:     %wide = arith.extui
// CHECK-NOT: arith.shrsi
// CHECK:     arith.andi %wide
func.func @f(%x: i32, %y: i8) -> (i32, i32) {
  %eight = arith.constant 8 : i32
  %r = arith.remsi %x, %eight : i32
  %wide = arith.extui %y : i8 to i32
  %s = arith.remsi %wide, %eight : i32
  return %r, %s : i32, i32
}
// -----
// the remainder of an induction variable is a counter that wraps
// CHECK:     affine.for %i = 1 to 20 step 2 iter_args(%remainder = %{{.*}}) -> (i3)
// CHECK-NOT: arith.muli
// CHECK:     arith.select
func.func @f(%a: memref<20xindex>) {
  %five = arith.constant 5 : index
  affine.for %i = 1 to 20 step 2 {
    %r = arith.remui %i, %five : index
    affine.store %r, %a[%i] : memref<20xindex>
  }
  return
}
// -----
// divisions leave the maps of accesses and conditions
// CHECK-NOT: {{ mod }}
// CHECK:     scf.if
// CHECK:     memref.store
func.func @f(%a: memref<4xi32>, %x: i32) {
  affine.for %i = 0 to 20 {
    affine.if affine_set<(d0) : (d0 mod 7 == 3)>(%i) {
      affine.store %x, %a[%i mod 4] : memref<4xi32>
    }
  }
  return
}
// -----
// a matrix by zero
func.func @f(%m: !daphne.Matrix<3x4xsi8>) -> !daphne.Matrix<3x4xsi8> {
  %d = "daphne.constant"() {value = 0 : si8} : () -> si8
  %r = "daphne.ewMod"(%m, %d) : (!daphne.Matrix<3x4xsi8>, si8) -> !daphne.Matrix<3x4xsi8> // expected-error: the constant 0
  return %r : !daphne.Matrix<3x4xsi8>
}
