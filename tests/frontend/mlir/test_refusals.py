"""Bad input gets an error at its line, never an exception of another kind."""

import pytest

from tepal.frontend.mlir.reader import parse
from tepal.ir.errors import TepalError
from tepal.ir.functions import top_function
from tepal.ir.limits import MAX_NESTING, MAX_SOURCE_BYTES
from tepal.ir.printing import to_text

STORE = "affine.store %x, %a[{}] : memref<8xi32>"
DEEP = 5000
REINTERPRET = (
    "%v = memref.reinterpret_cast %a to offset: [0], sizes: {}, strides: {} : memref<8xi32> to memref<3xi32>"
)
ZERO, ONE = "affine_map<() -> (0)>", "dense<1> : tensor<1xi32>"
SEGMENTS = "operandSegmentSizes = array<i32: 0, 0, 0>"
FOR = f"lowerBoundMap = {ZERO}, upperBoundMap = {ZERO}, step = 1 : index, {SEGMENTS}"
PARALLEL = (
    f"lowerBoundsMap = {ZERO}, lowerBoundsGroups = {ONE}, upperBoundsMap = {ZERO}, reductions = [],"
    " upperBoundsGroups = dense<2> : tensor<1xi32>, steps = [1]"
)


def kernel(line):
    return f"func.func @f(%a: memref<8xi32>, %x: i32, %n: index, %c: i1) {{\n{line}\nreturn\n}}"


BAD_LINES = {
    "affine.store %y, %a[0] : memref<8xi32>": "%y is not defined",
    '"acme.launch"(%a) : (memref<8xi32>) -> ()': "'acme.launch' is not supported",
    "%y = arith.addii %x, %x : i32": "did you mean 'arith.addi'",
    "%y = arith.addf %x, %x : f32": "used with type f32",
    "%y = arith.addi %y, %x : i32": "%y is used where its definition may not have run",
    "scf.if %c { %z = arith.addi %y, %x : i32 } %y = arith.addi %x, %x : i32": "%y is used where",
    "%y = arith.constant 256 : i8": "out of range",
    "%y = arith.constant 99999999999999999999 : index": "not a value of type index",
    "%y = arith.constant dense<[1, 300]> : vector<2xi8>": "300 is not a value of type i8",
    "%y = arith.constant dense<[1, 2, 3]> : vector<2xi8>": "has shape [3]",
    "%y = arith.extsi %x : i32 to i16": "cannot convert i32 to i16",
    "%y = arith.bitcast %x : i32 to index": "cannot convert i32 to index",
    "%y = arith.cmpi less, %x, %x : i32": "expected a predicate",
    "%y = scf.if %c -> i32 { scf.yield %x : i32 }": "needs an else region",
    "%y = scf.if %c -> i32 { scf.yield %n : index } else { scf.yield %x : i32 }": "passes (index)",
    "affine.for %i = 0 to 8 step 0 { }": "step must be positive",
    "affine.parallel (%i, %j) = (0) to (8) { }": "for each index variable",
    '%r = affine.parallel (%i) = (0) to (8) reduce ("addf") -> i32 { affine.yield %x : i32 }': "combine",
    "%g = memref.get_global @table : memref<8xi32>": "no memref.global @table",
    "%v = memref.subview %a[0] [4] [1] : memref<8xi32> to memref<5xi32>": "sizes of this subview",
    'cf.assert %c, "' + "never closed " * 20: "string",
    "scf.parallel (%i) = (%i) to (%n) step (%n) { }": "definition may not have run",
    "call @g() : () -> ()": "could not be found",
    "%y = arith.addi %x,\N{NO-BREAK SPACE}%x : i32": "unexpected character '\\xa0'",
    "%y = arith.muli %a, %a : memref<8xi32>": "memref<8xi32> is not",
    "%y = math.sqrt %x : i32": "i32 is not allowed here",
    "memref.global @g : memref<1xui8> = dense<-7>": "-7 is not a value of type ui8",
    "%v = ub.poison : vector<2xi32>  %y = vector.extract %v[2] : i32 from vector<2xi32>": "position 2",
    "%v = ub.poison : vector<2xi32>  %y = vector.insert %x, %v[-2] : i32 into vector<2xi32>": "position -2",
    "%s = arith.constant 0 : index  scf.parallel (%i) = (%s) to (%n) step (%s) { }": "must be positive",
    "memref.global @g : memref<1xf32> = dense<true>": "true is not a value of type f32",
    f"scf.index_switch %n case {2**63} {{ }} default {{ }}": "not a value of type index",
    "%y = arith.addi %, %x : i32": "expected a name after '%'",
    "%y = arith.addi %x, %x : i32, i32": "expected an operation or '}', got ','",
    "cf.br ^b  ^b: cf.br ^b  ^b:": "^b is already defined",
    "%u = ub.poison : ui8  %y = arith.divsi %u, %u : ui8": "signless integers: i8, not ui8",
    f"affine.for %i = {2**63} to 2 {{ }}": "not a value of type index",
    f"affine.for %i = 0 to 2 step {2**64} {{ }}": "not a value of type index",
    f"scf.forall (%i) in ({-(2**63)}) {{ }}": "an operand for each entry",
    '"func.func"() <{sym_name = "g"}> ({ "func.return"() : () -> () }) : () -> ()': "'function_type'",
    f'"affine.for"() <{{{FOR}}}> : () -> ()': "has 0 regions, and needs 1",
    f'"affine.parallel"() <{{{PARALLEL}}}> ({{ ^b(%i: index): affine.yield }}) : () -> ()': "must add up",
    "memref.global @g : memref<1xmemref<1xi8>> = dense<1>": "dense data holds numbers",
    "%v = memref.subview %a[-1] [4] [1] : memref<8xi32> to memref<4xi32>": "takes index -1",
    "%v = memref.subview %a[2] [4] [2] : memref<8xi32> to memref<4xi32>": "takes index 8",
    "%v = memref.subview %a[0] [4] [1] : memref<8xi32> to memref<4xf32>": "does not give",
    "%v = memref.collapse_shape %a [[0]] : memref<8xi32> into memref<9xi32>": "does not give",
    "%v = memref.expand_shape %a [[0, 1]] output_shape [2, 4] : memref<8xi32> into memref<4x2xi32>": "give",
    REINTERPRET.format("[3]", "[]"): "does not give",
    STORE.format("%n mod 0"): "must be positive",
    STORE.format("0, 0"): "takes 1 indices, not 2",
    "%m = memref.alloc() : memref<4xf80>": "memref<4xf80> is not supported",
    "%m = memref.alloc() : memref<100000x100000xi8>": "limit for one memory",
    "%y = arith.constant dense<0> : vector<100000x100000xi8>": "past the limits",
    "%y = ub.poison : vector<[4]xi8>": "fixed size",
    "%y = arith.constant 0 : i100000": "1 to 1024 bits",
    "%y = arith.constant dense_resource<__elided__> : vector<2xi8>": "without eliding",
    "scf.if %c {" * DEEP + "}" * DEEP: "nested more than",
    STORE.format("(" * DEEP + "0" + ")" * DEEP): "nested more than",
    STORE.format("-" * DEEP + "1"): "nested more than",
    STORE.format(" + ".join(["%n"] * DEEP)): "nested more than",
    "%y = arith.addi %x, %x {deep = " + "[" * DEEP + "]" * DEEP + "} : i32": "nested more than",
    "%y = arith.constant dense<" + "[" * DEEP + "]" * DEEP + "> : vector<1xi8>": "nested more than",
    "%y = ub.poison : " + "tuple<" * DEEP + ">" * DEEP: "nested more than",
}


