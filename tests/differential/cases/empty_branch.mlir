// A branch inside a loop whose first arm does nothing.
// factor 1, clock 100, seed 2480
func.func @kernel(%B: memref<14xi32>, %small: index, %x: i32) {
  affine.for %i1 = 0 to 14 {
    affine.if affine_set<(d0)[s0] : (s0 - 1 == 0, d0 - 13 == 0)>(%i1)[%small] {
    } else {
      affine.for %i3 = 0 to 2 {
        %v11 = arith.constant 1 : i32
        affine.store %v11, %B[0] : memref<14xi32>
      }
    }
    affine.for %i17 = 0 to 2 {
      affine.store %x, %B[%i17] : memref<14xi32>
    }
  }
  func.return
}
