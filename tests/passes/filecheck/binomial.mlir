// RUN: lower-enzyme-binomial-progress
// the search is under a branch, at twice the width
// CHECK:      scf.if
// CHECK-NEXT:   scf.yield %n
// CHECK-NEXT: } else {
// CHECK:        scf.while
// CHECK:          arith.divui {{.*}} : i32
func.func @f(%n: i16, %s: i16) -> i16 {
  %r = enzyme.binomial_progress %n, %s : i16
  return %r : i16
}
// -----
// constants fold
// CHECK:      %[[R:.*]] = arith.constant 282 : index
// CHECK-NEXT: return %[[R]]
func.func @f() -> index {
  %n = arith.constant 400 : index
  %s = arith.constant 4 : index
  %r = enzyme.binomial_progress %n, %s : index
  return %r : index
}
// -----
// tensors stay
// no-comparison: the reference runs no tensors
// CHECK: enzyme.binomial_progress
func.func @f(%n: tensor<i32>, %s: tensor<i32>) -> tensor<i32> {
  %r = enzyme.binomial_progress %n, %s : tensor<i32>
  return %r : tensor<i32>
}
