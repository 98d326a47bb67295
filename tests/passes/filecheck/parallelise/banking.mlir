// RUN: affine-ploop-unparallelize,memory-banking
// banks are strided views, and each access is a switch on the lane
// CHECK:      func.func @f(%a: memref<10xi32>, %x: i32)
// CHECK-NEXT: %a_bank0 = memref.subview %a[0] [4] [3]
// CHECK-NEXT: %a_bank1 = memref.subview %a[1] [3] [3]
// CHECK-NEXT: %a_bank2 = memref.subview %a[2] [3] [3]
// CHECK:      scf.index_switch %lane
// CHECK:      affine.store %x, %a_bank2[%i floordiv 3]
func.func @f(%a: memref<10xi32>, %x: i32) {
  affine.parallel (%i) = (0) to (10) {
    affine.store %x, %a[%i] : memref<10xi32>
  } {unparallelize.factor = 3}
  return
}
// -----
// what all lanes share is not banked, and the dimension follows the lanes
// CHECK-NOT: %s_bank
// CHECK:     %a_bank1 = memref.subview %a[1, 0] [2, 6] [2, 1]
// CHECK-NOT: %s_bank
func.func @f(%a: memref<4x6xi32>, %s: memref<6xi32>) {
  affine.for %j = 0 to 6 {
    affine.parallel (%i) = (0) to (4) {
      %x = affine.load %s[%j] : memref<6xi32>
      affine.store %x, %a[%i, %j] : memref<4x6xi32>
    } {unparallelize.factor = 2}
  }
  return
}
// -----
// three neighbours need two banks even without lanes
// CHECK:     %a_bank1 = memref.subview %a[1] [5] [2]
// CHECK-NOT: %b_bank
func.func @f(%a: memref<10xi32>, %b: memref<8xi32>) {
  affine.for %i = 0 to 8 {
    %x = affine.load %a[%i] : memref<10xi32>
    %y = affine.load %a[%i + 1] : memref<10xi32>
    %z = affine.load %a[%i + 2] : memref<10xi32>
    %s = arith.addi %x, %y : i32
    %t = arith.addi %s, %z : i32
    affine.store %t, %b[%i] : memref<8xi32>
  }
  return
}
// -----
// attributes override the choice, for an address that is itself loaded from a bank too
// CHECK-DAG: %a_bank2 = memref.subview %a[2, 0] [1, 2] [3, 1]
// CHECK-DAG: %at_bank1 = memref.subview %at[1] [2] [2]
func.func @f(%a: memref<4x2xi32> {banking.factors = [3], banking.dimensions = [0]},
             %at: memref<4xi2> {banking.factors = 2}, %x: i32) {
  affine.for %i = 0 to 4 {
    %narrow = affine.load %at[%i] : memref<4xi2>
    %row = arith.index_castui %narrow : i2 to index
    %one = arith.constant 1 : index
    memref.store %x, %a[%row, %one] : memref<4x2xi32>
  }
  return
}
// -----
// a dimension that the memory lacks
func.func @f(%x: i32) {
  %m = memref.alloc() {banking.factors = [2], banking.dimensions = [1]} : memref<8xi32> // expected-error: cannot bank dimension 1
  return
}
