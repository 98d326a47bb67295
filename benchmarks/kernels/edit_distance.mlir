// Levenshtein's table, whose first row and column are given.
func.func @edit_distance(%s: memref<64xi8>, %t: memref<64xi8>, %d: memref<65x65xi16>) {
  %one = arith.constant 1 : i16
  affine.for %i = 1 to 65 {
    affine.for %j = 1 to 65 {
      %x = affine.load %s[%i - 1] : memref<64xi8>
      %y = affine.load %t[%j - 1] : memref<64xi8>
      %differ = arith.cmpi ne, %x, %y : i8
      %cost = arith.extui %differ : i1 to i16
      %corner = affine.load %d[%i - 1, %j - 1] : memref<65x65xi16>
      %above = affine.load %d[%i - 1, %j] : memref<65x65xi16>
      %left = affine.load %d[%i, %j - 1] : memref<65x65xi16>
      %replace = arith.addi %corner, %cost : i16
      %delete = arith.addi %above, %one : i16
      %insert = arith.addi %left, %one : i16
      %gap = arith.minsi %delete, %insert : i16
      %best = arith.minsi %replace, %gap : i16
      affine.store %best, %d[%i, %j] : memref<65x65xi16>
    }
  }
  return
}
