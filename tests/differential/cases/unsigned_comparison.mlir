// An unsigned comparison of two values that are held as signed.
// factor 1, clock 100, seed 294
func.func @kernel(%A: memref<7x7xi16>, %C: memref<i16>) {
  %v0 = arith.constant 1 : i16
  %r3 = affine.for %i1 = 0 to 2 iter_args(%c2 = %v0) -> (i16) {
    %v7 = arith.constant 1 : i16
    %v8 = arith.constant 1 : i16
    %r12, %r13 = affine.for %i9 = 0 to 2 iter_args(%c10 = %v7, %c11 = %v8) -> (i16, i16) {
      %r23 = arith.constant 1 : i16
      %v27 = affine.load %C[] : memref<i16>
      %v29 = arith.minui %c11, %v27 : i16
      affine.yield %r23, %v29 : i16, i16
    }
    affine.store %r12, %C[] : memref<i16>
    affine.store %r13, %A[0, %i1] : memref<7x7xi16>
    affine.yield %v7 : i16
  }
  func.return
}
