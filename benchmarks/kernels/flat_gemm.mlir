// A product of f32 matrices as a C front end prints it: flat arrays and i32 counters.
func.func @flat_gemm(%a: memref<768xf32>, %b: memref<1280xf32>, %c: memref<960xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c24 = arith.constant 24 : i32
  %c32 = arith.constant 32 : i32
  %c40 = arith.constant 40 : i32
  %zero = arith.constant 0.0 : f32
  scf.for %i = %c0 to %c24 step %c1 : i32 {
    scf.for %j = %c0 to %c40 step %c1 : i32 {
      %sum = scf.for %k = %c0 to %c32 step %c1 iter_args(%s = %zero) -> f32 : i32 {
        %a_row = arith.muli %i, %c32 : i32
        %a_at = arith.addi %a_row, %k : i32
        %a_index = arith.index_cast %a_at : i32 to index
        %x = memref.load %a[%a_index] : memref<768xf32>
        %b_row = arith.muli %k, %c40 : i32
        %b_at = arith.addi %b_row, %j : i32
        %b_index = arith.index_cast %b_at : i32 to index
        %y = memref.load %b[%b_index] : memref<1280xf32>
        %term = arith.mulf %x, %y : f32
        %next = arith.addf %s, %term : f32
        scf.yield %next : f32
      }
      %c_row = arith.muli %i, %c40 : i32
      %c_at = arith.addi %c_row, %j : i32
      %c_index = arith.index_cast %c_at : i32 to index
      memref.store %sum, %c[%c_index] : memref<960xf32>
    }
  }
  return
}
