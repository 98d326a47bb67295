"""What tepal reads and prints is what mlir-opt reads and prints."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from tepal.frontend.mlir.reader import parse
from tepal.ir.errors import TepalError, place_of
from tepal.ir.functions import functions, top_function
from tepal.ir.printing import to_text
from tepal.sim.reference import execute

SAMPLES = sorted(Path(__file__).with_name("syntax").glob("*.mlir"))
GENERIC = [
    "--mlir-print-op-generic",
    "--mlir-print-debuginfo",
    "--mlir-print-elementsattrs-with-hex-if-larger=1",
]


@pytest.fixture(scope="module")
def mlir_opt(tool):
    def run(text, *flags):
        command = [tool("mlir-opt-22", "mlir-opt"), *flags]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("flags", [None, [], GENERIC], ids=["written", "custom", "generic"])
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_reading_and_printing_changes_nothing(sample, flags, mlir_opt):
    source = sample.read_text("utf-8")
    printed = to_text(parse(source if flags is None else mlir_opt(source, *flags), "k.mlir"))
    assert mlir_opt(printed) == mlir_opt(mlir_opt(source))
    assert to_text(parse(printed, "k.mlir")) == printed


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_crlf_reads_as_lf(sample):
    source = sample.read_text("utf-8")
    assert to_text(parse(source.replace("\n", "\r\n"), "k.mlir")) == to_text(parse(source, "k.mlir"))


def test_ops_are_located_in_the_text_whatever_locations_it_carries():
    module = parse(
        """#here = loc("kernel.c":9:1 to :20)
