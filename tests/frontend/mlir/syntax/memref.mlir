memref.global "private" constant @table : memref<2x3xi32> = dense<[[1, 2, 3], [-4, 5, 4294967295]]> {alignment = 64 : i64}
memref.global @state : memref<i32> = dense<10>
memref.global "private" @scratch : memref<4xi32> = uninitialized
memref.global "private" constant @shape : memref<2xi64> = dense<[4, 16]>
func.func @f(%a: memref<8x8xi32>, %flat: memref<64xi32>, %n: index) -> (i32, i32, i32, index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %table = memref.get_global @table : memref<2x3xi32>
  %corner = memref.subview %a[1, %c1] [2, 3] [3, 2] : memref<8x8xi32> to memref<2x3xi32, strided<[24, 2], offset: ?>>
  memref.copy %table, %corner : memref<2x3xi32> to memref<2x3xi32, strided<[24, 2], offset: ?>>
  %column = memref.subview %a[0, 7] [%n, 1] [1, 1] : memref<8x8xi32> to memref<?xi32, strided<[8], offset: 7>>
  %fresh = memref.alloc(%n) {alignment = 16} : memref<?xi32>
  memref.copy %column, %fresh : memref<?xi32, strided<[8], offset: 7>> to memref<?xi32>
  %size = memref.dim %fresh, %c0 : memref<?xi32>
  %x = memref.load %fresh[%c1] : memref<?xi32>
  memref.dealloc %fresh : memref<?xi32>
  %state = memref.get_global @state : memref<i32>
  %old = memref.atomic_rmw addi %x, %state[] : (i32, memref<i32>) -> i32
  %new = affine.load %state[] : memref<i32>
  %cube = memref.expand_shape %flat [[0, 1, 2]] output_shape [2, 4, 8] : memref<64xi32> into memref<2x4x8xi32>
  memref.store %new, %cube[%c1, %c1, %c1] : memref<2x4x8xi32>
  %line = memref.collapse_shape %a [[0, 1]] : memref<8x8xi32> into memref<64xi32>
  %any = memref.cast %line : memref<64xi32> to memref<?xi32>
  memref.store %old, %any[%n] : memref<?xi32>
  %shape = memref.get_global @shape : memref<2xi64>
  %wide = memref.reshape %flat(%shape) : (memref<64xi32>, memref<2xi64>) -> memref<4x16xi32>
  %y = affine.load %wide[2, 9] : memref<4x16xi32>
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %corner : memref<2x3xi32, strided<[24, 2], offset: ?>> -> memref<i32>, index, index, index, index, index
  %diagonal = memref.reinterpret_cast %base to offset: [%offset], sizes: [4], strides: [9] : memref<i32> to memref<4xi32, strided<[9], offset: ?>>
  %z = memref.alloca_scope -> i32 {
    %cell = memref.alloca() : memref<i32>
    %d = affine.load %diagonal[3] : memref<4xi32, strided<[9], offset: ?>>
    memref.store %d, %cell[] : memref<i32>
    %e = memref.load %cell[] : memref<i32>
    memref.alloca_scope.return %e : i32
  }
  return %old, %y, %z, %size, %strides#0 : i32, i32, i32, index, index
}
