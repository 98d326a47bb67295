// RUN: math-algebraic-simplification{exponent-threshold=16}
// the threshold is an option
// CHECK-COUNT-4: arith.muli
// CHECK-NEXT:    return
func.func @f(%x: i32) -> i32 {
  %e = arith.constant 16 : i32
  %r = math.ipowi %x, %e : i32
  return %r : i32
}
