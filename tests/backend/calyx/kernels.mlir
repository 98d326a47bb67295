// A pipeline whose interval is above 1, with a run-time bound.
func.func @horner(%x: memref<32xi32>, %n: index, %k: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %r = affine.for %i = 0 to %n iter_args(%acc = %zero) -> i32 {
    %v = affine.load %x[%i] : memref<32xi32>
    %p = arith.muli %acc, %k : i32
    %s = arith.addi %p, %v : i32
    affine.store %s, %x[%i] : memref<32xi32>
    affine.yield %s : i32
  }
  return %r : i32
}

// Loops under a branch under a `while`, with several values held between them.
func.func @rounds(%x: memref<6xi16>, %start: i16) -> (i16, i16) {
  %zero = arith.constant 0 : i16
  %one = arith.constant 1 : i16
  %r:2 = scf.while (%left = %start, %total = %zero) : (i16, i16) -> (i16, i16) {
    %more = arith.cmpi sgt, %left, %zero : i16
    scf.condition(%more) %left, %total : i16, i16
  } do {
  ^bb0(%left: i16, %total: i16):
    %odd = arith.trunci %left : i16 to i1
    %next = scf.if %odd -> i16 {
      %sum = affine.for %i = 0 to 6 iter_args(%acc = %total) -> i16 {
        %v = affine.load %x[%i] : memref<6xi16>
        %s = arith.addi %acc, %v : i16
        affine.yield %s : i16
      }
      scf.yield %sum : i16
    } else {
      affine.for %i = 0 to 6 {
        %v = affine.load %x[%i] : memref<6xi16>
        %s = arith.addi %v, %left : i16
        affine.store %s, %x[%i] : memref<6xi16>
      }
      scf.yield %total : i16
    }
    %fewer = arith.subi %left, %one : i16
    scf.yield %fewer, %next : i16, i16
  }
  return %r#1, %start : i16, i16
}

memref.global "private" constant @squares : memref<5xi8> = dense<[0, 1, 4, 9, 16]>

// Words wider than any Calyx literal, a table, and an array that is only returned.
func.func @wide(%x: memref<5xi100>) -> memref<5xi100> {
  %table = memref.get_global @squares : memref<5xi8>
  %ones = arith.constant -1 : i100
  %y = memref.alloc() : memref<5xi100>
  affine.for %i = 0 to 5 {
    %v = affine.load %x[%i] : memref<5xi100>
    %entry = affine.load %table[%i] : memref<5xi8>
    %t = arith.extui %entry : i8 to i100
    %n = arith.xori %v, %ones : i100
    %s = arith.addi %n, %t : i100
    affine.store %s, %y[%i] : memref<5xi100>
  }
  return %y : memref<5xi100>
}

// Names that Calyx's parser, its compiler or its Verilog give a meaning to.
func.func @main(%refs: memref<3xi8>, %fsm_out: memref<3xi8>, %DATA: i8, %refs_addr0: i8, %with: i8) {
  affine.for %running = 0 to 3 {
    %stage0 = affine.load %refs[%running] : memref<3xi8>
    %launch = arith.addi %stage0, %DATA : i8
    %first = arith.xori %launch, %refs_addr0 : i8
    %ref = arith.subi %first, %with : i8
    affine.store %ref, %fsm_out[%running] : memref<3xi8>
  }
  return
}

func.func @nothing() {
  return
}

// A bank so deep that its reads take two cycles.
func.func @deep(%x: memref<2500xi16>) {
  affine.for %i = 0 to 2499 {
    %v = affine.load %x[%i + 1] : memref<2500xi16>
    affine.store %v, %x[%i] : memref<2500xi16>
  }
  return
}

// The remainder of a small counter becomes a table, which three comparisons read.
func.func @thirds(%x: memref<3xindex>, %y: memref<3xindex>, %z: memref<3xindex>) {
  affine.for %i = 0 to 9 {
    %turn = affine.apply affine_map<(i) -> (i mod 3)>(%i)
    scf.index_switch %turn
    case 0 {
      affine.store %i, %x[%i floordiv 3] : memref<3xindex>
      scf.yield
    }
    case 1 {
      affine.store %i, %y[%i floordiv 3] : memref<3xindex>
      scf.yield
    }
    case 2 {
      affine.store %i, %z[%i floordiv 3] : memref<3xindex>
      scf.yield
    }
    default {
    }
  }
  return
}
