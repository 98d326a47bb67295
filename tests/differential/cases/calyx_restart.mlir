// factor 3, clock 150, seed 95
memref.global "private" constant @table : memref<16xi32> = dense<[3, 5, 1, 1, 2, 3, 4, 3, 1, 5, 2, 4, 0, 1, 2, 5]>
func.func @kernel(%A: memref<28xi16> , %small: index, %x: i16) -> (i16, i16, i16) {
%small_picks = memref.get_global @table : memref<16xi32>
%v0 = affine.load %A[0] : memref<28xi16>
%v1 = affine.load %A[1] : memref<28xi16>
%v2 = affine.load %A[0] : memref<28xi16>
%v3 = arith.cmpi sge, %v1, %v2 : i16
%v4 = arith.constant 1 : index
%v5 = memref.load %A[%v4] : memref<28xi16>
%v6 = affine.load %A[1] : memref<28xi16>
%v7 = arith.select %v3, %v5, %v6 : i16
%v8 = arith.xori %v0, %v7 : i16
%v9 = arith.index_cast %small : index to i16
%v10 = arith.constant 3 : i16
%v11 = arith.subi %v9, %v10 : i16
%v12 = arith.subi %v8, %v11 : i16
affine.store %v12, %A[0] : memref<28xi16>
affine.for %i13 = max affine_map<()[] -> (1)>()[] to min affine_map<()[] -> (2)>()[] step 1 {
%v14 = arith.constant 1 : index
%v15 = arith.addi %v14, %i13 : index
%v16 = memref.load %small_picks[%v15] : memref<16xi32>
%v17 = arith.index_cast %v16 : i32 to index
%v19 = arith.constant 0 : index
%v20 = arith.constant 13 : index
%v21 = arith.constant 4 : index
scf.for %i18 = %v19 to %v20 step %v21 {
%v22 = arith.constant 3 : index
%v23 = arith.muli %v17, %v22 : index
%v24 = memref.load %small_picks[%v23] : memref<16xi32>
%v25 = arith.index_cast %v24 : i32 to index
%v26 = arith.constant 1 : index
%v27 = arith.cmpi sle, %v25, %v26 : index
%v28 = arith.index_cast %i18 : index to i16
%v29 = arith.constant 0 : index
%v30 = memref.load %A[%v29] : memref<28xi16>
%v31 = arith.constant 2 : index
%v32 = arith.muli %i18, %v31 : index
%v33 = memref.load %A[%v32] : memref<28xi16>
%v34 = arith.cmpi ne, %v30, %v33 : i16
%v35 = arith.select %v34, %v30, %v33 : i16
%v36 = arith.select %v27, %v28, %v35 : i16
scf.yield
} {unparallelize.factor = 2}
%v38 = arith.constant 2 : index
%v39 = arith.addi %v38, %v17 : index
%v40 = arith.constant 0 : index
%v41 = arith.cmpi ult, %v39, %v40 : index
%r37 = scf.if %v41 -> (i16) {
%v42 = arith.constant 2 : index
%v43 = memref.load %A[%v42] : memref<28xi16>
%v44 = arith.trunci %v43 : i16 to i8
%v45 = arith.constant 3 : i8
%v46 = arith.andi %v44, %v45 : i8
%v47 = arith.index_cast %v46 : i8 to index
affine.for %i48 = max affine_map<()[] -> (1)>()[] to min affine_map<()[] -> (14)>()[] step 4 {
%v49 = arith.index_cast %small : index to i8
%v50 = arith.constant 3 : i8
%v51 = arith.remui %v49, %v50 : i8
%v52 = arith.index_castui %v51 : i8 to index
%v53 = affine.load %A[%i48 * 2 + 1] : memref<28xi16>
%v54 = arith.cmpi sge, %v53, %v53 : i16
%v55 = arith.constant 11 : i16
%v56 = arith.select %v54, %v53, %v55 : i16
%v57 = arith.constant 3 : index
%v58 = arith.muli %i48, %v57 : index
%v59 = arith.cmpi sge, %v52, %v58 : index
%v60 = arith.constant 2 : index
%v61 = arith.muli %v52, %v60 : index
%v62 = memref.load %A[%v61] : memref<28xi16>
%v63 = arith.constant 2 : index
%v64 = arith.constant -1 : index
%v65 = arith.muli %v52, %v64 : index
%v66 = arith.addi %v63, %v65 : index
%v67 = memref.load %A[%v66] : memref<28xi16>
%v68 = arith.select %v59, %v62, %v67 : i16
%v69 = arith.subi %v56, %v68 : i16
affine.store %v69, %A[3] : memref<28xi16>
%v70 = arith.constant 2 : index
%v71 = arith.constant -1 : index
%v72 = arith.muli %v52, %v71 : index
%v73 = arith.addi %v70, %v72 : index
%v74 = memref.load %A[%v73] : memref<28xi16>
%v75 = arith.constant 2 : index
%v76 = arith.addi %v75, %v52 : index
%v77 = memref.load %A[%v76] : memref<28xi16>
%v78 = arith.addi %v74, %v77 : i16
%v79 = arith.constant 2 : index
%v80 = arith.constant -1 : index
%v81 = arith.muli %v52, %v80 : index
%v82 = arith.addi %v79, %v81 : index
memref.store %v78, %A[%v82] : memref<28xi16>
affine.yield
}
%v83 = memref.load %A[%v47] : memref<28xi16>
scf.yield %v83 : i16
} else {
%v84 = arith.constant 2 : index
%v85 = arith.muli %v17, %v84 : index
%v86 = memref.load %small_picks[%v85] : memref<16xi32>
%v87 = arith.index_cast %v86 : i32 to index
scf.yield %v5 : i16
}
%v88 = arith.constant 1 : index
memref.store %r37, %A[%v88] : memref<28xi16>
%v89 = memref.load %A[%v17] : memref<28xi16>
%v90 = arith.cmpi sle, %v89, %v89 : i16
%v91 = arith.addi %v89, %v89 : i16
%v92 = arith.index_cast %i13 : index to i16
%v93 = arith.select %v90, %v91, %v92 : i16
affine.yield
}
return %v2, %v5, %v7 : i16, i16, i16
}
