// factor 1, clock 100, seed 9
func.func @kernel(%A: memref<7x7xi16>, %x: i16) -> i16 {
  %whole = affine.for %i = 0 to 3 iter_args(%outer = %x) -> i16 {
    %row = affine.for %j = 2 to 7 iter_args(%held = %outer) -> i16 {
      %sum = affine.for %k = 0 to affine_map<(d0) -> (d0)>(%j) iter_args(%total = %x) -> i16 {
        %next = arith.subi %held, %total : i16
        %twice = arith.addi %next, %next : i16
        affine.yield %twice : i16
      }
      %old = affine.load %A[%j, %i] : memref<7x7xi16>
      affine.store %sum, %A[%j, %i] : memref<7x7xi16>
      affine.yield %old : i16
    }
    affine.yield %row : i16
  }
  return %whole : i16
}
