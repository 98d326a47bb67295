// RUN: affine-ploop-unparallelize
// a factor that divides the trip count needs no guard
// CHECK:      affine.for %i = 0 to 8 step 4 {
// CHECK-NEXT:   affine.parallel (%lane) = (0) to (4) {
// CHECK-NEXT:     affine.store %x, %a[%i + %lane]
func.func @f(%a: memref<8xi32>, %x: i32) {
  affine.parallel (%i) = (0) to (8) {
    affine.store %x, %a[%i] : memref<8xi32>
  } {unparallelize.factor = 4}
  return
}
// -----
// a loop without the attribute is left alone
// CHECK:     affine.parallel (%i) = (0) to (8)
// CHECK-NOT: affine.for
func.func @f(%a: memref<8xi32>, %x: i32) {
  affine.parallel (%i) = (0) to (8) {
    affine.store %x, %a[%i] : memref<8xi32>
  }
  return
}
// -----
// surplus lanes do nothing, and a step spaces the lanes
// CHECK:      affine.for %i = 1 to 20 step 6 {
// CHECK-NEXT:   affine.parallel (%lane) = (0) to (6) step (3) {
// CHECK-NEXT:     affine.if
func.func @f(%a: memref<24xi32>, %x: i32) {
  affine.parallel (%i) = (1) to (20) step (3) {
    affine.store %x, %a[%i] : memref<24xi32>
  } {unparallelize.factor = 2}
  return
}
// -----
// a switch on a modulus that divides the factor selects on the lane alone
// CHECK:      [[BANK:%.*]] = affine.apply affine_map<(d0) -> ((d0 * 3 + 1) mod 2)>(%lane)
// CHECK-NEXT: scf.index_switch [[BANK]]
func.func @f(%a: memref<16xi32>, %b: memref<16xi32>, %x: i32) {
  affine.parallel (%i) = (3) to (15) {
    %bank = affine.apply affine_map<(d0) -> ((3 * d0) mod 2)>(%i)
    scf.index_switch %bank
    case 0 { affine.store %x, %a[%i] : memref<16xi32>
      scf.yield }
    default { affine.store %x, %b[%i] : memref<16xi32> }
  } {unparallelize.factor = 4}
  return
}
// -----
// any other switch stays dynamic
// CHECK: affine.apply affine_map<(d0, d1) -> ((d0 + d1) mod 3)>(%i, %lane)
func.func @f(%a: memref<16xi32>, %x: i32) {
  affine.parallel (%i) = (0) to (16) {
    %bank = affine.apply affine_map<(d0) -> (d0 mod 3)>(%i)
    scf.index_switch %bank
    case 0 { affine.store %x, %a[%i] : memref<16xi32>
      scf.yield }
    default { }
  } {unparallelize.factor = 2}
  return
}
// -----
// a start that moves is rounded down, so that the switch still resolves
// CHECK: affine.for %j = affine_map<(d0) -> ((d0 floordiv 4) * 4)>(%i) to 10 step 4
// CHECK: affine.if
// CHECK: scf.index_switch %lane
func.func @f(%a: memref<10x10xi32>, %x: i32) {
  affine.for %i = 0 to 10 {
    affine.parallel (%j) = (%i) to (10) {
      %bank = affine.apply affine_map<(d0) -> (d0 mod 4)>(%j)
      scf.index_switch %bank
      case 1 { affine.store %x, %a[%i, %j] : memref<10x10xi32>
        scf.yield }
      default { }
    } {unparallelize.factor = 4}
  }
  return
}
// -----
// every expression of a max or a min counts
// CHECK: affine.for %j = max {{.*}} to min {{.*}} step 2
func.func @f(%a: memref<12x12xi32>, %x: i32) {
  affine.for %i = 0 to 12 {
    affine.parallel (%j) = (max(2, %i - 3)) to (min(9, %i + 1)) {
      affine.store %x, %a[%i, %j] : memref<12x12xi32>
    } {unparallelize.factor = 2}
  }
  return
}
// -----
// an array gives each variable its own factor
// CHECK:      affine.for %i = 0 to 4 step 2 {
// CHECK-NEXT:   affine.for %j = 0 to 6 step 3 {
// CHECK-NEXT:     affine.parallel ({{.*}}) = (0, 0) to (2, 3)
func.func @f(%a: memref<4x6xi32>, %x: i32) {
  affine.parallel (%i, %j) = (0, 0) to (4, 6) {
    affine.store %x, %a[%i, %j] : memref<4x6xi32>
  } {unparallelize.factor = [2, 3]}
  return
}
// -----
// a reduction has a partial result for each lane
// CHECK: affine.for %i = 0 to 7 step 4 iter_args
// CHECK: affine.parallel (%lane) = (0) to (4) reduce ("muli")
// CHECK: arith.muli
func.func @f(%a: memref<7xi32>) -> i32 {
  %r = affine.parallel (%i) = (0) to (7) reduce ("muli") -> i32 {
    %x = affine.load %a[%i] : memref<7xi32>
    affine.yield %x : i32
  } {unparallelize.factor = 4}
  return %r : i32
}
// -----
// the lanes of a reduction that affine.parallel cannot name are a for loop
// CHECK: affine.for %lane = 0 to 2 iter_args
// CHECK: tepal.lane_loop
func.func @f(%a: memref<7xi32>, %least: i32) -> i32 {
  %r = affine.for %i = 0 to 7 iter_args(%best = %least) -> i32 {
    %x = affine.load %a[%i] : memref<7xi32>
    %next = arith.maxsi %best, %x : i32
    affine.yield %next : i32
  } {unparallelize.factor = 2}
  return %r : i32
}
// -----
// iterations that conflict stay in order, with the reason
// CHECK:     affine.for %i = 0 to 7 {
// CHECK-NOT: affine.parallel
// CHECK:     tepal.note = "no lanes: iterations conflict at lines 8 and 9"
// no-comparison: the reference run refuses the claim
func.func @f(%a: memref<8xi32>) {
  affine.parallel (%i) = (0) to (7) {
    %x = affine.load %a[%i] : memref<8xi32>
    affine.store %x, %a[%i + 1] : memref<8xi32>
  } {unparallelize.factor = 2}
  return
}
// -----
// a for loop gets no lanes where a view could hide a conflict
// CHECK: tepal.note = "no lanes: calls, views
func.func @f(%a: memref<8xi32>) {
  %rest = memref.subview %a[1] [7] [1] : memref<8xi32> to memref<7xi32, strided<[1], offset: 1>>
  affine.for %i = 0 to 7 {
    %x = affine.load %a[%i] : memref<8xi32>
    affine.store %x, %rest[%i] : memref<7xi32, strided<[1], offset: 1>>
  } {unparallelize.factor = 2}
  return
}
// -----
// too many lanes
func.func @f(%a: memref<4096xi32>, %x: i32) {
  affine.parallel (%i) = (0) to (4096) { // expected-error: asks for 2048 lanes
    affine.store %x, %a[%i] : memref<4096xi32>
  } {unparallelize.factor = 2048}
  return
}
