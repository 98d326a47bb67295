// DAPHNE's element-wise remainder. By a power of two it is a mask, which costs no logic.
func.func @remainder(%m: !daphne.Matrix<8x8xui32>) -> !daphne.Matrix<8x8xui32> {
  %d = "daphne.constant"() {value = 8 : ui32} : () -> ui32
  %r = "daphne.ewMod"(%m, %d) : (!daphne.Matrix<8x8xui32>, ui32) -> !daphne.Matrix<8x8xui32>
  return %r : !daphne.Matrix<8x8xui32>
}
