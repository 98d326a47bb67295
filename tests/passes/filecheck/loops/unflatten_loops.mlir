// RUN: unflatten-loops,simplify
// a quotient and a remainder become counters, and a carried value goes through both loops
// CHECK:      affine.for %n = 0 to 3 iter_args
// CHECK-NEXT:   affine.for %n_rest = 0 to 5 iter_args
// CHECK-NEXT:     affine.load %a[%n_rest, %n]
func.func @f(%a: memref<5x3xi32>, %first: i32) -> i32 {
  %last = affine.for %n = 0 to 15 iter_args(%h = %first) -> i32 {
    %x = affine.load %a[%n mod 5, %n floordiv 5] : memref<5x3xi32>
    %next = arith.subi %x, %h : i32
    affine.yield %next : i32
  }
  return %last : i32
}
// -----
// three dimensions
// CHECK-COUNT-3: affine.for
// CHECK-NOT:     floordiv
func.func @f(%a: memref<24xi32>, %b: memref<4x3x2xi32>) {
  affine.for %n = 0 to 24 {
    %x = affine.load %a[%n] : memref<24xi32>
    affine.store %x, %b[%n mod 4, (%n floordiv 4) mod 3, %n floordiv 12] : memref<4x3x2xi32>
  }
  return
}
// -----
// a last row that is not whole
// CHECK:     affine.for %n = 0 to 14
// CHECK-NOT: affine.for
func.func @f(%a: memref<5x3xi32>, %x: i32) {
  affine.for %n = 0 to 14 {
    affine.store %x, %a[%n mod 5, %n floordiv 5] : memref<5x3xi32>
  }
  return
}
