// RUN: slide-windows,simplify
// clamped neighbours come from two registers, and one more trip fills them
// CHECK:     affine.for %x = 0 to 65 iter_args(%{{.*}}, %{{.*}})
// CHECK:       affine.load %a[%x]
// CHECK-NOT:   load
func.func @f(%a: memref<64xi32>, %b: memref<64xi32>) {
  affine.for %x = 0 to 64 {
    %before = affine.max affine_map<(d0) -> (d0 - 1, 0)>(%x)
    %after = affine.min affine_map<(d0) -> (d0 + 1, 63)>(%x)
    %left = memref.load %a[%before] : memref<64xi32>
    %here = affine.load %a[%x] : memref<64xi32>
    %right = memref.load %a[%after] : memref<64xi32>
    %slope = arith.subi %right, %left : i32
    %sum = arith.xori %slope, %here : i32
    affine.store %sum, %b[%x] : memref<64xi32>
  }
  return
}
// -----
// two rows lie side by side in one line buffer
// CHECK:     %a_lines = memref.alloc() : memref<32xi16>
// CHECK:     affine.for %y = 0 to 31
// CHECK:       affine.load %a[%y, %x]
// CHECK-NOT:   load %a[
func.func @f(%a: memref<30x32xi8>, %b: memref<30x32xi8>) {
  affine.for %y = 0 to 30 {
    %before = affine.max affine_map<(d0) -> (d0 - 1, 0)>(%y)
    %after = affine.min affine_map<(d0) -> (d0 + 1, 29)>(%y)
    affine.for %x = 0 to 32 {
      %up = memref.load %a[%before, %x] : memref<30x32xi8>
      %here = affine.load %a[%y, %x] : memref<30x32xi8>
      %down = memref.load %a[%after, %x] : memref<30x32xi8>
      %slope = arith.subi %down, %up : i8
      %sum = arith.xori %slope, %here : i8
      affine.store %sum, %b[%y, %x] : memref<30x32xi8>
    }
  }
  return
}
// -----
// an array that the loop writes gets no window
// CHECK-NOT: iter_args
func.func @f(%a: memref<64xi32>) {
  affine.for %x = 0 to 64 {
    %before = affine.max affine_map<(d0) -> (d0 - 1, 0)>(%x)
    %after = affine.min affine_map<(d0) -> (d0 + 1, 63)>(%x)
    %left = memref.load %a[%before] : memref<64xi32>
    %here = affine.load %a[%x] : memref<64xi32>
    %right = memref.load %a[%after] : memref<64xi32>
    %slope = arith.subi %right, %left : i32
    %sum = arith.xori %slope, %here : i32
    affine.store %sum, %a[%x] : memref<64xi32>
  }
  return
}
// -----
// banks that cost no cycle are kept where a window would save little
// CHECK-NOT: iter_args
func.func @f(%a: memref<66xi8>, %b: memref<64xi8>) {
  affine.for %x = 0 to 64 {
    %left = affine.load %a[%x] : memref<66xi8>
    %here = affine.load %a[%x + 1] : memref<66xi8>
    %right = affine.load %a[%x + 2] : memref<66xi8>
    %slope = arith.subi %right, %left : i8
    %sum = arith.xori %slope, %here : i8
    affine.store %sum, %b[%x] : memref<64xi8>
  }
  return
}
