func.func @f(%a: memref<8x8xi32>, %flat: memref<64xi32>, %n: index) -> (i32, i8, i32, i32, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c-4_i32 = arith.constant -4 : i32
  %r:2 = scf.parallel (%i, %j) = (%c0, %c1) to (%n, %n) step (%c1, %c2) init (%c-4_i32, %c-4_i32) -> (i32, i32) {
    %x.y = memref.load %a[%i, %j] : memref<8x8xi32>
    scf.reduce(%x.y, %x.y : i32, i32) {
    ^bb0(%p: i32, %q: i32):
      %s = arith.addi %p, %q : i32
      scf.reduce.return %s : i32
    }, {
    ^bb0(%p: i32, %q: i32):
      %s = arith.maxsi %p, %q : i32
      scf.reduce.return %s : i32
    }
  }
  scf.parallel (%i) = (%c0) to (%n) step (%c2) {
    memref.store %r#0, %flat[%i] : memref<64xi32>
  }
  scf.forall (%i, %j) in (2, %n) {
    memref.store %r#1, %a[%i, %j] : memref<8x8xi32>
  }
  scf.forall (%i) = (%n) to (20) step (5) {
    memref.store %c-4_i32, %flat[%i] : memref<64xi32>
  }
  %from = arith.constant 120 : i8
  %to = arith.constant 140 : i8
  %by = arith.constant 7 : i8
  %narrow = scf.for unsigned %i = %from to %to step %by iter_args(%s = %by) -> i8 : i8 {
    %t = arith.minsi %s, %i : i8
    scf.yield %t : i8
  }
  %swapped:2 = scf.for %i = %c0 to %n step %c1 iter_args(%p = %r#0, %q = %r#1) -> (i32, i32) {
    scf.yield %q, %p : i32, i32
  }
  %big = arith.cmpi sgt, %n, %c2 : index
  %chosen = scf.if %big -> i32 {
    %s = scf.index_switch %n -> i32
    case 2 { scf.yield %r#0 : i32 }
    case 7 { scf.yield %c-4_i32 : i32 }
    default { scf.yield %r#1 : i32 }
    scf.yield %s : i32
  } else {
    scf.yield %r#0 : i32
  }
  scf.index_switch %n
  case 1 { scf.yield }
  default {
    memref.store %chosen, %flat[%c1] : memref<64xi32>
    scf.yield
  }
  scf.while : () -> () {
    %x = memref.load %flat[%c1] : memref<64xi32>
    %more = arith.cmpi slt, %x, %r#1 : i32
    scf.condition(%more)
  } do {
    %x = memref.load %flat[%c1] : memref<64xi32>
    %y = arith.subi %x, %c-4_i32 : i32
    memref.store %y, %flat[%c1] : memref<64xi32>
    scf.yield
  }
  scf.execute_region {
    memref.store %chosen, %flat[%c2] : memref<64xi32>
    scf.yield
  }
  %region = scf.execute_region -> i32 {
    cf.cond_br %big, ^done(%r#1 : i32), ^done(%r#0 : i32)
  ^done(%v: i32):
    scf.yield %v : i32
  }
  return %r#0, %narrow, %swapped#0, %chosen, %region : i32, i8, i32, i32, i32
}
