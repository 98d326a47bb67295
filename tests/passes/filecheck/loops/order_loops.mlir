// RUN: raise-to-affine,order-loops
// float sums that can take turns as they are stay as written
// CHECK:      affine.for %i = 0 to 12 {
// CHECK-NEXT:   affine.for %j = 0 to 16 {
// CHECK:          arith.addf
func.func @f(%a: memref<12x16xf32>, %sums: memref<12xf32>) {
  affine.for %i = 0 to 12 {
    affine.for %j = 0 to 16 {
      %s = affine.load %sums[%i] : memref<12xf32>
      %x = affine.load %a[%i, %j] : memref<12x16xf32>
      %t = arith.addf %s, %x : f32
      affine.store %t, %sums[%i] : memref<12xf32>
    }
  }
  return
}
// -----
// integer sums are quick, and stay as written
// CHECK:      affine.for %i = 0 to 12 {
// CHECK-NEXT:   affine.store
// CHECK-NEXT:   affine.for %j = 0 to 16 {
func.func @f(%a: memref<12x16xi32>, %sums: memref<12xi32>, %first: i32) {
  affine.for %i = 0 to 12 {
    affine.store %first, %sums[%i] : memref<12xi32>
    affine.for %j = 0 to 16 {
      %s = affine.load %sums[%i] : memref<12xi32>
      %x = affine.load %a[%i, %j] : memref<12x16xi32>
      %t = arith.addi %s, %x : i32
      affine.store %t, %sums[%i] : memref<12xi32>
    }
  }
  return
}
// -----
// float sums of different lengths are interchanged, with a word for each row
// CHECK:      %s = memref.alloc() : memref<12xf32>
// CHECK:      affine.for %j = 0 to 75 {
// CHECK-NEXT:   affine.for %i
func.func @f(%a: memref<12x76xf32>, %sums: memref<12xf32>, %first: f32) {
  affine.for %i = 0 to 12 {
    %sum = affine.for %j = 0 to affine_map<(d0) -> (d0 + 64)>(%i) iter_args(%s = %first) -> f32 {
      %x = affine.load %a[%i, %j] : memref<12x76xf32>
      %t = arith.addf %s, %x : f32
      affine.yield %t : f32
    }
    affine.store %sum, %sums[%i] : memref<12xf32>
  }
  return
}
// -----
// a recurrence along both loops runs as a wavefront
// CHECK: affine.for %wavefront
func.func @f(%a: memref<33x33xf32>) {
  affine.for %i = 1 to 33 {
    affine.for %j = 1 to 33 {
      %x = affine.load %a[%i - 1, %j] : memref<33x33xf32>
      %y = affine.load %a[%i, %j - 1] : memref<33x33xf32>
      %t = arith.addf %x, %y : f32
      affine.store %t, %a[%i, %j] : memref<33x33xf32>
    }
  }
  return
}
// -----
// tiles are undone
// CHECK:     affine.for %i = 0 to 20 {
// CHECK-NOT: affine.for
func.func @f(%a: memref<20xi32>, %x: i32) {
  affine.for %tile = 0 to 20 step 7 {
    affine.for %i = affine_map<(d0) -> (d0)>(%tile) to min affine_map<(d0) -> (d0 + 7, 20)>(%tile) {
      affine.store %x, %a[%i] : memref<20xi32>
    }
  }
  return
}
// -----
// loops that depend on each other both ways stay together
// CHECK:      affine.for %t = 0 to 3 {
// CHECK-NEXT:   affine.for
// CHECK:        affine.for
// CHECK-NOT:  affine.for
func.func @f(%a: memref<8xi32>, %b: memref<8xi32>) {
  affine.for %t = 0 to 3 {
    affine.for %i = 0 to 8 {
      %x = affine.load %a[%i] : memref<8xi32>
      affine.store %x, %b[7 - %i] : memref<8xi32>
    }
    affine.for %i = 0 to 7 {
      %x = affine.load %b[%i + 1] : memref<8xi32>
      affine.store %x, %a[%i] : memref<8xi32>
    }
  }
  return
}
// -----
// views could overlap
func.func @f(%a: memref<8xi32>, %x: i32) {
  %v = memref.subview %a[1] [7] [1] : memref<8xi32> to memref<7xi32, strided<[1], offset: 1>> // expected-error: takes the normal form
  affine.store %x, %v[0] : memref<7xi32, strided<[1], offset: 1>>
  return
}
