// RUN: buffer-reads,simplify
// a word that the loop never writes is read once
// CHECK:      affine.load %x[0]
// CHECK-NEXT: affine.for %i
// CHECK-NOT:    %x[0]
func.func @f(%x: memref<16xi32>) {
  affine.for %i = 1 to 16 {
    %pivot = affine.load %x[0] : memref<16xi32>
    %old = affine.load %x[%i] : memref<16xi32>
    %new = arith.subi %old, %pivot : i32
    affine.store %new, %x[%i] : memref<16xi32>
  }
  return
}
// -----
// a row is copied, and the stores that reach it go to the copy too
// CHECK:      affine.for %copy = 2 to 16
// CHECK-NEXT:   affine.load %a[5, %copy]
// CHECK:      affine.load %a_slice[%j]
// CHECK:      affine.if affine_set<(d0) : (d0 - 5 == 0)>(%i)
// CHECK-NEXT:   affine.store %new, %a_slice[%j]
func.func @f(%a: memref<16x16xi32>) {
  affine.for %i = 0 to 16 {
    affine.for %j = 2 to 16 {
      %pivot = affine.load %a[5, %j] : memref<16x16xi32>
      %old = affine.load %a[%i, %j] : memref<16x16xi32>
      %new = arith.addi %old, %pivot : i32
      affine.store %new, %a[%i, %j] : memref<16x16xi32>
    }
  }
  return
}
// -----
// an array of more than 64 words is never copied whole
// CHECK-NOT: memref.alloc
func.func @f(%a: memref<65xi32>) {
  affine.for %i = 0 to 65 {
    affine.for %j = 0 to 65 {
      %other = affine.load %a[64 - %j] : memref<65xi32>
      %old = affine.load %a[%j] : memref<65xi32>
      %new = arith.addi %old, %other : i32
      affine.store %new, %a[%j] : memref<65xi32>
    }
  }
  return
}
// -----
// with ports enough, nothing is
// CHECK-NOT: memref.alloc
func.func @f(%a: memref<16x16xi32>) {
  affine.for %i = 0 to 16 {
    affine.for %j = 0 to 16 {
      %pivot = affine.load %a[5, %j] : memref<16x16xi32>
      affine.store %pivot, %a[%i, %j] : memref<16x16xi32>
    }
  }
  return
}
// -----
// the row before is read from a line buffer, ahead of the store that replaces it
// CHECK:      affine.load %t[0, %copy]
// CHECK:      affine.for %c = 3 to 16 {
// CHECK-NEXT:   affine.load %t_line[%c]
// CHECK:        affine.store %new, %t_line[%c]
func.func @f(%t: memref<16x16xi32>) {
  affine.for %i = 1 to 16 {
    affine.for %c = 3 to 16 {
      %far = affine.load %t[%i - 1, %c floordiv 2] : memref<16x16xi32>
      %above = affine.load %t[%i - 1, %c] : memref<16x16xi32>
      %new = arith.addi %above, %far : i32
      affine.store %new, %t[%i, %c] : memref<16x16xi32>
    }
  }
  return
}
