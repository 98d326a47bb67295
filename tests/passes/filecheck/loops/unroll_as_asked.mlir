// RUN: unroll-as-asked,simplify
// a request is honoured at factor 1
// CHECK-NOT:     affine.for
// CHECK-COUNT-3: affine.store
func.func @f(%a: memref<3xi32>, %x: i32) {
  affine.for %i = 0 to 3 {
    affine.store %x, %a[%i] : memref<3xi32>
  } {tepal.unroll = 1}
  return
}
// -----
// a large array cannot be registers
func.func @f(%a: memref<65xi32> {tepal.storage = "registers"}, %x: i32) {
  affine.for %i = 0 to 65 {
    affine.store %x, %a[%i] : memref<65xi32>  // expected-error: at most 64 can be registers
  }
  return
}
