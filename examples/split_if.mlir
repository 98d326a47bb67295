// One condition gives a sum and a product. Split, the sum does not wait for the multiplier.
func.func @split_if(%a: memref<64xi32>, %b: memref<64xi32>) {
  affine.for %i = 0 to 64 {
    %x = affine.load %a[%i] : memref<64xi32>
    %y = affine.load %b[%i] : memref<64xi32>
    %less = arith.cmpi slt, %x, %y : i32
    %r:2 = scf.if %less -> (i32, i32) {
      %sum = arith.addi %x, %y : i32
      %product = arith.muli %x, %y : i32
      scf.yield %sum, %product : i32, i32
    } else {
      scf.yield %x, %y : i32, i32
    }
    affine.store %r#0, %a[%i] : memref<64xi32>
    affine.store %r#1, %b[%i] : memref<64xi32>
  }
  return
}
