// A matrix transposed into another.
func.func @transpose(%a: memref<48x64xi32>, %b: memref<64x48xi32>) {
  affine.for %i = 0 to 48 {
    affine.for %j = 0 to 64 {
      %x = affine.load %a[%i, %j] : memref<48x64xi32>
      affine.store %x, %b[%j, %i] : memref<64x48xi32>
    }
  }
  return
}
