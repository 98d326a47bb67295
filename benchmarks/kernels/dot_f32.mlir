func.func @dot_f32(%a: memref<256xf32>, %b: memref<256xf32>) -> f32 {
  %zero = arith.constant 0.0 : f32
  %total = affine.for %i = 0 to 256 iter_args(%sum = %zero) -> f32 {
    %x = affine.load %a[%i] : memref<256xf32>
    %y = affine.load %b[%i] : memref<256xf32>
    %product = arith.mulf %x, %y : f32
    %next = arith.addf %sum, %product : f32
    affine.yield %next : f32
  }
  return %total : f32
}
