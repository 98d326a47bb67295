// RUN: meld-loops
// two sweeps of a stencil share one divider and one pipeline, with their own operands
// CHECK:      affine.for %t = 0 to 3
// CHECK-NEXT:   affine.for %turn = 0 to 2
// CHECK-NEXT:     affine.for %i = 1 to 63
// CHECK:            arith.divf
// CHECK-NOT:        arith.divf
func.func @f(%a: memref<64xf32>, %b: memref<64xf32>, %x: f32, %y: f32) {
  affine.for %t = 0 to 3 {
    affine.for %i = 1 to 63 {
      %word = affine.load %a[%i - 1] : memref<64xf32>
      %new = arith.divf %word, %x : f32
      affine.store %new, %b[%i] : memref<64xf32>
    }
    affine.for %i = 1 to 63 {
      %word = affine.load %b[%i + 1] : memref<64xf32>
      %new = arith.divf %y, %word : f32
      affine.store %new, %a[%i] : memref<64xf32>
    }
  }
  return
}
// -----
// loops with other ops stay apart
// CHECK-NOT: %turn
func.func @f(%a: memref<64xf32>, %b: memref<64xf32>, %x: f32) {
  affine.for %i = 0 to 64 {
    %word = affine.load %a[%i] : memref<64xf32>
    %new = arith.divf %word, %x : f32
    affine.store %new, %b[%i] : memref<64xf32>
  }
  affine.for %i = 0 to 64 {
    %word = affine.load %b[%i] : memref<64xf32>
    %new = arith.mulf %word, %x : f32
    affine.store %new, %a[%i] : memref<64xf32>
  }
  return
}
