// RUN: narrow-bounds,simplify
// rows past the memory's end could only be empty, or out of bounds
// CHECK-DAG: [[ROWS:%.*]] = arith.constant 30 : index
// CHECK-DAG: [[COLUMNS:%.*]] = arith.constant 20 : index
// CHECK-DAG: arith.minsi %m, [[ROWS]]
// CHECK-DAG: arith.minsi %n, [[COLUMNS]]
func.func @f(%a: memref<30x41xi32>, %m: index, %n: index, %x: i32) {
  affine.for %i = 0 to %m {
    affine.for %j = 0 to %n {
      affine.store %x, %a[%i, 39 - 2 * %j] : memref<30x41xi32>
    }
  }
  return
}
// -----
// iterations that count, or store elsewhere, all stay
// CHECK-NOT: arith.minsi
func.func @f(%a: memref<2xi32>, %b: memref<i32>, %n: index, %x: i32) -> i32 {
  %r = affine.for %i = 0 to %n iter_args(%s = %x) -> i32 {
    affine.if affine_set<(d0) : (1 - d0 >= 0)>(%i) {
      affine.store %s, %a[%i] : memref<2xi32>
    }
    %t = arith.addi %s, %x : i32
    affine.yield %t : i32
  }
  affine.for %i = 0 to %n {
    affine.if affine_set<(d0) : (1 - d0 >= 0)>(%i) {
      affine.store %x, %a[%i] : memref<2xi32>
    }
    %last = arith.index_cast %i : index to i32
    affine.store %last, %b[] : memref<i32>
  }
  return %r : i32
}
// -----
// clamping never lengthens a loop that was empty
// CHECK: arith.maxsi {{.*}}, %c0
func.func @f(%a: memref<30xi32>, %n: index, %x: i32) {
  %c0 = arith.constant 0 : index
  %none = arith.subi %c0, %n : index
  affine.for %i = 0 to %none {
    affine.store %x, %a[%i - 2] : memref<30xi32>
  }
  return
}
