// RUN: affine-ploop-unparallelize,memory-banking,simplify-index-switches,unroll-lanes
// each lane of a triangular loop with a step is wired to its own bank
// CHECK-NOT: scf.index_switch
// CHECK:     affine.store %x, %a_bank1[
// CHECK-NOT: scf.index_switch
// CHECK:     affine.store %x, %a_bank3[
// CHECK-NOT: affine.store
func.func @f(%a: memref<8x16xi32> {banking.factors = [4], banking.dimensions = [1]}, %x: i32) {
  affine.for %row = 0 to 8 {
    affine.parallel (%i) = (2 * %row) to (15) step (2) {
      affine.store %x, %a[%row, %i + 1] : memref<8x16xi32>
    } {unparallelize.factor = 2}
  }
  return
}
// -----
// with more banks than lanes, each lane keeps only the banks that it can reach
// CHECK:     case 0
// CHECK-NOT: case 1
// CHECK:     case 2
// CHECK-NOT: case
// CHECK:     scf.index_switch
// CHECK-NOT: case 0
// CHECK:     case 1
// CHECK-NOT: case 2
// CHECK:     case 3
func.func @f(%a: memref<16xi32> {banking.factors = [4]}, %x: i32) {
  affine.parallel (%i) = (0) to (16) {
    affine.store %x, %a[%i] : memref<16xi32>
  } {unparallelize.factor = 2}
  return
}
