// Promoting the accumulator gives a branch around a loop a result.
// factor 2, clock 150, seed 3109
memref.global "private" constant @table : memref<1xi32> = dense<3>
func.func @kernel(%B: memref<7x6xi16>, %x: i16) {
  affine.for %i0 = 0 to 4 {
    %v1 = arith.trunci %x : i16 to i8
    %v2 = arith.constant 3 : i8
    %v3 = arith.andi %v1, %v2 : i8
    %v4 = arith.index_castui %v3 : i8 to index
    %v5 = arith.constant 2 : index
    %v7 = arith.cmpi ule, %v4, %v5 : index
    scf.if %v7 {
      %v9 = arith.constant 1 : index
      affine.for %i10 = 0 to 7 step 2 {
        %v11 = arith.constant 1 : index
        %v12 = arith.addi %v11, %v9 : index
        %v13 = arith.constant 1 : index
        %v14 = arith.addi %v13, %v4 : index
        %v15 = memref.load %B[%v12, %v14] : memref<7x6xi16>
        %v18 = arith.constant 1 : i16
        %v21 = arith.xori %v15, %v18 : i16
        %v26 = arith.subi %v21, %x : i16
        %v29 = arith.addi %x, %v26 : i16
        %v30 = arith.constant 1 : index
        %v31 = arith.addi %v30, %v9 : index
        %v32 = arith.constant 1 : index
        %v33 = arith.addi %v32, %v4 : index
        memref.store %v29, %B[%v31, %v33] : memref<7x6xi16>
      }
    }
  }
  func.return
}
