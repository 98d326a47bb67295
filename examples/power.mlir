// The power radiated at each temperature goes with its fourth power: two multiplications.
func.func @power(%kelvin: memref<64xf32>, %watts: memref<64xf32>) {
  %four = arith.constant 4 : i32
  affine.for %i = 0 to 64 {
    %t = affine.load %kelvin[%i] : memref<64xf32>
    %p = math.fpowi %t, %four : f32, i32
    affine.store %p, %watts[%i] : memref<64xf32>
  }
  return
}
