// A convolution layer in f32: 4 channels in, 8 out, a 3 x 3 window, a bias and a ReLU.
func.func @conv_layer(%in: memref<4x18x18xf32>, %w: memref<8x4x3x3xf32>, %bias: memref<8xf32>, %out: memref<8x16x16xf32>) {
  %zero = arith.constant 0.0 : f32
  affine.for %o = 0 to 8 {
    affine.for %y = 0 to 16 {
      affine.for %x = 0 to 16 {
        %b = affine.load %bias[%o] : memref<8xf32>
        %sum = affine.for %c = 0 to 4 iter_args(%s0 = %b) -> f32 {
          %rows = affine.for %u = 0 to 3 iter_args(%s1 = %s0) -> f32 {
            %row = affine.for %v = 0 to 3 iter_args(%s2 = %s1) -> f32 {
              %pixel = affine.load %in[%c, %y + %u, %x + %v] : memref<4x18x18xf32>
              %weight = affine.load %w[%o, %c, %u, %v] : memref<8x4x3x3xf32>
              %term = arith.mulf %pixel, %weight : f32
              %next = arith.addf %s2, %term : f32
              affine.yield %next : f32
            }
            affine.yield %row : f32
          }
          affine.yield %rows : f32
        }
        %relu = arith.maximumf %sum, %zero : f32
        affine.store %relu, %out[%o, %y, %x] : memref<8x16x16xf32>
      }
    }
  }
  return
}
