// RUN: simplify
// constants fold, identities vanish and repeated ops merge
// CHECK:      %[[S:.*]] = arith.addi %x, %y
// CHECK-NEXT: %[[P:.*]] = arith.muli %[[S]], %[[S]]
// CHECK-NEXT: return %[[P]]
func.func @f(%x: i32, %y: i32) -> i32 {
  %two = arith.constant 2 : i32
  %one = arith.divui %two, %two : i32
  %same = arith.muli %one, %x : i32
  %a = arith.addi %same, %y : i32
  %b = arith.addi %y, %x : i32
  %r = arith.muli %a, %b : i32
  return %r : i32
}
// -----
// adding a positive zero is no identity, since it changes -0
// CHECK:     arith.addf %x
// CHECK-NOT: arith.subf
func.func @f(%x: f32) -> f32 {
  %zero = arith.constant 0.0 : f32
  %sum = arith.addf %x, %zero : f32
  %r = arith.subf %sum, %zero : f32
  return %r : f32
}
// -----
// a guarded division stays under its guard
// CHECK:      scf.if
// CHECK-NEXT:   arith.divui
func.func @f(%x: i32, %y: i32, %c: i1) -> i32 {
  %r = scf.if %c -> i32 {
    %q = arith.divui %x, %y : i32
    scf.yield %q : i32
  } else {
    scf.yield %x : i32
  }
  return %r : i32
}
// -----
// known branches and loops of no trips or one go, and a nest keeps its factor
// CHECK-NOT:  scf.
// CHECK:      affine.for %j = 0 to 4
// CHECK-NEXT:   affine.store
// CHECK-NEXT: } {tepal.factor = 2 : i64}
// CHECK-NEXT: return
func.func @f(%a: memref<4x4xi32>, %x: i32) {
  affine.for %i = 2 to 3 {
    scf.index_switch %i
    case 2 {
      affine.for %j = 0 to 4 {
        affine.store %x, %a[%i, %j] : memref<4x4xi32>
      }
      scf.yield
    }
    default {
      affine.store %x, %a[0, 0] : memref<4x4xi32>
    }
  } {tepal.factor = 2}
  affine.for %i = 3 to 3 {
    affine.store %x, %a[%i, %i] : memref<4x4xi32>
  }
  return
}
// -----
// unchanging and unused carried values go, and so does a memory that is only written
// CHECK-NOT:  memref.alloc
// CHECK:      iter_args(%sum = %x) -> (i32)
// CHECK-NEXT:   arith.addi %sum, %x
// CHECK-NEXT:   affine.yield
func.func @f(%x: i32) -> i32 {
  %m = memref.alloc() : memref<100xi32>
  %r:3 = affine.for %i = 0 to 4 iter_args(%fixed = %x, %sum = %x, %dead = %x) -> (i32, i32, i32) {
    %next = arith.addi %sum, %fixed : i32
    %square = arith.muli %dead, %dead : i32
    affine.store %square, %m[%i] : memref<100xi32>
    affine.yield %fixed, %next, %square : i32, i32, i32
  }
  return %r#1 : i32
}
// -----
// only a constant global is read at compile time
// CHECK:     arith.constant -7 : i16
// CHECK-NOT: get_global @table
// CHECK:     get_global @state
memref.global "private" constant @table : memref<2x2xi16> = dense<[[1, 2], [-7, 4]]>
memref.global "private" @state : memref<1xi16> = dense<5>
func.func @f() -> (i16, i16) {
  %t = memref.get_global @table : memref<2x2xi16>
  %s = memref.get_global @state : memref<1xi16>
  %x = affine.load %t[1, 0] : memref<2x2xi16>
  %y = affine.load %s[0] : memref<1xi16>
  return %x, %y : i16, i16
}
// -----
// float ops on a choice among constants are worked out for each
// CHECK-NOT: arith.mulf
// CHECK:     arith.constant 6.0
// CHECK-NOT: arith.mulf
// CHECK:     arith.select %c
// CHECK-NOT: arith.mulf
func.func @f(%c: i1) -> f32 {
  %two = arith.constant 2.0 : f32
  %three = arith.constant 3.0 : f32
  %x = arith.select %c, %two, %three : f32
  %y = arith.select %c, %three, %three : f32
  %z = arith.mulf %x, %y : f32
  return %z : f32
}
