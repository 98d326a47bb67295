// RUN: bind-sizes,expand-ops,simplify,unroll-vector-accesses,copy-returned-views,resolve-memrefs,fold-views,split-aggregates,simplify,hoist-memories,check-normal-form
// views fold into the indices
// CHECK-NOT: memref.{{subview|collapse|expand|reinterpret}}
// CHECK:     affine.load %a[1, %i * 2 + 1]
// CHECK:     affine.store %{{.*}}, %a[%i + 1, 2]
func.func @f(%a: memref<4x6xi32>) {
  %flat = memref.collapse_shape %a [[0, 1]] : memref<4x6xi32> into memref<24xi32>
  %cube = memref.expand_shape %flat [[0, 1, 2]] output_shape [4, 3, 2] : memref<24xi32> into memref<4x3x2xi32>
  %odd = memref.subview %cube[1, 0, 1] [1, 3, 1] [1, 1, 1] : memref<4x3x2xi32> to memref<3xi32, strided<[2], offset: 7>>
  %column = memref.reinterpret_cast %a to offset: [8], sizes: [3], strides: [6] : memref<4x6xi32> to memref<3xi32, strided<[6], offset: 8>>
  affine.for %i = 0 to 3 {
    %x = affine.load %odd[%i] : memref<3xi32, strided<[2], offset: 7>>
    affine.store %x, %column[%i] : memref<3xi32, strided<[6], offset: 8>>
  }
  return
}
// -----
// strides are read from a view, and a returned view is copied
// CHECK: @f(%a: memref<4x6xi32>) -> (memref<2xi32>, index)
func.func @f(%a: memref<4x6xi32, strided<[?, ?], offset: ?>>) -> (memref<2xi32, strided<[?], offset: ?>>, index) {
  %part = memref.subview %a[1, 2] [2, 1] [2, 1] : memref<4x6xi32, strided<[?, ?], offset: ?>> to memref<2xi32, strided<[?], offset: ?>>
  %base, %offset, %size, %stride = memref.extract_strided_metadata %part : memref<2xi32, strided<[?], offset: ?>> -> memref<i32>, index, index, index
  %again = memref.reinterpret_cast %base to offset: [%offset], sizes: [2], strides: [%stride] : memref<i32> to memref<2xi32, strided<[?], offset: ?>>
  return %again, %size : memref<2xi32, strided<[?], offset: ?>>, index
}
// -----
// a buffer that each trip allocates and hands to the next becomes two
// CHECK-COUNT-2: memref.alloc() {{.*}}: memref<100xi32>
// CHECK:         affine.for %t = 0 to 3 iter_args({{.*}}) -> (index)
// CHECK-NOT:     memref.alloc
func.func @f(%a: memref<100xi32>) {
  %last = affine.for %t = 0 to 3 iter_args(%old = %a) -> memref<100xi32> {
    %new = memref.alloc() : memref<100xi32>
    affine.for %i = 0 to 100 {
      %x = affine.load %old[99 - %i] : memref<100xi32>
      %y = affine.load %old[%i] : memref<100xi32>
      %z = arith.subi %x, %y : i32
      affine.store %z, %new[%i] : memref<100xi32>
    }
    affine.yield %new : memref<100xi32>
  }
  memref.copy %last, %a : memref<100xi32> to memref<100xi32>
  return
}
// -----
// a branch yields one of two views
// CHECK: scf.index_switch
!row = memref<4xi32, strided<[1], offset: ?>>
func.func @f(%a: memref<4x4xi32>, %b: memref<4x4xi32>, %c: i1, %at: i2) -> i32 {
  %row = scf.if %c -> !row {
    %i = arith.index_castui %at : i2 to index
    %v = memref.subview %a[%i, 0] [1, 4] [1, 1] : memref<4x4xi32> to !row
    scf.yield %v : !row
  } else {
    %v = memref.subview %b[3, 0] [1, 4] [1, 1] : memref<4x4xi32> to memref<4xi32, strided<[1], offset: 12>>
    %w = memref.cast %v : memref<4xi32, strided<[1], offset: 12>> to !row
    scf.yield %w : !row
  }
  %x = affine.load %row[2] : !row
  return %x : i32
}
// -----
// a size that varies becomes the largest, at the top, with its attributes
// CHECK:      func.func
// CHECK:      memref.alloc() {banking.factors = 2 : i64} : memref<4xi32>
// CHECK-NEXT: affine.for
func.func @f(%a: memref<4xi32>) {
  affine.for %n = 1 to 5 {
    %m = memref.alloc(%n) {banking.factors = 2} : memref<?xi32>
    %x = affine.load %a[0] : memref<4xi32>
    affine.store %x, %m[%n - 1] : memref<?xi32>
    %y = affine.load %m[%n - 1] : memref<?xi32>
    affine.store %y, %a[%n - 1] : memref<4xi32>
    memref.dealloc %m : memref<?xi32>
  }
  return
}
// -----
// complex and vector arguments and results keep their positions
// CHECK: @f(%z: memref<2xf32>, %zs: memref<3x2xf32>, %v: memref<2x2xi8>, %vs: memref<2x2x2xi8>) -> (memref<2xf32>, f32, memref<2x2xi8>)
memref.global "private" constant @roots : memref<3xcomplex<f32>> = dense<[(1.0, 0.0), (0.0, 1.0), (0.5, -2.0)]>
func.func @f(%z: complex<f32>, %zs: memref<3xcomplex<f32>>, %v: vector<2x2xi8>, %vs: memref<2xvector<2x2xi8>>) -> (complex<f32>, f32, vector<2x2xi8>) {
  %roots = memref.get_global @roots : memref<3xcomplex<f32>>
  %bias = complex.constant [1.0 : f32, -2.0 : f32] : complex<f32>
  %r = affine.for %i = 0 to 3 iter_args(%acc = %z) -> complex<f32> {
    %w = affine.load %roots[%i] : memref<3xcomplex<f32>>
    %q = complex.div %acc, %w : complex<f32>
    affine.store %q, %zs[%i] : memref<3xcomplex<f32>>
    %s = complex.add %q, %bias : complex<f32>
    affine.yield %s : complex<f32>
  }
  %size = complex.abs %r : complex<f32>
  %old = affine.load %vs[1] : memref<2xvector<2x2xi8>>
  affine.store %v, %vs[0] : memref<2xvector<2x2xi8>>
  %less = arith.cmpi slt, %old, %v : vector<2x2xi8>
  %least = arith.select %less, %old, %v : vector<2x2xi1>, vector<2x2xi8>
  return %r, %size, %least : complex<f32>, f32, vector<2x2xi8>
}
// -----
// vector ops, and transfers that are transposed, masked and padded
// CHECK-NOT: vector
// CHECK:     return
func.func @f(%a: memref<3x5xf32>, %pad: f32, %pick: i1, %mask: vector<3x2xi1>) -> (f32, f32) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %at = arith.index_castui %pick : i1 to index
  %t = vector.transfer_read %a[%c1, %c2], %pad, %mask {permutation_map = affine_map<(d0, d1) -> (d1, d0)>} : memref<3x5xf32>, vector<2x3xf32>
  %row = vector.extract %t[%at] : vector<3xf32> from vector<2x3xf32>
  %loaded = affine.vector_load %a[0, 1] : memref<3x5xf32>, vector<3xf32>
  %mixed = vector.shuffle %row, %loaded [5, 0, 2] : vector<3xf32>, vector<3xf32>
  %fused = vector.fma %mixed, %row, %loaded : vector<3xf32>
  %wide = vector.broadcast %fused : vector<3xf32> to vector<2x3xf32>
  %set = vector.insert %pad, %wide[%at, 1] : f32 into vector<2x3xf32>
  vector.transfer_write %set, %a[%c2, %at] : vector<2x3xf32>, memref<3x5xf32>
  %sum = vector.reduction <add>, %fused, %pad : vector<3xf32> into f32
  %most = vector.reduction <maximumf>, %mixed : vector<3xf32> into f32
  return %sum, %most : f32, f32
}
// -----
// an argument without a size
func.func @f(%a: memref<?xi32>) { // expected-error: give arg0 an array with --data
  return
}
// -----
// an allocation of any size
func.func @f(%n: index) -> memref<?xi32> {
  %m = memref.alloc(%n) : memref<?xi32> // expected-error: only known at run time
  return %m : memref<?xi32>
}
// -----
// a view that moves along with each trip
!part = memref<4xi32, strided<[1], offset: ?>>
func.func @f(%a: !part) -> i32 {
  %last = affine.for %i = 0 to 3 iter_args(%p = %a) -> !part {
    %next = memref.subview %p[%i] [4] [1] : !part to !part // expected-error: pass on an index instead
    affine.yield %next : !part
  }
  %x = affine.load %last[0] : !part
  return %x : i32
}
// -----
// a global that is already named first stays there
// CHECK:      func.func
// CHECK-NEXT: memref.get_global @table
memref.global "private" constant @table : memref<2xi32> = dense<[3, 5]>
func.func @f(%a: memref<2xi32>) {
  %table = memref.get_global @table : memref<2xi32>
  affine.for %i = 0 to 2 {
    %x = affine.load %table[%i] : memref<2xi32>
    affine.store %x, %a[%i] : memref<2xi32>
  }
  return
}
