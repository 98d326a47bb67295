// RUN: copy-tables
// three look-ups in an iteration need two copies of a table with two ports
// CHECK: memref.load %table[
// CHECK: memref.load %table_copy1[
func.func @f(%keys: memref<8192xi8>, %table: memref<256xi8>) {
  affine.for %i = 0 to 8192 {
    %key = affine.load %keys[%i] : memref<8192xi8>
    %at0 = arith.index_castui %key : i8 to index
    %once = memref.load %table[%at0] : memref<256xi8>
    %at1 = arith.index_castui %once : i8 to index
    %twice = memref.load %table[%at1] : memref<256xi8>
    %at2 = arith.index_castui %twice : i8 to index
    %thrice = memref.load %table[%at2] : memref<256xi8>
    affine.store %thrice, %keys[%i] : memref<8192xi8>
  }
  return
}
