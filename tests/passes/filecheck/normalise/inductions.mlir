// RUN: raise-loops,substitute-inductions,simplify,raise-to-affine
// a subscript that steps through a nest is a function of its counters
// CHECK-NOT: iter_args
// CHECK:     affine.store %x, %a[%j * 2 + %i * 8 + 1]
func.func @f(%a: memref<32xi32>, %x: i32) -> i32 {
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %last = affine.for %i = 0 to 4 iter_args(%outer = %one) -> i32 {
    %next = affine.for %j = 0 to 4 iter_args(%k = %outer) -> i32 {
      %at = arith.index_cast %k : i32 to index
      memref.store %x, %a[%at] : memref<32xi32>
      %moved = arith.addi %k, %two : i32
      affine.yield %moved : i32
    }
    affine.yield %next : i32
  }
  return %last : i32
}

// -----
// a counter that is extended for its test counts
// CHECK: affine.for %i = 0 to 200 {
// CHECK-NEXT: affine.store %x, %a[%i]
func.func @f(%a: memref<200xi32>, %x: i32) {
  %zero = arith.constant 0 : i8
  %one = arith.constant 1 : i32
  %end = arith.constant 200 : i32
  scf.while (%i = %zero) : (i8) -> i8 {
    %wide = arith.extui %i : i8 to i32
    %more = arith.cmpi slt, %wide, %end : i32
    scf.condition(%more) %i : i8
  } do {
  ^body(%j: i8):
    %at = arith.index_castui %j : i8 to index
    memref.store %x, %a[%at] : memref<200xi32>
    %wide = arith.extui %j : i8 to i32
    %sum = arith.addi %wide, %one : i32
    %next = arith.trunci %sum : i32 to i8
    scf.yield %next : i8
  }
  return
}
