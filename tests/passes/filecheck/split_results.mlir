// RUN: split-multi-results
// a shared op is built once, and the side effect stays behind
// CHECK:      %square = arith.muli
// CHECK-NEXT: scf.if %c -> (i32)
// CHECK-NEXT:   scf.yield %square
// CHECK:      scf.if %c -> (i32)
// CHECK-NEXT:   arith.subi %square
// CHECK:      scf.if %c {
// CHECK-NEXT:   memref.store
// CHECK-NOT:  memref.store
func.func @f(%c: i1, %x: i32, %m: memref<i32>) -> (i32, i32) {
  %r:2 = scf.if %c -> (i32, i32) {
    memref.store %x, %m[] : memref<i32>
    %square = arith.muli %x, %x : i32
    %less = arith.subi %square, %x : i32
    scf.yield %square, %less : i32, i32
  } else {
    scf.yield %x, %x : i32, i32
  }
  return %r#0, %r#1 : i32, i32
}
// -----
// without side effects the original goes, as does an unused result
// CHECK:     scf.if %c -> (i32)
// CHECK-NOT: arith.muli
// CHECK-NOT: scf.if
func.func @f(%c: i1, %x: i32, %y: i32) -> i32 {
  %r:2 = scf.if %c -> (i32, i32) {
    %square = arith.muli %x, %x : i32
    scf.yield %y, %square : i32, i32
  } else {
    scf.yield %x, %x : i32, i32
  }
  return %r#0 : i32
}
// -----
// a loaded result, a nested region or no user keeps it whole
// CHECK-COUNT-3: scf.if %c -> (i32, i32)
func.func @f(%c: i1, %x: i32, %m: memref<i32>) -> (i32, i32) {
  %r:2 = scf.if %c -> (i32, i32) {
    %v = memref.load %m[] : memref<i32>
    %w = arith.addi %v, %x : i32
    scf.yield %w, %x : i32, i32
  } else {
    scf.yield %x, %x : i32, i32
  }
  %s:2 = scf.if %c -> (i32, i32) {
    affine.for %i = 0 to 2 {
    }
    scf.yield %x, %x : i32, i32
  } else {
    scf.yield %x, %x : i32, i32
  }
  %t:2 = scf.if %c -> (i32, i32) {
    scf.yield %x, %x : i32, i32
  } else {
    scf.yield %x, %x : i32, i32
  }
  return %r#0, %s#1 : i32, i32
}
