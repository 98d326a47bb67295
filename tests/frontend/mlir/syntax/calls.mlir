func.func private @"décale"(%to: memref<64xi32>, %from: memref<64xi32>) {
  affine.for %i = 1 to 5 {
    %x = affine.load %from[%i - 1] : memref<64xi32>
    affine.store %x, %to[%i] : memref<64xi32>
  }
  return
}
func.func @f(%a: memref<8x8xi32> {llvm.noalias}, %flat: memref<64xi32>, %n: index) -> i32 attributes {llvm.linkage = #llvm.linkage<external>, no_inline} {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %count = arith.index_castui %n : index to i32
  %positive = arith.cmpi ugt, %count, %zero : i32
  cf.assert %positive, "n ≥ 1 must be \"positive\""
  call @"décale"(%flat, %flat) : (memref<64xi32>, memref<64xi32>) -> ()
  cf.br ^head(%zero, %zero : i32, i32)
^body:
  %next = arith.addi %i, %one overflow<nsw> : i32
  cf.switch %i : i32, [
    default: ^head(%next, %sum : i32, i32),
    2: ^add(%count : i32),
    5: ^add(%i : i32)
  ]
^add(%term: i32):
  %more = arith.addi %sum, %term : i32
  cf.br ^head(%next, %more : i32, i32)
^head(%i: i32, %sum: i32):
  %go = arith.cmpi slt, %i, %count : i32
  cf.cond_br %go, ^body, ^exit
^unreachable:
  cf.br ^add(%one : i32)
^exit:
  return %sum : i32
}
