#tile = affine_map<(d0)[s0] -> (d0 + 3, s0)>
#band = affine_set<(d0, d1)[s0] : (d0 - d1 >= 0, d0 <= s0 - 2, (d0 + d1) mod 2 == 0)>
func.func @f(%a: memref<8x8xi32>, %flat: memref<64xi32>, %n: index) -> (i32, i32, f32, index, index) {
  %zero = arith.constant 0 : i32
  %sum = affine.for %i = 0 to %n step 3 iter_args(%s = %zero) -> i32 {
    %t = affine.for %j = max affine_map<(d0) -> (d0, 1)>(%i) to min #tile(%i)[%n] iter_args(%u = %s) -> (i32) {
      %v = affine.if #band(%j, %i)[%n] -> i32 {
        %x = affine.load %flat[%j * symbol(%n) + %i] {note = "semi-affine"} : memref<64xi32>
        affine.yield %x : i32
      } else {
        %x = affine.load %a[symbol(%n) - %j - 1, (7 - %i) floordiv 2] : memref<8x8xi32>
        affine.yield %x : i32
      }
      %w = arith.addi %u, %v : i32
      affine.yield %w : i32
    }
    affine.yield %t : i32
  } {tepal.factor = 2}
  %any, %count = affine.parallel (%i, %j) = (0, max(1, symbol(%n) - 5)) to (min(symbol(%n), 7), 8) step (1, 2) reduce ("ori", "addf") -> (i32, f32) {
    %x = affine.load %a[%i, %j] : memref<8x8xi32>
    %one = arith.constant 1.0 : f32
    affine.yield %x, %one : i32, f32
  }
  affine.parallel (%k) = (0) to (64) {
    %at:2 = affine.delinearize_index %k into (8, 8) : index, index
    %back = affine.linearize_index disjoint [%at#1, %at#0] by (8) : index
    %right = affine.apply affine_map<(d0) -> (7 - d0)>(%at#1)
    %x = affine.load %flat[%back] : memref<64xi32>
    affine.if affine_set<(d0) : (d0 - 2 >= 0)>(%at#1) {
      affine.store %x, %a[%at#0, %right] : memref<8x8xi32>
    }
  } {unparallelize.factor = 4}
  %row = affine.vector_load %a[1, 2] : memref<8x8xi32>, vector<2x3xi32>
  affine.vector_store %row, %a[symbol(%n) - 2, 0] : memref<8x8xi32>, vector<2x3xi32>
  %low = affine.min affine_map<()[s0] -> (-s0 ceildiv 4, 100 mod s0 - 9, 3 - (s0 floordiv 2) * 2)>()[%n]
  %high = affine.max affine_map<(d0)[s0] -> (d0 - s0 * 3 - 6, -(d0 mod 4), 50 floordiv s0)>(%low)[%n] {note}
  return %sum, %any, %count, %low, %high : i32, i32, f32, index, index
}
