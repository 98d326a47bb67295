// RUN: unroll-loops{factor=4},simplify
// a delay line becomes carried values, and its taps one body
// CHECK:     affine.for %n = 0 to 64 iter_args(
// CHECK-NOT:   affine.for
// CHECK:       affine.store {{.*}}, %y[%n]
func.func @f(%x: memref<64xi32>, %y: memref<64xi32>, %z: memref<4xi32>) {
  %zero = arith.constant 0 : i32
  affine.for %n = 0 to 64 {
    affine.for %k = 0 to 3 {
      %older = affine.load %z[2 - %k] : memref<4xi32>
      affine.store %older, %z[3 - %k] : memref<4xi32>
    }
    %new = affine.load %x[%n] : memref<64xi32>
    affine.store %new, %z[0] : memref<4xi32>
    %sum = affine.for %k = 0 to 4 iter_args(%total = %zero) -> i32 {
      %tap = affine.load %z[%k] : memref<4xi32>
      %next = arith.addi %total, %tap : i32
      affine.yield %next : i32
    }
    affine.store %sum, %y[%n] : memref<64xi32>
  }
  return
}
// -----
// a loop with more steps than the factor stays
// CHECK: affine.for %k = 0 to 5
func.func @f(%x: memref<64xi32>, %seed: i32) {
  affine.for %n = 0 to 64 {
    %word = affine.load %x[%n] : memref<64xi32>
    %mixed = affine.for %k = 0 to 5 iter_args(%value = %word) -> i32 {
      %half = arith.shrui %value, %seed : i32
      %next = arith.xori %half, %word : i32
      affine.yield %next : i32
    }
    affine.store %mixed, %x[%n] : memref<64xi32>
  }
  return
}
