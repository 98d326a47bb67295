// Words narrower and wider than a bus, a rank-0 array, a read-only one, and results of both kinds.
func.func @widths(%flags: memref<3xi1>, %small: memref<3x3xi7>, %wide: memref<3xi72>, %cell: memref<i33>,
                  %flip: i1, %step: i40) -> (i65, memref<3xi7>) {
  %sums = memref.alloc() : memref<3xi7>
  %long = arith.extsi %step : i40 to i72
  affine.for %i = 0 to 3 {
    %f = affine.load %flags[%i] : memref<3xi1>
    %g = arith.xori %f, %flip : i1
    affine.store %g, %flags[%i] : memref<3xi1>
    %a = affine.load %small[%i, 0] : memref<3x3xi7>
    %b = affine.load %small[%i, 2] : memref<3x3xi7>
    %c = arith.addi %a, %b : i7
    affine.store %c, %sums[%i] : memref<3xi7>
    %w = affine.load %wide[%i] : memref<3xi72>
    %x = arith.addi %w, %long : i72
    affine.store %x, %wide[%i] : memref<3xi72>
  }
  %old = affine.load %cell[] : memref<i33>
  %part = arith.trunci %step : i40 to i33
  %new = arith.subi %old, %part : i33
  affine.store %new, %cell[] : memref<i33>
  %result = arith.extsi %new : i33 to i65
  return %result, %sums : i65, memref<3xi7>
}

// No arrays.
func.func @gcd(%a: i6, %b: i6) -> i6 {
  %zero = arith.constant 0 : i6
  %r:2 = scf.while (%x = %a, %y = %b) : (i6, i6) -> (i6, i6) {
    %more = arith.cmpi ne, %y, %zero : i6
    scf.condition(%more) %x, %y : i6, i6
  } do {
  ^body(%x: i6, %y: i6):
    %rest = arith.remui %x, %y : i6
    scf.yield %y, %rest : i6, i6
  }
  return %r#0 : i6
}

func.func @nothing(%unused: memref<2xi8>, %none: memref<0xi8>) {
  return
}

// Keywords, the design's own ports, and names that those of other ports are made from.
func.func @module(%a: memref<4xi8>, %a_0: memref<2xi8>, %A: memref<2xi8>, %control: memref<2xi8>, %A_en: i8,
                  %clk: i8, %result0: i8, %wire: i8, %s_axis_a_tdata: i8, %A_1_addr0: i8, %host_a: i8, %core: i8,
                  %irq_enable: i8) -> i8 {
  affine.for %i = 0 to 4 {
    %v = affine.load %a[%i] : memref<4xi8>
    %w = arith.addi %v, %A_en : i8
    affine.store %w, %a[%i] : memref<4xi8>
  }
  affine.store %clk, %a_0[0] : memref<2xi8>
  affine.store %result0, %a_0[1] : memref<2xi8>
  affine.store %wire, %A[0] : memref<2xi8>
  affine.store %s_axis_a_tdata, %A[1] : memref<2xi8>
  affine.store %A_1_addr0, %control[0] : memref<2xi8>
  affine.store %host_a, %control[1] : memref<2xi8>
  %r = arith.subi %core, %irq_enable : i8
  return %r : i8
}

// Forwarding, at interval 1.
func.func @histogram(%keys: memref<6xi2>, %counts: memref<4xi8>, %weight: i8) {
  affine.for %i = 0 to 6 {
    %key = affine.load %keys[%i] : memref<6xi2>
    %at = arith.index_castui %key : i2 to index
    %old = memref.load %counts[%at] : memref<4xi8>
    %new = arith.addi %old, %weight : i8
    memref.store %new, %counts[%at] : memref<4xi8>
  }
  return
}

// Replay: the update takes too long to forward.
func.func @scatter(%keys: memref<6xi6>, %cells: memref<64xi32>, %by: i32) {
  affine.for %i = 0 to 6 {
    %key = affine.load %keys[%i] : memref<6xi6>
    %at = arith.index_castui %key : i6 to index
    %old = memref.load %cells[%at] : memref<64xi32>
    %new = arith.muli %old, %by : i32
    memref.store %new, %cells[%at] : memref<64xi32>
  }
  return
}

