// RUN: defer-divisions
// a row's total is stored, and its root is taken before the loop that reads it
// CHECK:      [[TOTAL:%.*]] = affine.for
// CHECK:      affine.store [[TOTAL]], %gain
// CHECK:      [[READ:%.*]] = affine.load %gain
// CHECK-NEXT: math.sqrt [[READ]]
// CHECK-NEXT: arith.divf %scale
// CHECK-NEXT: affine.for
func.func @f(%x: memref<3x40xf32>, %scale: f32) {
  %gain = memref.alloc() : memref<3xf32>
  affine.for %i = 0 to 3 {
    %total = affine.for %j = 0 to 40 iter_args(%sum = %scale) -> f32 {
      %a = affine.load %x[%i, %j] : memref<3x40xf32>
      %square = arith.mulf %a, %a : f32
      %next = arith.addf %sum, %square : f32
      affine.yield %next : f32
    }
    %root = math.sqrt %total : f32
    %g = arith.divf %scale, %root : f32
    affine.store %g, %gain[%i] : memref<3xf32>
  }
  affine.for %i = 0 to 3 {
    affine.for %j = 0 to 40 {
      %g = affine.load %gain[%i] : memref<3xf32>
      %a = affine.load %x[%i, %j] : memref<3x40xf32>
      %b = arith.mulf %a, %g : f32
      affine.store %b, %x[%i, %j] : memref<3x40xf32>
    }
  }
  return
}
// -----
// rows that are read too quickly for an iterative unit are left alone
// CHECK:      math.sqrt
// CHECK-NEXT: affine.store
func.func @f(%x: memref<3x4xf32>, %first: f32) {
  %gain = memref.alloc() : memref<3xf32>
  affine.for %i = 0 to 3 {
    %total = affine.for %j = 0 to 4 iter_args(%sum = %first) -> f32 {
      %a = affine.load %x[%i, %j] : memref<3x4xf32>
      %next = arith.addf %sum, %a : f32
      affine.yield %next : f32
    }
    %root = math.sqrt %total : f32
    affine.store %root, %gain[%i] : memref<3xf32>
  }
  affine.for %i = 0 to 3 {
    affine.for %j = 0 to 4 {
      %g = affine.load %gain[%i] : memref<3xf32>
      affine.store %g, %x[%i, %j] : memref<3x4xf32>
    }
  }
  return
}
