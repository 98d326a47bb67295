// RUN: unroll-recurrences{factor=2},simplify
// a recurrence with time to spare does two steps in an iteration
// CHECK:         affine.for {{.*}} = 0 to 128 iter_args(
// CHECK-COUNT-2:   affine.load %data
func.func @f(%data: memref<256xi32>, %seed: i32) -> i32 {
  %one = arith.constant 1 : i32
  %hash = affine.for %i = 0 to 256 iter_args(%state = %seed) -> i32 {
    %word = affine.load %data[%i] : memref<256xi32>
    %half = arith.shrui %state, %one : i32
    %next = arith.xori %half, %word : i32
    affine.yield %next : i32
  }
  return %hash : i32
}
// -----
// one that waits for a multiplier would gain nothing
// CHECK: affine.for %i = 0 to 256
func.func @f(%data: memref<256xi32>, %seed: i32) -> i32 {
  %hash = affine.for %i = 0 to 256 iter_args(%state = %seed) -> i32 {
    %word = affine.load %data[%i] : memref<256xi32>
    %square = arith.muli %state, %state : i32
    %next = arith.xori %square, %word : i32
    affine.yield %next : i32
  }
  return %hash : i32
}
