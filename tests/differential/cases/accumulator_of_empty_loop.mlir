// An accumulator that may only be read if its loop runs: the IR then holds poison.
// factor 1, clock 100, seed 7
func.func @kernel(%out9: memref<14xi8>, %small: index) {
  %r8 = affine.parallel (%p7) = (symbol(%small)) to (2) reduce ("andi") -> (i8) {
    %v10 = arith.constant 1 : i8
    %v11 = arith.constant 1 : i8
    %r15, %r16 = affine.for %i12 = max affine_map<(d0) -> (d0, 0)>(%p7) to 1 iter_args(%c13 = %v10, %c14 = %v11) -> (i8, i8) {
      %v17 = arith.constant 1 : i8
      affine.store %v17, %out9[%p7] : memref<14xi8>
      %r26 = arith.constant 1 : i8
      affine.yield %c13, %r26 : i8, i8
    }
    %v32 = arith.constant 1 : i8
    affine.yield %v32 : i8
  }
  func.return
}