// A loop that runs others in turn: a branch, and a recurrence with an interval above 1.
func.func @rounds(%x: memref<3xi32>, %seed: i32, %odd: i1) -> i32 {
  %r = affine.for %round = 0 to 2 iter_args(%h = %seed) -> i32 {
    %hash = affine.for %i = 0 to 3 iter_args(%s = %h) -> i32 {
      %v = affine.load %x[%i] : memref<3xi32>
      %p = arith.muli %s, %s : i32
      %t = arith.addi %p, %v : i32
      affine.yield %t : i32
    }
    scf.if %odd {
      affine.for %i = 0 to 3 {
        %v = affine.load %x[%i] : memref<3xi32>
        %w = arith.xori %v, %hash : i32
        affine.store %w, %x[%i] : memref<3xi32>
      }
    }
    affine.yield %hash : i32
  }
  return %r : i32
}

// Addresses, divisors and a trip count that all come from data.
func.func @wild(%where: memref<3xi8>, %target: memref<5xi8>, %other: memref<5xi8>, %by: i8) -> i8 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i8
  %three = arith.constant 3 : i8
  %r = affine.for %i = 0 to 3 iter_args(%sum = %zero) -> i8 {
    %w = affine.load %where[%i] : memref<3xi8>
    %at = arith.index_cast %w : i8 to index
    %v = memref.load %target[%at] : memref<5xi8>
    %q = arith.divsi %v, %by : i8
    memref.store %q, %target[%at] : memref<5xi8>
    %few = arith.andi %q, %three : i8
    %trips = arith.index_cast %few : i8 to index
    %next = scf.for %j = %c0 to %trips step %c1 iter_args(%s = %sum) -> i8 {
      %o = memref.load %other[%j] : memref<5xi8>
      %t = arith.addi %s, %o : i8
      scf.yield %t : i8
    }
    affine.yield %next : i8
  }
  return %r : i8
}

memref.global "private" constant @primes : memref<5xi8> = dense<[2, 3, 5, 7, 11]>

// What is read from a memory inside goes straight to an argument.
func.func @lookup(%x: memref<3xi8>) {
  %primes = memref.get_global @primes : memref<5xi8>
  affine.for %i = 0 to 3 {
    %v = affine.load %x[%i] : memref<3xi8>
    %at = arith.index_cast %v : i8 to index
    %p = memref.load %primes[%at] : memref<5xi8>
    affine.store %p, %x[%i] : memref<3xi8>
  }
  return
}

// Three lanes, whose last step is not full, on an array that is banked unevenly.
func.func @matvec(%m: memref<2x5xi16>, %x: memref<5xi16>, %y: memref<2xi16>, %scale: i16) {
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 5 {
      %a = affine.load %m[%i, %j] : memref<2x5xi16>
      %b = affine.load %x[%j] : memref<5xi16>
      %old = affine.load %y[%i] : memref<2xi16>
      %scaled = arith.addi %b, %scale : i16
      %product = arith.muli %a, %scaled : i16
      %new = arith.addi %old, %product : i16
      affine.store %new, %y[%i] : memref<2xi16>
    }
  }
  return
}

// Float adders, which no reset reaches, shared by three pipelines; the last has two lanes.
func.func @centre(%x: memref<3xf16>, %offset: f16) -> f16 {
  %zero = arith.constant 0.0 : f16
  %sum = affine.for %i = 0 to 3 iter_args(%s = %zero) -> f16 {
    %v = affine.load %x[%i] : memref<3xf16>
    %t = arith.addf %s, %v : f16
    affine.yield %t : f16
  }
  %level = arith.addf %sum, %offset : f16
  affine.for %i = 0 to 3 {
    %v = affine.load %x[%i] : memref<3xf16>
    %w = arith.subf %v, %level : f16
    affine.store %w, %x[%i] : memref<3xf16>
  }
  return %level : f16
}

