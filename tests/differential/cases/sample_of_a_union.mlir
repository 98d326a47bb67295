// A typical iteration of a domain that is a union with a parameter.
// factor 2, clock 100, seed 3117
func.func @kernel(%B: memref<14x12xi8> {banking.factors = [3 : i64], banking.dimensions = [0 : i64]}, %small: index) {
  affine.for %i0 = 0 to 3 {
    affine.for %i1 = 0 to 5 {
      %r2 = affine.if affine_set<(d0, d1)[s0] : (s0 - d0 - 2 >= 0, d0 - d1 >= 0)>(%i1, %i0)[%small] -> (i8) {
        %r3 = affine.if affine_set<(d0) : (d0 - 3 == 0)>(%i1) -> (i8) {
          %r5 = arith.constant 1 : i8
          affine.yield %r5 : i8
        } else {
          %v16 = arith.constant 1 : i8
          affine.store %v16, %B[%i0 + 2, %i1] : memref<14x12xi8>
          %v19 = affine.load %B[%i0 + 3, %i1] : memref<14x12xi8>
          affine.yield %v19 : i8
        }
        affine.store %r3, %B[%i1, %i0] : memref<14x12xi8>
        %v21 = arith.constant 1 : i8
        affine.yield %v21 : i8
      } else {
        %v29 = arith.constant 1 : i8
        affine.yield %v29 : i8
      }
    }
  }
  func.return
}
