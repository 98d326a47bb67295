// The last source of a dependence, in a set with a remainder.
// factor 2, clock 100, seed 154
func.func @kernel(%A: memref<5x16xi8>) {
  affine.for %i9 = 0 to 13 {
    affine.for %i22 = 1 to 4 {
      %v26 = affine.load %A[(%i9 + 2) mod 3, %i22] : memref<5x16xi8>
      affine.store %v26, %A[2, %i22 + %i9] : memref<5x16xi8>
    }
  }
  func.return
}
