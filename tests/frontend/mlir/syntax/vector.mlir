func.func @f(%a: memref<8x8xi32>, %flat: memref<64xi32>, %n: index) -> (i32, i32, f32, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %pad = arith.constant -1 : i32
  %v = vector.load %flat[%n] : memref<64xi32>, vector<4xi32>
  %limit = arith.constant dense<[0, 100, 0, 100]> : vector<4xi32>
  %low = arith.cmpi slt, %v, %limit : vector<4xi32>
  %least = arith.select %low, %v, %limit : vector<4xi1>, vector<4xi32>
  %mixed = vector.shuffle %v, %least [7, 0, 2, 5] : vector<4xi32>, vector<4xi32>
  %rows = vector.broadcast %mixed : vector<4xi32> to vector<2x4xi32>
  %patched = vector.insert %pad, %rows[1, 2] : i32 into vector<2x4xi32>
  %turned = vector.transfer_read %a[%c1, %n], %pad {permutation_map = affine_map<(d0, d1) -> (d1, d0)>} : memref<8x8xi32>, vector<2x4xi32>
  %sum = arith.addi %patched, %turned : vector<2x4xi32>
  vector.transfer_write %sum, %a[%n, %c0] {in_bounds = [false, true]} : vector<2x4xi32>, memref<8x8xi32>
  %row = vector.extract %sum[1] : vector<4xi32> from vector<2x4xi32>
  vector.store %row, %flat[%c0] : memref<64xi32>, vector<4xi32>
  %some = vector.transfer_read %flat[%c1], %pad, %low : memref<64xi32>, vector<4xi32>
  %total = vector.reduction <add>, %some, %pad : vector<4xi32> into i32
  %one = vector.extract %row[%c1] : i32 from vector<4xi32>
  %floats = arith.sitofp %mixed : vector<4xi32> to vector<4xf32>
  %fused = vector.fma %floats, %floats, %floats : vector<4xf32>
  %largest = vector.reduction <maximumf>, %fused : vector<4xf32> into f32
  %w = complex.constant [1.5 : f32, -2.0 : f32] : complex<f32>
  %z = complex.create %largest, %largest : complex<f32>
  %product = complex.mul %z, %w : complex<f32>
  %conjugate = complex.conj %w : complex<f32>
  %quotient = complex.div %product, %conjugate : complex<f32>
  %size = complex.abs %quotient : complex<f32>
  return %total, %one, %largest, %size : i32, i32, f32, f32
}
