// RUN: carry-neighbours,simplify
// what the iteration before stored is carried
// CHECK:      [[FIRST:%.*]] = affine.load %a[0]
// CHECK-NEXT: affine.for %i = 1 to 8 iter_args(%a_left{{.*}} = [[FIRST]])
// CHECK-NOT:    affine.load
func.func @f(%a: memref<8xi32>, %x: i32) {
  affine.for %i = 1 to 8 {
    %left = affine.load %a[%i - 1] : memref<8xi32>
    %new = arith.addi %left, %x : i32
    affine.store %new, %a[%i] : memref<8xi32>
  }
  return
}
// -----
// a store that may not happen leaves the load alone
// CHECK-NOT: iter_args
func.func @f(%a: memref<8xi32>, %x: i32) {
  affine.for %i = 1 to 8 {
    %left = affine.load %a[%i - 1] : memref<8xi32>
    %less = arith.cmpi slt, %left, %x : i32
    scf.if %less {
      affine.store %left, %a[%i] : memref<8xi32>
    }
  }
  return
}
// -----
// so does a second store, which may reach the same word
// CHECK-NOT: iter_args
func.func @f(%a: memref<8xi32>, %x: i32) {
  affine.for %i = 1 to 8 {
    %left = affine.load %a[%i - 1] : memref<8xi32>
    affine.store %left, %a[%i] : memref<8xi32>
    affine.store %x, %a[4] : memref<8xi32>
  }
  return
}
// -----
// a guarded load has no first word to fetch
// CHECK-NOT: affine.load
func.func @f(%a: memref<8xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    %left = affine.if affine_set<(d0) : (d0 - 1 >= 0)>(%i) -> i32 {
      %word = affine.load %a[%i - 1] : memref<8xi32>
      affine.yield %word : i32
    } else {
      affine.yield %x : i32
    }
    affine.store %left, %a[%i] : memref<8xi32>
  }
  return
}
// -----
// an index that is itself carried changes from one iteration to the next
// CHECK: iter_args(%p_left
// CHECK: memref.load %b[
func.func @f(%p: memref<8xindex>, %b: memref<8x2xi32>, %x: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  affine.store %c0, %p[0] : memref<8xindex>
  affine.for %i = 1 to 8 {
    %k = affine.load %p[%i - 1] : memref<8xindex>
    %other = arith.subi %c1, %k : index
    affine.store %other, %p[%i] : memref<8xindex>
    %above = arith.subi %i, %c1 : index
    %old = memref.load %b[%above, %k] : memref<8x2xi32>
    %new = arith.addi %old, %x : i32
    memref.store %new, %b[%i, %k] : memref<8x2xi32>
  }
  return
}
