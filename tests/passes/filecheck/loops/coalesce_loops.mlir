// RUN: coalesce-loops,shift-powers,simplify
// groups of a power of two become one loop, with shifts and masks
// CHECK:     affine.for %stage = 0 to 4
// CHECK:       affine.for %j = 0 to 8
// CHECK-NOT:   {{scf.for|arith.divui|arith.remui}}
func.func @f(%a: memref<16xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  affine.for %stage = 0 to 4 {
    %half = arith.shli %c1, %stage : index
    %whole = arith.addi %half, %half : index
    scf.for %k = %c0 to %c16 step %whole {
      scf.for %j = %c0 to %half step %c1 {
        %low = arith.addi %k, %j : index
        %high = arith.addi %low, %half : index
        %x = memref.load %a[%low] : memref<16xi32>
        %y = memref.load %a[%high] : memref<16xi32>
        %z = arith.subi %x, %y : i32
        memref.store %z, %a[%high] : memref<16xi32>
      }
    }
  }
  return
}
// -----
// an inner loop that steps by the group's length is counted first, and a running sum becomes a product
// CHECK:     affine.for %stage = 0 to 4
// CHECK:       affine.for %k = 0 to 8
// CHECK-NOT:   {{scf.for|scf.while|iter_args}}
func.func @f(%a: memref<16xi32>, %by: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %end = arith.constant 16 : i32
  affine.for %stage = 0 to 4 {
    %half = arith.shli %c1, %stage : index
    %narrow = arith.index_cast %half : index to i32
    %whole = arith.addi %narrow, %narrow : i32
    %last = scf.for %j = %c0 to %half step %c1 iter_args(%t = %by) -> i32 {
      %start = arith.index_cast %j : index to i32
      %stop = scf.while (%tested = %start) : (i32) -> i32 {
        %more = arith.cmpi slt, %tested, %end : i32
        scf.condition(%more) %tested : i32
      } do {
      ^bb0(%k: i32):
        %at = arith.index_cast %k : i32 to index
        %x = memref.load %a[%at] : memref<16xi32>
        %y = arith.xori %x, %t : i32
        memref.store %y, %a[%at] : memref<16xi32>
        %next = arith.addi %k, %whole : i32
        scf.yield %next : i32
      }
      %u = arith.addi %t, %by : i32
      scf.yield %u : i32
    }
  }
  return
}
// -----
// a step that the data gives may be 0, so its loop stays a while
// no-comparison: it may never end
// CHECK: scf.while
func.func @f(%a: memref<16xi32>, %step: i32) {
  %start = arith.constant 0 : i32
  %end = arith.constant 16 : i32
  %stop = scf.while (%tested = %start) : (i32) -> i32 {
    %more = arith.cmpi slt, %tested, %end : i32
    scf.condition(%more) %tested : i32
  } do {
  ^bb0(%k: i32):
    %at = arith.index_cast %k : i32 to index
    memref.store %k, %a[%at] : memref<16xi32>
    %next = arith.addi %k, %step : i32
    scf.yield %next : i32
  }
  return
}
// -----
// a store between the loops keeps them apart
// CHECK-COUNT-2: scf.for
func.func @f(%a: memref<16xi32>, %x: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  affine.for %stage = 0 to 4 {
    %size = arith.shli %c1, %stage : index
    scf.for %k = %c0 to %c16 step %size {
      memref.store %x, %a[%k] : memref<16xi32>
      scf.for %j = %c0 to %size step %c1 {
        %at = arith.addi %k, %j : index
        %old = memref.load %a[%at] : memref<16xi32>
        %new = arith.addi %old, %x : i32
        memref.store %new, %a[%at] : memref<16xi32>
      }
    }
  }
  return
}
// -----
// a factor that is not always a power of two stays one
// CHECK: arith.muli
func.func @f(%a: memref<4xindex>, %x: index) {
  %c1 = arith.constant 1 : index
  affine.for %i = 0 to 4 {
    %by = arith.addi %i, %c1 : index
    %y = arith.muli %x, %by : index
    affine.store %y, %a[%i] : memref<4xindex>
  }
  return
}
