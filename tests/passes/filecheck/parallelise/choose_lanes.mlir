// RUN: regroup,promote-accumulators,simplify,choose-lanes{factor=4}
// an accumulator moves to a register, and its sum gets the lanes
// CHECK:      affine.for %k = 0 to 8 iter_args([[SUM:%.*]] = %first)
// CHECK-NOT:    %c[
// CHECK:      } {unparallelize.factor = 4
// CHECK-NEXT: affine.store {{.*}}, %c[0]
func.func @f(%a: memref<8xi32>, %c: memref<1xi32>, %first: i32) {
  affine.store %first, %c[0] : memref<1xi32>
  affine.for %k = 0 to 8 {
    %s = affine.load %c[0] : memref<1xi32>
    %x = affine.load %a[%k] : memref<8xi32>
    %t = arith.addi %s, %x : i32
    affine.store %t, %c[0] : memref<1xi32>
  }
  return
}
// -----
// a word that the loop also reaches by another index stays in memory
// CHECK-NOT: iter_args
// CHECK:     no lanes: iterations conflict
func.func @f(%a: memref<8xi32>) {
  affine.for %k = 0 to 8 {
    %s = affine.load %a[3] : memref<8xi32>
    %x = affine.load %a[%k] : memref<8xi32>
    %t = arith.addi %s, %x : i32
    affine.store %t, %a[3] : memref<8xi32>
  }
  return
}
// -----
// a running sum that is also stored is a scan
// CHECK: unparallelize.factor
func.func @f(%a: memref<8xi32>, %first: i32) {
  %r = affine.for %k = 0 to 8 iter_args(%s = %first) -> i32 {
    %x = affine.load %a[%k] : memref<8xi32>
    %t = arith.addi %s, %x : i32
    affine.store %t, %a[%k] : memref<8xi32>
    affine.yield %t : i32
  }
  return
}
// -----
// a float sum keeps its order
// CHECK: no lanes: s is a recurrence
func.func @f(%a: memref<8xf32>, %first: f32) -> f32 {
  %r = affine.for %k = 0 to 8 iter_args(%s = %first) -> f32 {
    %x = affine.load %a[%k] : memref<8xf32>
    %t = arith.addf %s, %x : f32
    affine.yield %t : f32
  }
  return %r : f32
}
// -----
// a comparison and a select are a maximum, and the carried value comes last
// CHECK:      [[BOTH:%.*]] = arith.maxsi %x, %y
// CHECK-NEXT: arith.maxsi [[BOTH]], %s
// CHECK:      unparallelize.factor = 4
func.func @f(%a: memref<8xi32>, %b: memref<8xi32>, %first: i32) -> i32 {
  %r = affine.for %k = 0 to 8 iter_args(%s = %first) -> i32 {
    %x = affine.load %a[%k] : memref<8xi32>
    %y = affine.load %b[%k] : memref<8xi32>
    %less = arith.cmpi slt, %s, %x : i32
    %t = arith.select %less, %x, %s : i32
    %u = arith.maxsi %t, %y : i32
    affine.yield %u : i32
  }
  return %r : i32
}
// -----
// lanes come from two loops where neither is long enough
// CHECK: } {unparallelize.factor = 2
// CHECK: } {unparallelize.factor = 2
func.func @f(%a: memref<2x2xi32>, %x: i32) {
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 2 {
      affine.store %x, %a[%i, %j] : memref<2x2xi32>
    }
  }
  return
}
