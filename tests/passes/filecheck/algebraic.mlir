// RUN: math-algebraic-simplification
// the eighth power takes three multiplications, which keep its flags
// no-comparison: products round differently from a power
// CHECK-COUNT-3: arith.mulf {{.*}} fastmath<nnan>
// CHECK-NEXT:    return
func.func @f(%x: f32) -> f32 {
  %e = arith.constant 8 : i32
  %r = math.fpowi %x, %e fastmath<nnan> : f32, i32
  return %r : f32
}
// -----
// a root is guarded at -0 and -inf, unless the flags rule them out
// CHECK:      %[[SAFE:.*]] = arith.select
// CHECK-NEXT: math.sqrt %[[SAFE]]
// CHECK-NEXT: math.sqrt %x
func.func @f(%x: vector<2xf32>) -> (vector<2xf32>, vector<2xf32>) {
  %e = arith.constant dense<0.5> : vector<2xf32>
  %r = math.powf %x, %e : vector<2xf32>
  %s = math.powf %x, %e fastmath<nsz,ninf> : vector<2xf32>
  return %r, %s : vector<2xf32>, vector<2xf32>
}
// -----
// other exponents stay
// CHECK: math.powf
// CHECK: math.fpowi
// CHECK: math.ipowi
func.func @f(%x: vector<2xf32>, %y: f32, %z: i32) -> (vector<2xf32>, f32, i32) {
  %mixed = arith.constant dense<[2.0, 3.0]> : vector<2xf32>
  %least = arith.constant -2147483648 : i32
  %nine = arith.constant 9 : i32
  %r = math.powf %x, %mixed : vector<2xf32>
  %s = math.fpowi %y, %least : f32, i32
  %t = math.ipowi %z, %nine : i32
  return %r, %s, %t : vector<2xf32>, f32, i32
}
// -----
// a quotient of exponentials keeps the common flags, without nnan and ninf
// no-comparison: the flags allow another rounding
// CHECK-NOT:  math.exp2
// CHECK:      %[[D:.*]] = arith.subf %a, %b fastmath<reassoc,arcp>
// CHECK-NEXT: math.exp2 %[[D]] fastmath<afn>
// CHECK-NEXT: return
func.func @f(%a: f32, %b: f32) -> f32 {
  %x = math.exp2 %a fastmath<afn,nsz,ninf> : f32
  %y = math.exp2 %b fastmath<afn,ninf> : f32
  %r = arith.divf %x, %y fastmath<reassoc,arcp,nnan> : f32
  return %r : f32
}
// -----
// a quotient stays without both flags, with mixed bases, or when it would save nothing
// CHECK-NOT:     arith.subf
// CHECK-COUNT-3: arith.divf
func.func @f(%a: f32, %b: f32) -> (f32, f32, f32) {
  %x = math.exp %a : f32
  %y = math.exp %b : f32
  %own = math.exp %b : f32
  %two = math.exp2 %b : f32
  %r = arith.divf %x, %own fastmath<arcp> : f32
  %s = arith.divf %x, %two fastmath<fast> : f32
  %t = arith.divf %x, %y fastmath<fast> : f32
  %u = arith.addf %t, %y : f32
  return %r, %s, %u : f32, f32, f32
}
