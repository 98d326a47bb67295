// RUN: simplify-index-switches
// a counter's step decides the switch, wherever the loop starts
// CHECK:     affine.for %i = 3 to 16 step 4 {
// CHECK-NOT: scf.index_switch
// CHECK:     affine.store %x, %b[%i]
// CHECK-NOT: affine.store
func.func @f(%a: memref<16xi32>, %b: memref<16xi32>, %x: i32) {
  affine.for %i = 3 to 16 step 4 {
    %bank = affine.apply affine_map<(d0) -> ((3 * d0 + 1) mod 4)>(%i)
    scf.index_switch %bank
    case 0 { affine.store %x, %a[%i] : memref<16xi32>
      scf.yield }
    case 2 { affine.store %x, %b[%i] : memref<16xi32>
      scf.yield }
    default { affine.store %x, %a[0] : memref<16xi32> }
  }
  return
}
// -----
// a remainder of the counter plus the lane selects on the lane alone
// CHECK: scf.index_switch %lane
func.func @f(%a: memref<16xi32>, %x: i32) {
  %four = arith.constant 4 : index
  affine.for %i = 0 to 16 step 4 {
    affine.parallel (%lane) = (0) to (4) {
      %at = arith.addi %i, %lane : index
      %bank = arith.remui %at, %four : index
      scf.index_switch %bank
      case 1 { affine.store %x, %a[%i + %lane] : memref<16xi32>
        scf.yield }
      default { }
    }
  }
  return
}
// -----
// a larger modulus stays dynamic, without the cases that the step or the range rules out
// CHECK:     scf.index_switch
// CHECK-NOT: case 1
// CHECK:     case 2
// CHECK-NOT: case
// CHECK:     default
func.func @f(%a: memref<16xi32>, %x: i32, %y: i32, %z: i32) {
  affine.for %i = 0 to 16 step 2 {
    %bank = affine.apply affine_map<(d0) -> (d0 mod 4)>(%i)
    %r = scf.index_switch %bank -> i32
    case 1 { scf.yield %z : i32 }
    case 2 { scf.yield %x : i32 }
    case 4 { scf.yield %z : i32 }
    default { scf.yield %y : i32 }
    affine.store %r, %a[%i] : memref<16xi32>
  }
  return
}
// -----
// with no case left it becomes the default, and a switch inside that is simplified too
// CHECK-NOT: scf.index_switch
// CHECK:     affine.store %y, %a[%i]
func.func @f(%a: memref<16xi32>, %x: i32, %y: i32) {
  affine.for %i = 0 to 16 step 2 {
    %r = scf.index_switch %i -> i32
    case 16 { scf.yield %x : i32 }
    default {
      %odd = affine.apply affine_map<(d0) -> (d0 mod 2)>(%i)
      %s = scf.index_switch %odd -> i32
      case 0 { scf.yield %y : i32 }
      default { scf.yield %x : i32 }
      scf.yield %s : i32
    }
    affine.store %r, %a[%i] : memref<16xi32>
  }
  return
}
// -----
// a start that is known only at run time decides nothing
// CHECK: case 0
// CHECK: case 1
func.func @f(%a: memref<16xi32>, %n: index, %x: i32, %y: i32) {
  affine.for %i = %n to 16 step 2 {
    %bank = affine.apply affine_map<(d0) -> (d0 mod 2)>(%i)
    %r = scf.index_switch %bank -> i32
    case 0 { scf.yield %x : i32 }
    case 1 { scf.yield %y : i32 }
    default { scf.yield %x : i32 }
    affine.store %r, %a[0] : memref<16xi32>
  }
  return
}
// -----
// a switch stays in a loop whose bound is only semi-affine
// CHECK: scf.index_switch
func.func @f(%a: memref<4xi32>, %n: index, %x: i32) {
  %two = arith.constant 2 : index
  affine.for %i = 0 to affine_map<()[s0] -> (s0 * s0)>()[%n] {
    %half = arith.floordivsi %i, %two : index
    scf.index_switch %half
    case 1 { affine.store %x, %a[0] : memref<4xi32>
      scf.yield }
    default { }
  }
  return
}
