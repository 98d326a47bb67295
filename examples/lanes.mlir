// Ten iterations on four lanes.
func.func @lanes(%a: memref<10xi32>, %x: i32) {
  affine.parallel (%i) = (0) to (10) {
    affine.store %x, %a[%i] : memref<10xi32>
  } {unparallelize.factor = 4}
  return
}
