// Index arithmetic that overflows, and is then compared.
// factor 1, clock 100, seed 3
func.func @kernel(%A: memref<4xi64>, %n: index, %m: index) {
 %c = arith.constant 1000003 : index
 %z = arith.constant 0 : index
 %o = arith.constant 1 : index
 %s = arith.constant 40 : index
 %h = arith.muli %n, %c : index
 %t = arith.cmpi slt, %h, %z : index
 %g = arith.muli %m, %c : index
 %k = arith.cmpi slt, %g, %h : index
 %v = arith.index_cast %h : index to i64
 scf.if %t { memref.store %v, %A[%z] : memref<4xi64> }
 scf.if %k { memref.store %v, %A[%o] : memref<4xi64> }
 return
}
