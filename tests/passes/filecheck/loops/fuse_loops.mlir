// RUN: fuse-loops,carry-neighbours,simplify
// a reader that looks ahead runs behind its writer, and the array between them goes
// CHECK-NOT: memref.alloc
// CHECK:     affine.for {{.*}} = 0 to 256
// CHECK-NOT: affine.for
func.func @f(%a: memref<256xi32>, %b: memref<256xi32>) {
  %t = memref.alloca() : memref<256xi32>
  affine.for %i = 0 to 256 {
    %x = affine.load %a[%i] : memref<256xi32>
    %y = arith.addi %x, %x : i32
    affine.store %y, %t[%i] : memref<256xi32>
  }
  affine.for %i = 0 to 255 {
    %x = affine.load %t[%i + 1] : memref<256xi32>
    affine.store %x, %b[%i] : memref<256xi32>
  }
  return
}
// -----
// one that reads backwards must wait for the end
// CHECK-COUNT-2: affine.for
func.func @f(%a: memref<256xi32>, %b: memref<256xi32>) {
  %t = memref.alloca() : memref<256xi32>
  affine.for %i = 0 to 256 {
    %x = affine.load %a[%i] : memref<256xi32>
    affine.store %x, %t[%i] : memref<256xi32>
  }
  affine.for %i = 0 to 256 {
    %x = affine.load %t[255 - %i] : memref<256xi32>
    affine.store %x, %b[%i] : memref<256xi32>
  }
  return
}
