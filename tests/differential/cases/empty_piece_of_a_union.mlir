// factor 1, clock 100, seed 725
func.func @kernel(%B: memref<i16>) {
  affine.for %arg5 = -2 to 2 {
    affine.for %arg6_1 = affine_map<(d0) -> (-d0 + 1)>(%arg5) to 3 {
      affine.for %arg7 = 0 to 4 {
        %0 = affine.load %B[] : memref<i16>
        affine.store %0, %B[] : memref<i16>
      }
    }
  }
  func.return
}
