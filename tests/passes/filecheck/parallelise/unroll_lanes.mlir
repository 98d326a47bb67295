// RUN: affine-ploop-unparallelize,memory-banking,unroll-lanes,raise-to-affine
// each lane is left with its own bank
// CHECK:      affine.for %i = 0 to 4 {
// CHECK-NEXT:   affine.store %x, %a_bank1[%i]
// CHECK-NEXT:   affine.store %x, %a_bank0[%i + 1]
// CHECK-NEXT: }
func.func @f(%a: memref<10xi32>, %x: i32) {
  affine.parallel (%i) = (1) to (9) {
    affine.store %x, %a[%i] : memref<10xi32>
  } {unparallelize.factor = 2}
  return
}
// -----
// lanes share an inner loop, even one whose range differs between them
// CHECK:     affine.for %i = 0 to 3
// CHECK:     affine.for %j = 0 to {{.*}} iter_args({{.*}}, {{.*}}) -> (i32, i32)
// CHECK-NOT: affine.for
func.func @f(%a: memref<5x5xi32>, %sums: memref<5xi32>, %x: i32) {
  affine.parallel (%i) = (0) to (5) {
    %sum = affine.for %j = 0 to affine_map<(d0) -> (d0)>(%i) iter_args(%s = %x) -> i32 {
      %y = affine.load %a[%i, %j] : memref<5x5xi32>
      %t = arith.addi %s, %y : i32
      affine.yield %t : i32
    }
    affine.store %sum, %sums[%i] : memref<5xi32>
  } {unparallelize.factor = 2}
  return
}
