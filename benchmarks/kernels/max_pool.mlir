// 2 x 2 max pooling with stride 2, over 8 channels of bytes.
func.func @max_pool(%in: memref<8x32x32xi8>, %out: memref<8x16x16xi8>) {
  %lowest = arith.constant -128 : i8
  affine.for %c = 0 to 8 {
    affine.for %y = 0 to 16 {
      affine.for %x = 0 to 16 {
        affine.store %lowest, %out[%c, %y, %x] : memref<8x16x16xi8>
        affine.for %u = 0 to 2 {
          affine.for %v = 0 to 2 {
            %best = affine.load %out[%c, %y, %x] : memref<8x16x16xi8>
            %pixel = affine.load %in[%c, %y * 2 + %u, %x * 2 + %v] : memref<8x32x32xi8>
            %greater = arith.cmpi sgt, %pixel, %best : i8
            %next = arith.select %greater, %pixel, %best : i8
            affine.store %next, %out[%c, %y, %x] : memref<8x16x16xi8>
          }
        }
      }
    }
  }
  return
}