def refusal(text):
    with pytest.raises(TepalError) as caught:
        top_function(parse(text, "k.mlir"))
    return caught.value


@pytest.mark.parametrize("line", BAD_LINES, ids=lambda line: line[:60])
def test_a_bad_line_is_named_with_its_cause(line):
    error = refusal(kernel(line))
    assert BAD_LINES[line] in error.message
    assert (error.place.file, error.place.line) == ("k.mlir", 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected an operation"),
        ("func.func @f() {\n return\n", "the file ends before the '}'"),
        ("func.func @f() { }\nreturn", "'return' is not directly inside a func.func"),
        ("func.func @f(%a: ", "the file ends too soon"),
        ("func.func private @f()", "no function with a body"),
        ("%c = arith.constant 0 : i32", "must be inside a func.func"),
        ("func.func @f() { return }\nfunc.func @g() { return }", "any of f, g could be the kernel"),
        ("func.func @f(%t: tensor<*xf32>) { return }", "give each a rank"),
        ("#a0 = 0\n" + "".join(f"#a{n + 1} = [#a{n}]\n" for n in range(DEEP)), "nested more than"),
        (
            "#a0 = 0\n" + "".join(f"#a{n + 1} = [{f'#a{n}, ' * 9}0]\n" for n in range(20)),
            "expand to more than",
        ),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_is_refused_with_its_cause(text, cause):
    assert cause in refusal(text).message


def test_a_file_past_the_size_limit_is_refused():
    assert "larger than the limit" in refusal(" " * (MAX_SOURCE_BYTES + 1)).message


def test_a_value_from_a_block_that_may_be_skipped_is_refused():
    line = (
        "cf.cond_br %c, ^a, ^b\n^a: %y = arith.addi %x, %x : i32  cf.br ^b\n^b: %z = arith.addi %y, %y : i32"
    )
    assert refusal(kernel(line)).place.line == 4


def test_nesting_just_below_the_limit_is_read_and_printed():
    depth = MAX_NESTING - 4
    text = to_text(parse(kernel("scf.if %c {" * depth + STORE.format(0) + "}" * depth), "k.mlir"))
    assert text.count("scf.if") == depth
