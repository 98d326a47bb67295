// RUN: affine-ploop-unparallelize,memory-banking
// the two elements of a butterfly differ in one bit, so in parity
// CHECK: %a: memref<16xi32> {banking.xor = [15 : i64]}
func.func @f(%a: memref<16xi32>) {
  %c1 = arith.constant 1 : index
  affine.for %stage = 0 to 4 {
    %bit = arith.shli %c1, %stage : index
    affine.for %i = 0 to 16 {
      %j = arith.xori %i, %bit : index
      %x = affine.load %a[%i] : memref<16xi32>
      %y = memref.load %a[%j] : memref<16xi32>
      %z = arith.subi %x, %y : i32
      affine.store %z, %a[%i] : memref<16xi32>
      memref.store %x, %a[%j] : memref<16xi32>
    }
  }
  return
}
// -----
// indices that run against each other lie in two blocks
// CHECK: {banking.block = [51 : i64]}
func.func @f(%a: memref<101xi32>) {
  affine.for %i = 0 to 50 {
    %x = affine.load %a[%i] : memref<101xi32>
    %y = affine.load %a[100 - %i] : memref<101xi32>
    affine.store %y, %a[%i] : memref<101xi32>
    affine.store %x, %a[100 - %i] : memref<101xi32>
  }
  return
}
// -----
// lanes along the rows and along the columns share diagonal banks
// CHECK: %a: memref<32x32xi32> {banking.diagonal = [{{4|8}} : i64, 32 : i64]}
func.func @f(%a: memref<32x32xi32>, %b: memref<32x32xi32>, %c: memref<32x32xi32>) {
  affine.for %i = 0 to 32 {
    affine.for %j = 0 to 32 {
      %x = affine.load %a[%i, %j] : memref<32x32xi32>
      affine.store %x, %b[%i, %j] : memref<32x32xi32>
    } {unparallelize.factor = 8}
  }
  affine.for %i = 0 to 32 {
    affine.for %j = 0 to 32 {
      %x = affine.load %a[%j, %i] : memref<32x32xi32>
      affine.store %x, %c[%i, %j] : memref<32x32xi32>
    } {unparallelize.factor = 8}
  }
  return
}
// -----
// masks that leave two elements in one place are refused
func.func @f(%a: memref<16xi32> {banking.xor = [3, 3]}) {  // expected-error: masks that each have a bit
  return
}
// -----
// a memory has one kind of banks
func.func @f(%a: memref<16xi32> {banking.block = [8], banking.factors = [2]}) {  // expected-error: banked in one way
  return
}
