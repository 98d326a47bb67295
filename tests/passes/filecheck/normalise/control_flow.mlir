// RUN: select-top,inline,structure-cf,expand-ops,legalise-affine,sequence-parallel,promote-scalars,simplify,raise-loops,simplify
// a nest written with branches becomes for loops
// CHECK:      scf.for %i = %{{.*}} to %{{.*}} step %{{.*}} {
// CHECK-NEXT:   scf.for %j = %{{.*}} to %i step %{{.*}} {
// CHECK-NEXT:     memref.store %x, %a[%i, %j]
// CHECK-NEXT:   }
// CHECK-NEXT: }
// CHECK-NEXT: return
func.func @f(%a: memref<4x4xi32>, %x: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  cf.br ^rows(%c0 : index)
^rows(%i: index):
  %done = arith.cmpi sge, %i, %c4 : index
  cf.cond_br %done, ^exit, ^columns(%c0 : index)
^columns(%j: index):
  %more = arith.cmpi slt, %j, %i : index
  cf.cond_br %more, ^body, ^next
^body:
  cf.assert %more, "in range"
  memref.store %x, %a[%i, %j] : memref<4x4xi32>
  %j1 = arith.addi %j, %c1 : index
  cf.br ^columns(%j1 : index)
^next:
  %i1 = arith.addi %i, %c1 : index
  cf.br ^rows(%i1 : index)
^exit:
  return
}
// -----
// a do-while around a condition becomes a for loop
// CHECK-NOT:  scf.while
// CHECK:      scf.for %i = %{{.*}} to %{{.*}} step %{{.*}} {
// CHECK:        scf.if
// CHECK-NEXT:     memref.store %x, %a[%i]
// CHECK-NEXT:   }
// CHECK-NEXT: }
func.func @f(%a: memref<8xi32>, %x: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  cf.br ^top(%c0 : index)
^top(%i: index):
  %v = memref.load %a[%i] : memref<8xi32>
  %less = arith.cmpi slt, %v, %x : i32
  cf.cond_br %less, ^raise, ^latch
^raise:
  memref.store %x, %a[%i] : memref<8xi32>
  cf.br ^latch
^latch:
  %next = arith.addi %i, %c1 : index
  %more = arith.cmpi ne, %next, %c8 : index
  cf.cond_br %more, ^top(%next : index), ^exit
^exit:
  return
}
// -----
// a C loop that counts down in a variable, and reloads its bound
// CHECK-NOT: memref.alloca
// CHECK:     affine.load %low[]
// CHECK:     scf.for %i
func.func @f(%a: memref<8xi32>, %low: memref<i2>) {
  %one = arith.constant 1 : i32
  %seven = arith.constant 7 : i32
  %i = memref.alloca() : memref<i32>
  affine.store %seven, %i[] : memref<i32>
  scf.while : () -> () {
    %v = affine.load %i[] : memref<i32>
    %n = affine.load %low[] : memref<i2>
    %bound = arith.extui %n : i2 to i32
    %more = arith.cmpi sge, %v, %bound : i32
    scf.condition(%more)
  } do {
    %v = affine.load %i[] : memref<i32>
    %at = arith.index_cast %v : i32 to index
    memref.store %v, %a[%at] : memref<8xi32>
    %next = arith.subi %v, %one : i32
    affine.store %next, %i[] : memref<i32>
    scf.yield
  }
  return
}
// -----
// a loop that changes its own bound is not counted
// CHECK: scf.while
func.func @f(%n: memref<i8>) -> i8 {
  %zero = arith.constant 0 : i8
  %one = arith.constant 1 : i8
  %r = scf.while (%i = %zero) : (i8) -> i8 {
    %bound = affine.load %n[] : memref<i8>
    %more = arith.cmpi ult, %i, %bound : i8
    scf.condition(%more) %i : i8
  } do {
  ^bb0(%i: i8):
    affine.store %one, %n[] : memref<i8>
    %next = arith.addi %i, %one : i8
    scf.yield %next : i8
  }
  return %r : i8
}
// -----
// a body inside the test, as MLIR lifts branches, is counted too
// CHECK-NOT: scf.if
// CHECK:     scf.for %i
// CHECK-NOT: scf.if
func.func @f(%a: memref<8xi32>, %x: i32) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %yes = arith.constant 1 : i32
  %no = arith.constant 0 : i32
  %poison = ub.poison : index
  %r:2 = scf.while (%i = %c0) : (index) -> (index, index) {
    %more = arith.cmpi slt, %i, %c8 : index
    %s:2 = scf.if %more -> (index, i32) {
      memref.store %x, %a[%i] : memref<8xi32>
      %next = arith.addi %i, %c1 : index
      scf.yield %next, %yes : index, i32
    } else {
      scf.yield %poison, %no : index, i32
    }
    %again = arith.trunci %s#1 : i32 to i1
    scf.condition(%again) %s#0, %i : index, index
  } do {
  ^bb0(%next: index, %last: index):
    scf.yield %next : index
  }
  return %r#1 : index
}
// -----
// narrow and unsigned for loops count in index
// CHECK-NOT: unsigned
// CHECK:     scf.for %i
// CHECK:       arith.index_cast %i : index to i8
func.func @f(%x: i8) -> i8 {
  %from = arith.constant 120 : i8
  %to = arith.constant 140 : i8
  %by = arith.constant 3 : i8
  %r = scf.for unsigned %i = %from to %to step %by iter_args(%sum = %x) -> (i8) : i8 {
    %next = arith.addi %sum, %i : i8
    scf.yield %next : i8
  }
  return %r : i8
}
// -----
// a callee with two returns, whose symbol becomes a loaded value
// CHECK:     func.func @f
// CHECK:     scf.for %k
// CHECK-NOT: call
func.func private @fill(%a: memref<8xi32>, %n: index, %x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %negative = arith.cmpi slt, %x, %zero : i32
  cf.cond_br %negative, ^early, ^work
^early:
  return %zero : i32
^work:
  affine.for %k = 0 to %n {
    affine.store %x, %a[%k] : memref<8xi32>
  }
  return %x : i32
}
func.func @f(%a: memref<8xi32>, %counts: memref<4xi3>, %xs: memref<4xi32>) {
  affine.for %i = 0 to 4 {
    %count = affine.load %counts[%i] : memref<4xi3>
    %n = arith.index_castui %count : i3 to index
    %x = affine.load %xs[%i] : memref<4xi32>
    %r = func.call @fill(%a, %n, %x) : (memref<8xi32>, index, i32) -> i32
    affine.store %r, %xs[%i] : memref<4xi32>
  }
  return
}
// -----
// semi-affine indices and run-time bases become arithmetic
// CHECK:     arith.muli
// CHECK:     memref.store
// CHECK-NOT: linearize
func.func @f(%a: memref<64xindex>, %size: i2) {
  %c1 = arith.constant 1 : index
  %wide = arith.index_castui %size : i2 to index
  %n = arith.addi %wide, %c1 : index
  affine.for %i = -4 to 4 {
    %d:3 = affine.delinearize_index %i into (%n, 2) : index, index, index
    %v = affine.linearize_index [%d#2, %d#1, %d#0] by (2, %n, 5) : index
    %w = affine.apply affine_map<(d0, d1)[s0] -> (d0 mod s0 + d0 ceildiv s0 * 8 + d1 * 64)>(%i, %v)[%n]
    affine.store %w, %a[(%i + 4) * symbol(%n)] : memref<64xindex>
  }
  return
}
// -----
// a parallel float reduction may be reordered, and settings reach the right loops
// CHECK:     affine.for %i = 0 to 2 iter_args
// CHECK:       affine.for %j = 0 to 3 iter_args
// CHECK:         arith.addf {{.*}} fastmath<reassoc>
// CHECK:       } {unparallelize.factor = 3 : i64}
// CHECK:     } {tepal.factor = 2 : i64}
// CHECK-NOT: parallel
func.func @f(%a: memref<2x3xf32>, %x: f32) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %r = scf.parallel (%i, %j) = (%c0, %c0) to (%c2, %c3) step (%c1, %c1) init (%x) -> f32 {
    %v = memref.load %a[%i, %j] : memref<2x3xf32>
    scf.reduce(%v : f32) {
    ^bb0(%p: f32, %q: f32):
      %sum = arith.addf %p, %q : f32
      scf.reduce.return %sum : f32
    }
  } {unparallelize.factor = 3, tepal.factor = 2}
  %s = affine.parallel (%i) = (0) to (3) reduce ("maximumf") -> f32 {
    %v = affine.load %a[0, %i] : memref<2x3xf32>
    affine.yield %v : f32
  }
  return %r, %s : f32, f32
}
// -----
// a forall with a factor becomes affine.parallel
// CHECK: affine.parallel (%i) = (0) to (8)
// CHECK:   memref.load
// CHECK:   arith.addi
// CHECK: } {unparallelize.factor = 4 : i64}
func.func @f(%a: memref<8xi32>, %x: i32) {
  scf.forall (%i) in (8) {
    memref.alloca_scope {
      %old = memref.atomic_rmw addi %x, %a[%i] : (i32, memref<8xi32>) -> i32
    }
  } {unparallelize.factor = 4}
  return
}
// -----
// code that never returns
func.func @f() { // expected-error: ever returns
  cf.br ^spin
^spin:
  cf.br ^spin
}