// A `while` loop that reads and writes memory, inside a counted one: an insertion sort.
func.func @sort(%x: memref<4xi8>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  affine.for %i = 1 to 4 {
    %v = affine.load %x[%i] : memref<4xi8>
    %hole:2 = scf.while (%at = %i) : (index) -> (index, i8) {
      %inside = arith.cmpi sgt, %at, %c0 : index
      %before = arith.subi %at, %c1 : index
      %from = arith.maxsi %before, %c0 : index
      %u = memref.load %x[%from] : memref<4xi8>
      %larger = arith.cmpi sgt, %u, %v : i8
      %more = arith.andi %inside, %larger : i1
      scf.condition(%more) %at, %u : index, i8
    } do {
    ^body(%at: index, %u: i8):
      memref.store %u, %x[%at] : memref<4xi8>
      %before = arith.subi %at, %c1 : index
      scf.yield %before : index
    }
    memref.store %v, %x[%hole#0] : memref<4xi8>
  }
  return
}

memref.global "private" @cells : memref<2500xi8> = dense<0>

// A bank made of several memories, whose reads take two cycles.
func.func @deep(%where: memref<3xi16>, %other: memref<2xi8>, %by: i8) -> i8 {
  %zero = arith.constant 0 : i8
  %target = memref.get_global @cells : memref<2500xi8>
  %r = affine.for %i = 0 to 3 iter_args(%sum = %zero) -> i8 {
    %w = affine.load %where[%i] : memref<3xi16>
    %at = arith.index_cast %w : i16 to index
    memref.store %by, %target[%at] : memref<2500xi8>
    %first = affine.load %where[0] : memref<3xi16>
    %from = arith.index_cast %first : i16 to index
    %v = memref.load %target[%from] : memref<2500xi8>
    %next = arith.addi %sum, %v : i8
    affine.yield %next : i8
  }
  return %r : i8
}

// Rows and columns from data, into uneven banks and a table, in a loop that replays.
func.func @wild_banks(%where: memref<4x2xi8>, %target: memref<5x7xi16> {banking.factors = [3, 1]},
                      %other: memref<5xi16> {banking.factors = [3]}, %by: i16) {
  %primes = memref.get_global @primes : memref<5xi8>
  affine.for %i = 0 to 4 {
    %r = affine.load %where[%i, 0] : memref<4x2xi8>
    %c = affine.load %where[%i, 1] : memref<4x2xi8>
    %row = arith.index_cast %r : i8 to index
    %column = arith.index_cast %c : i8 to index
    %v = memref.load %target[%row, %column] : memref<5x7xi16>
    %o = memref.load %other[%row] : memref<5xi16>
    %p = memref.load %primes[%row] : memref<5xi8>
    %prime = arith.extui %p : i8 to i16
    %q = arith.remui %o, %by : i16
    %a = arith.muli %v, %q : i16
    %b = arith.muli %a, %prime : i16
    memref.store %b, %target[%row, %column] : memref<5x7xi16>
  }
  return
}

// Two lanes whose addresses are float quotients, and so may come from an infinity or a NaN.
func.func @wild_floats(%where: memref<3xf16>, %target: memref<3xi8>, %other: memref<5xi8>, %by: f16) {
  affine.for %i = 0 to 3 {
    %w = affine.load %where[%i] : memref<3xf16>
    %q = arith.divf %w, %by : f16
    %n = arith.fptosi %q : f16 to i8
    %at = arith.index_cast %n : i8 to index
    %o = memref.load %other[%at] : memref<5xi8>
    affine.store %o, %target[%i] : memref<3xi8>
  }
  return
}

memref.global "private" @marks : memref<128xi8> = dense<0>

// A memory of zeros in which only ones are stored.
func.func @seen(%keys: memref<3xi7>, %before: memref<3xi8>) {
  %marks = memref.get_global @marks : memref<128xi8>
  %one = arith.constant 1 : i8
  affine.for %i = 0 to 3 {
    %key = affine.load %keys[%i] : memref<3xi7>
    %at = arith.index_castui %key : i7 to index
    %old = memref.load %marks[%at] : memref<128xi8>
    affine.store %old, %before[%i] : memref<3xi8>
    memref.store %one, %marks[%at] : memref<128xi8>
  }
  return
}
