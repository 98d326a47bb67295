// A second-order recursive filter along each row of an image.
func.func @filter_rows(%x: memref<96x64xf32>, %y: memref<96x64xf32>, %a: f32, %b: f32) {
  %zero = arith.constant 0.0 : f32
  affine.for %i = 0 to 96 {
    %end:2 = affine.for %j = 0 to 64 iter_args(%last = %zero, %before = %zero) -> (f32, f32) {
      %in = affine.load %x[%i, %j] : memref<96x64xf32>
      %far = arith.mulf %b, %before : f32
      %near = arith.mulf %a, %last : f32
      %part = arith.addf %in, %far : f32
      %out = arith.addf %part, %near : f32
      affine.store %out, %y[%i, %j] : memref<96x64xf32>
      affine.yield %out, %last : f32, f32
    }
  }
  return
}