func.func @f(%x: i32 loc("x"(#here))) -> i32 {
  %y = arith.addi %x, %x : i32 loc(fused<"cse">[#later, unknown])
    return %y : i32 loc(callsite(#here at #later))
} loc(#later)
#later = loc("kernel.c":1:1)""",
        "k.mlir",
    )
    assert [str(place_of(op)) for op in top_function(module).walk()] == [
        "k.mlir:2:1",
        "k.mlir:3:3",
        "k.mlir:4:5",
    ]


FOREIGN = [
    'distinct[0]<"x">',
    "sparse<[[0, 1]], [5]> : tensor<2x2xi32>",
    '"a,}" : i32',
    "1.0 : f8E4M3FN",
    "1.5 : f80",
    "5 : i4096",
    "dense<1> : tensor<2xi128>",
    'dense<["a", "b>"]> : tensor<2x!foo.s>',
    "dense_resource<blob> : tensor<2xf8E5M2>",
    "[affine_set<(d0) : (d0 >= 0, d0 <= 4)>, {x = (i0) -> i1}]",
    "#foo.bar<a -> b & c> : i32",
    "#llvm.loop_annotation<unroll = <disable = true>>",
]


@pytest.mark.parametrize(
    "flags", [None, ["--mlir-print-debuginfo"], GENERIC], ids=["written", "custom", "generic"]
)
def test_any_attribute_that_tepal_has_no_use_for_is_ignored(flags, mlir_opt):
    aliases = "".join(f"#alias{at} = {x}\n" for at, x in enumerate(FOREIGN))
    entries = ", ".join(f"other.a{at} = {x}, other.b{at} = #alias{at}" for at, x in enumerate(FOREIGN))
    source = f"""{aliases}
    module attributes {{{entries}}} {{
      func.func @f(%x: i32 {{{entries}}}) -> (i32 {{{entries}}}) attributes {{{entries}}} {{
        %r = affine.for %i = 0 to 3 iter_args(%s = %x) -> i32 {{
          %t = arith.addi %s, %x {{note = {FOREIGN[0]}, {entries}}} : i32 loc(fused<#foo.x<a & b>>["k":1:1])
          affine.yield %t : i32
        }} {{{entries}, unparallelize.factor = 2}}
        return %r : i32
      }}
    }}"""
    lenient = "--allow-unregistered-dialect"
    module = parse(source if flags is None else mlir_opt(source, lenient, *flags), "k.mlir")
    assert execute(module, {"arg0": 5}).outputs["result0"] == 20
    assert "unparallelize.factor = 2" in mlir_opt(to_text(module), lenient)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("affine.for %i = 0 to 2 { } {unparallelize.factor = 2 : i4096}", "2:60: error: the type i4096"),
        ('%c = "arith.constant"() <{value = 1 : i4096}> : () -> i8', "2:43: error: the type i4096"),
        ("%c = arith.constant #wide", "1:13: error: the type i4096"),
        ("%c = arith.constant {other.a = sparse<[1} 1 : i8", "2:36: error: expected attribute"),
        ('%c = arith.constant dense<"0xZ"> : vector<2xi8>', "error: expected data as pairs of hexadecimal"),
        ('"scf.if"() ({}, {}) : (i1) -> ()', "error: expected "),
    ],
)
def test_what_is_needed_and_cannot_be_read_is_an_error_at_its_place(text, message):
    with pytest.raises(TepalError, match=message):
        parse(f"#wide = 1 : i4096\n    {text}\n", "k.mlir")


@pytest.mark.parametrize("flags", [None, [], GENERIC], ids=["written", "custom", "generic"])
def test_blocks_may_be_numbered_and_branches_weighted(flags, mlir_opt):
    source = """func.func @f(%p: i1, %x: i32) -> i32 {
      %y = arith.addi %x, %x : i32
      cf.cond_br %p weights([1, 9]), ^1(%x : i32), ^22
    ^1(%r: i32):
      return %r : i32
    ^22:
      cf.br ^1(%y : i32)
    }"""
    module = parse(source if flags is None else mlir_opt(source, *flags), "k.mlir")
    assert [execute(module, {"arg0": p, "arg1": 3}).outputs["result0"] for p in (1, 0)] == [3, 6]
    assert mlir_opt(to_text(module)) == mlir_opt(source)


def test_names_survive_whole():
    names = ["in_0", "in_1", "c-4_i32", "x.y", "arg0"]
    signature = ", ".join(f"%{name}: i32" for name in names)
    module = parse(f"func.func @f({signature}) {{ return }}", "k.mlir")
    assert [value.name_hint for value in top_function(module).args] == names
    assert signature in to_text(module)


def test_a_name_used_twice_is_numbered_past_the_names_in_use():
    module = parse("func.func @f(%x: i32, %x_1: i32, %y: i32) { return }", "k.mlir")
    top_function(module).args[2].name_hint = "x"
    assert "(%x: i32, %x_1: i32, %x_2: i32)" in to_text(module)


def test_nested_modules_keep_their_own_symbols():
    def inner(value, caller):
        return f"""module {{
          func.func private @g() -> i32 {{ %c = arith.constant {value} : i32  return %c : i32 }}
          func.func @{caller}() -> i32 {{ %r = call @g() : () -> i32  return %r : i32 }}
        }}"""

    module = parse(f"module @outer {{ {inner(1, 'one')} module {{ {inner(2, 'two')} }} }}", "k.mlir")
    assert list(functions(module)) == ["g", "one", "g_1", "two"]
    assert [execute(module, {}, top=name).outputs["result0"] for name in ("one", "two")] == [1, 2]


@pytest.mark.parametrize("flags", [[], GENERIC], ids=["custom", "generic"])
def test_resource_data_is_read_from_the_end_of_the_file(flags, mlir_opt):
    source = """
      memref.global constant @w : memref<2xf32> = dense_resource<torch_tensor.2>
      func.func @f() -> memref<2xf32> { %w = memref.get_global @w : memref<2xf32>  return %w : memref<2xf32> }
      {-# dialect_resources: { builtin: { torch_tensor.2: "0x040000000000803F000000C0" } } #-}"""
    assert execute(parse(mlir_opt(source, *flags), "k.mlir"), {}).outputs["result0"].tolist() == [1, -2]


@pytest.mark.parametrize("flags", [[], GENERIC], ids=["custom", "generic"])
def test_the_index_dialect_reads_as_arith(flags, mlir_opt):
    source = """func.func @f(%x: i8) -> (index, i1) {
      %i = index.castu %x : i8 to index
      %c = index.constant 7
      %q = index.ceildivu %i, %c
      %less = index.cmp slt(%q, %c)
      return %q, %less : index, i1
    }"""
    outputs = execute(parse(mlir_opt(source, *flags), "k.mlir"), {"arg0": np.int8(-1)}).outputs
    assert outputs == {"result0": 37, "result1": False}
