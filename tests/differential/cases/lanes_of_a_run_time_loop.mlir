// Lanes asked of a loop whose bound is not affine, around another loop.
// factor 1, clock 100, seed 3342
func.func @kernel(%B: memref<9xi8>, %small: index, %x: i8) {
  %v0 = arith.constant 1 : index
  %r2, %r3 = scf.while (%w4 = %v0, %w5 = %x) : (index, i8) -> (index, i8) {
    %v9 = arith.cmpi ugt, %x, %x : i8
    scf.condition(%v9) %w4, %w5 : index, i8
  } do {
  ^bb0(%w6: index, %w7: i8):
    %v29 = arith.constant -2 : index
    %v36 = arith.constant 1 : index
    %r27, %r28 = scf.for %i24 = %v29 to %w6 step %v36 iter_args(%c25 = %x, %c26 = %x) -> (i8, i8) {
      %v45 = arith.constant 0 : index
      %v46 = arith.constant 6 : index
      %r44 = scf.for %i42 = %v45 to %v46 step %small iter_args(%c43 = %c26) -> (i8) {
        %v48 = arith.constant 1 : i8
        %v51 = arith.addi %c43, %v48 : i8
        scf.yield %v51 : i8
      }
      scf.yield %c25, %r44 : i8, i8
    } {unparallelize.factor = 2 : i64}
    %v56 = arith.constant 1 : index
    memref.store %r28, %B[%v56] : memref<9xi8>
    %v68 = arith.constant 1 : index
    %v69 = arith.addi %v68, %w6 : index
    scf.yield %v69, %w7 : index, i8
  }
  func.return
}
