module attributes {dlti.dl_spec = #dlti.dl_spec<f80 = dense<128> : vector<2xi64>, "dlti.endianness" = "little">, llvm.target_triple = "x86_64-unknown-linux-gnu"} {
  memref.global constant @zeros : memref<2xf32> = dense<[0.0, -0.0]>
  memref.global constant @special : memref<3xf32> = dense<[0x7F800000, 0x7FA00001, 1.17549435e-38]>
  memref.global constant @halves : memref<2xf16> = dense<[0x7D01, 0.1]>
  memref.global constant @brains : memref<2xbf16> = dense<"0x803F0040">
  memref.global constant @odd : memref<2xi24> = dense<"0xFFFFFF010203">
  memref.global constant @bits : memref<10xi1> = dense<[true, false, true, true, false, false, false, false, false, true]>
  memref.global constant @pairs : memref<2xcomplex<f32>> = dense<[(1.0, 2.0), (3.0, -4.0)]>
  memref.global constant @empty : memref<0xi8> = dense<>
  func.func @f(%x: f64, %i: i64, %z: complex<f64>) -> (f32, f16, i64, i8, f32, i32, i128, i1, complex<f64>) {
    %signalling = arith.constant 0xFFA00001 : f32
    %narrow = arith.truncf %x fastmath<contract> : f64 to f16
    %half = arith.shrsi %i, %i exact : i64
    %byte = arith.trunci %i overflow<nsw, nuw> : i64 to i8
    %undefined = llvm.mlir.undef : f32
    %poison = ub.poison : i32
    %wide = arith.constant -170141183460469231731687303715884105728 : i128
    %less = arith.cmpf ult, %x, %x fastmath<nnan> {note} : f64
    %power = complex.powi %z, %poison fastmath<fast> : complex<f64>, i32
    return %signalling, %narrow, %half, %byte, %undefined, %poison, %wide, %less, %power : f32, f16, i64, i8, f32, i32, i128, i1, complex<f64>
  }
}
