"""`linalg` and `tensor`, against what MLIR's own lowering and LLVM compute."""

import ctypes
import re
import shlex
import subprocess

import numpy as np
import pytest

import tepal
from tepal.frontend.mlir.reader import parse
from tepal.ir.dialects import memref
from tepal.sim.reference import execute

TO_LLVM = """
--convert-elementwise-to-linalg --convert-tensor-to-linalg --empty-tensor-to-alloc-tensor
--one-shot-bufferize=allow-return-allocs-from-loops --convert-linalg-to-loops
--convert-bufferization-to-memref
--expand-strided-metadata --lower-affine --convert-scf-to-cf --convert-math-to-libm --arith-expand
--convert-arith-to-llvm --convert-to-llvm --reconcile-unrealized-casts
"""
# MLIR's lowering calls this for a copy between views.
COPY = """
#include <stdint.h>
#include <string.h>
typedef struct { char *base, *data; int64_t offset, more[]; } View;
typedef struct { int64_t rank; View *view; } Any;
static void copy(int64_t size, int rank, int at, View *a, char *from, View *b, char *to) {
  if (at == rank) memcpy(to, from, size);
  else for (int64_t i = 0; i < a->more[at]; i++)
    copy(size, rank, at + 1, a, from + i * size * a->more[rank + at], b, to + i * size * b->more[rank + at]);
}
void memrefCopy(int64_t size, Any *a, Any *b) {
  copy(size, a->rank, 0, a->view, a->view->data + size * a->view->offset, b->view,
       b->view->data + size * b->view->offset);
}
"""
DTYPES = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i8": np.int8, "i64": np.int64, "i1": bool}


def tensor(text):
    """`2x3xf32` is a tensor, `xf32` one with no dimensions, and `f32` a number."""
    return f"tensor<{text.removeprefix('x')}>" if "x" in text else text


def named(name, operands, attributes="", before=""):
    *ins, out = types = [*map(tensor, operands.split())]
    given = ", ".join(f"%a{at}" for at in range(len(ins)))
    op = f"linalg.{name} {before} ins({given} : {', '.join(ins)}) outs(%a{len(ins)} : {out})"
    return types, out, f"%r = {op} {attributes or '-> ' + out}"


def window(name, operands, strides, dilations):
    steps = (f"dense<{x}> : tensor<{len(x)}xi64>" for x in (strides, dilations))
    return named(name, operands, before="{{strides = {}, dilations = {}}}".format(*steps))


def case(arguments, result, body):
    return [*map(tensor, arguments.split())], tensor(result), re.sub(r"T<(.*?)>", r"tensor<\1>", body)


def maps(*texts):
    return "indexing_maps = [" + ", ".join(f"affine_map<{each}>" for each in texts) + "]"


INDICES = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(7))
CASES = {
    "matmul": named("matmul", "2x3xf32 3x4xf32 2x4xf32"),
    "unsigned": named("matmul", "2x3xi8 3x4xi8 2x4xi32", before="{cast = #linalg.type_fn<cast_unsigned>}"),
    "transposed": named("matmul", "3x2xf32 3x4xf32 2x4xf32",
        before=maps("(i, j, k) -> (k, i)", "(i, j, k) -> (k, j)", "(i, j, k) -> (i, j)")),
    "contract": named("contract", "3x2xi8 3xi32 2xi32",
        before=maps("(i, k) -> (k, i)", "(i, k) -> (k)", "(i, k) -> (i)")),
    "booleans": named("matmul", "2x3xi1 3x4xi1 2x4xi1"),
    **{name: named(name, operands) for name, operands in {
        "dot": "5xf32 5xf32 xf32", "matvec": "2x3xi8 3xi8 2xf32", "vecmat": "3xf32 3x2xf32 2xf64",
        "batch_matmul": "2x2x3xf32 2x3x4xf32 2x2x4xf32", "batch_matvec": "2x4x3xf32 2x3xf32 2x4xf32",
        "batch_vecmat": "2x3xf32 2x3x4xf32 2x4xf32", "batch_reduce_matmul": "2x2x3xf32 2x3x4xf32 2x4xf32",
        "mmt4d": "1x2x3x2xf32 2x2x4x2xf32 1x2x3x4xf32", "quantized_matmul": "2x3xi8 3x4xi8 i32 i32 2x4xi32",
        "quantized_batch_matmul": "2x2x3xi8 2x3x4xi8 i32 i32 2x2x4xi32", "conv_1d": "5xf32 2xf32 4xf32",
        "conv_2d": "4x5xf32 2x3xf32 3x3xf32", "fill": "f32 2x3xf32", "copy": "3xi8 3xf32",
        "select": "4xi1 4xf32 4xf32 4xf32", "div_unsigned": "4xi32 4xi32 4xi32",
        **dict.fromkeys(("add", "sub", "mul", "div", "max", "min"), "4xf32 4xf32 4xf32"),
        **dict.fromkeys(("abs", "negf", "ceil", "floor", "round", "square", "reciprocal"), "4xf32 4xf32"),
    }.items()},
    **{name: window(name, operands, [2, 1], [1, 2]) for name, operands in {
        "conv_2d_nchw_fchw": "1x2x5x5xf32 3x2x3x2xf32 1x3x2x3xf32",
        "conv_2d_nhwc_hwcf": "1x5x5x2xf32 3x2x2x3xf32 1x2x3x3xf32",
        "conv_2d_nhwc_fhwc_q": "1x5x5x2xi8 3x3x2x2xi8 i32 i32 1x2x3x3xi32",
        "conv_2d_ngchw_gfchw": "1x2x2x5x5xf32 2x3x2x3x2xf32 1x2x3x2x3xf32",
        "conv_2d_ngchw_fgchw": "1x2x2x5x5xf32 3x2x2x3x2xf32 1x2x3x2x3xf32",
        "conv_2d_nhwgc_gfhwc": "1x5x5x2x2xf32 2x3x3x2x2xf32 1x2x3x2x3xf32",
        "depthwise_conv_2d_nchw_chw": "1x2x5x5xf32 2x3x2xf32 1x2x2x3xf32",
        "depthwise_conv_2d_nhwc_hwcm": "1x5x5x2xf32 3x2x2x3xf32 1x2x3x2x3xf32",
        "pooling_nchw_max": "1x2x5x5xf32 3x2xf32 1x2x2x3xf32",
        "pooling_nchw_sum": "1x2x5x5xf32 3x2xf32 1x2x2x3xf32",
        "pooling_nhwc_min_unsigned": "1x5x5x2xi8 3x2xi8 1x2x3x2xi8",
    }.items()},
    "conv_1d_ncw_fcw": window("conv_1d_ncw_fcw", "1x2x6xf32 3x2x2xf32 1x3x2xf32", [3], [2]),
    "conv_3d": window("conv_3d_ndhwc_dhwcf", "1x3x3x3x2xf32 2x2x2x2x2xf32 1x2x1x2x2xf32", [1] * 3, [1, 2, 1]),
    "kind": named("elementwise", "4xi32 4xi32 4xi32", before="kind=#linalg.elementwise_kind<max_signed>"),
    "transpose": named("transpose", "2x3x4xf32 3x4x2xf32", "permutation = [1, 2, 0]"),
    "broadcast": named("broadcast", "3xf32 2x3x4xf32", "dimensions = [0, 2]"),
    "reduce": named("reduce", "2x3x4xf32 3xf32", "dimensions = [0, 2]", "{ arith.subf }"),
    "map": named("map", "4xf32 4xf32 4xf32", " ", "{ arith.subf }"),
    "argmax": case("3x4xf32 3xf32 3xi64", "3xi64", f"""
        %top, %r = linalg.generic {{{maps("(i, j) -> (i, j)", "(i, j) -> (i)", "(i, j) -> (i)")},
          iterator_types = ["parallel", "reduction"]}}
          ins(%a0 : T<3x4xf32>) outs(%a1, %a2 : T<3xf32>, T<3xi64>) {{
        ^bb0(%x: f32, %best: f32, %at: i64):
          %j = linalg.index 1 : index
          %here = arith.index_cast %j : index to i64
          %wins = arith.cmpf ogt, %x, %best : f32
          %new = arith.maximumf %x, %best : f32
          %where = arith.select %wins, %here, %at : i64
          linalg.yield %new, %where : f32, i64
        }} -> (T<3xf32>, T<3xi64>)"""),
    "scatter": case("2x3xf32 6xf32", "6xf32", f"""
        %r = linalg.generic {{{maps("(i, j) -> (i, j)", "(i, j) -> (i * 2 + j)")},
          iterator_types = ["reduction", "reduction"]}} ins(%a0 : T<2x3xf32>) outs(%a1 : T<6xf32>) {{
        ^bb0(%x: f32, %sum: f32):
          %new = arith.addf %x, %sum : f32
          linalg.yield %new : f32
        }} -> T<6xf32>"""),
    "gather": case("4xf32 6xi32", "6xf32", INDICES + """
        %twice = arith.addf %a0, %a0 : T<4xf32>
        %r = tensor.generate { ^bb0(%i: index):
          %word = tensor.extract %a1[%i] : T<6xi32>
          %wide = arith.index_castui %word : i32 to index
          %at = arith.remui %wide, %c4 : index
          %x = tensor.extract %twice[%at] : T<4xf32>
          tensor.yield %x : f32
        } : T<6xf32>"""),
    "views": case("4x6xf32 f32", "3x5xf32", """
        %row = tensor.extract_slice %a0[1, 0] [1, 3] [1, 2] : T<4x6xf32> to T<3xf32>
        %cube = tensor.expand_shape %a0 [[0], [1, 2]] output_shape [4, 2, 3] : T<4x6xf32> into T<4x2x3xf32>
        %tall = tensor.collapse_shape %cube [[0, 1], [2]] : T<4x2x3xf32> into T<8x3xf32>
        %new = tensor.insert_slice %row into %tall[1, 1] [3, 1] [2, 1] : T<3xf32> into T<8x3xf32>
        %both = tensor.concat dim(1) %new, %tall : (T<8x3xf32>, T<8x3xf32>) -> T<8x6xf32>
        %part = tensor.extract_slice %both[3, 1] [2, 3] [2, 2] : T<8x6xf32> to T<2x3xf32>
        %r = tensor.pad %part low[1, 0] high[0, 2] { ^bb0(%i: index, %j: index):
          tensor.yield %a1 : f32
        } : T<2x3xf32> to T<3x5xf32>"""),
    "constants": case("2x2xi32 i32", "2x2xf32", """
        %table = arith.constant dense<[[1, -2], [3, 4]]> : T<2x2xi32>
        %ones = arith.constant dense<1> : T<2x2xi32>
        %zero = arith.constant 0 : i32
        %listed = tensor.from_elements %a1, %zero, %zero, %a1 : T<2x2xi32>
        %spread = tensor.splat %a1 : T<2x2xi32>
        %less = arith.cmpi slt, %a0, %ones : T<2x2xi32>
        %either = arith.select %less, %table, %listed : T<2x2xi1>, T<2x2xi32>
        %sum = arith.subi %either, %spread : T<2x2xi32>
        %r = arith.sitofp %sum : T<2x2xi32> to T<2x2xf32>"""),
    "tiled": case("6x3xf32 3xf32 6xf32", "6xf32", INDICES + """
        %r = scf.for %i = %c0 to %c6 step %c4 iter_args(%y = %a2) -> T<6xf32> {
          %n = affine.min affine_map<(i) -> (6 - i, 4)>(%i)
          %rows = tensor.extract_slice %a0[%i, 0] [%n, 3] [1, 1] : T<6x3xf32> to T<?x3xf32>
          %old = tensor.extract_slice %y[%i] [%n] [1] : T<6xf32> to T<?xf32>
          %new = linalg.matvec ins(%rows, %a1 : T<?x3xf32>, T<3xf32>) outs(%old : T<?xf32>) -> T<?xf32>
          %all = tensor.insert_slice %new into %y[%i] [%n] [1] : T<?xf32> into T<6xf32>
          scf.yield %all : T<6xf32>
        }"""),
    "swapped": case("4xi32 4xi32", "4xi32", INDICES + """
        %x, %y = scf.for %i = %c0 to %c4 step %c1 iter_args(%p = %a0, %q = %a1) -> (T<4xi32>, T<4xi32>) {
          %first = tensor.extract %p[%c0] : T<4xi32>
          %changed = tensor.insert %first into %q[%i] : T<4xi32>
          %sum = arith.addi %changed, %q : T<4xi32>
          scf.yield %sum, %p : T<4xi32>, T<4xi32>
        }
        %some = arith.subi %x, %y : T<4xi32>
        %r = arith.xori %some, %a1 : T<4xi32>"""),
    "control": case("4xi32 4xi32", "4xi32", INDICES + """
        %last, %r = scf.while (%i = %c0, %p = %a0) : (index, T<4xi32>) -> (index, T<4xi32>) {
          %more = arith.cmpi ult, %i, %c4 : index
          scf.condition(%more) %i, %p : index, T<4xi32>
        } do { ^bb0(%j: index, %q: T<4xi32>):
          %odd = arith.index_cast %j : index to i1
          %new = scf.if %odd -> T<4xi32> {
            %product = arith.muli %q, %a1 : T<4xi32>
            scf.yield %product : T<4xi32>
          } else {
            %sum = arith.addi %q, %a0 : T<4xi32>
            scf.yield %sum : T<4xi32>
          }
          %next = arith.addi %j, %c1 : index
          scf.yield %next, %new : index, T<4xi32>
        }"""),
    "sizes": case("2x6xf32", "3x4xf32", INDICES + """
        %any = tensor.cast %a0 : T<2x6xf32> to T<?x?xf32>
        %n = tensor.dim %any, %c0 : T<?x?xf32>
        %part = tensor.extract_slice %any[0, 0] [%n, %c6] [1, %c1] : T<?x?xf32> to T<?x?xf32>
        %less = arith.negf %part : T<?x?xf32>
        %flat = tensor.collapse_shape %less [[0, 1]] : T<?x?xf32> into T<?xf32>
        %rows = tensor.expand_shape %flat [[0, 1]] output_shape [%c3, 4] : T<?xf32> into T<?x4xf32>
        %r = tensor.cast %rows : T<?x4xf32> to T<3x4xf32>"""),
}  # fmt: skip


def source(name):
    types, result, body = CASES[name]
    parameters = ", ".join(f"%a{at}: {type}" for at, type in enumerate(types))
    return f"func.func @{name}({parameters}) -> {result} {{\n{body}\nreturn %r : {result}\n}}\n"


def array(type, seed=0):
    *sizes, element = re.sub(r"tensor<|>", "", type).split("x")
    values = np.random.default_rng(seed).normal(0, 30, [*map(int, sizes)])
    return np.asarray(values > 0 if element == "i1" else values).astype(DTYPES[element])


def inputs(name):
    return {f"arg{at}": array(type, at) for at, type in enumerate(CASES[name][0])}


def entry(name):
    """A function that takes every argument and the result as a memref."""
    types, result, body = CASES[name]
    boxes = [f"memref<{re.sub('tensor<|>', '', type)}>" for type in (*types, result)]
    lines = [
        f"%a{at} = memref.load %m{at}[] : {box}"
        if "tensor" not in type
        else f"%a{at} = bufferization.to_tensor %m{at} restrict : {box} to {type}"
        for at, (type, box) in enumerate(zip(types, boxes, strict=False))
    ]
    last = f"%r in writable %m{len(types)} : ({result}, {boxes[-1]}) -> ()"
    parameters = ", ".join(f"%m{at}: {box}" for at, box in enumerate(boxes))
    head = f"func.func @f_{name}({parameters}) attributes {{llvm.emit_c_interface}} {{"
    return "\n".join([head, *lines, body, f"bufferization.materialize_in_destination {last}", "return\n}\n"])


@pytest.fixture(scope="module")
def run_tool(tool):
    def run(name, *flags, text="", cwd=None):
        done = subprocess.run([tool(name), *flags], input=text, text=True, capture_output=True, cwd=cwd)
        assert not done.returncode, done.stderr[:1000]
        return done.stdout

    return run


@pytest.fixture(scope="module")
def answers(run_tool, tmp_path_factory):
    folder = tmp_path_factory.mktemp("llvm")
    text = run_tool(
        "mlir-opt-22", "--mlir-disable-threading", *TO_LLVM.split(), text="".join(map(entry, CASES))
    )
    text = run_tool("mlir-translate-22", "--mlir-to-llvmir", text=text)
    run_tool(
        "llc-22", "-O0", "--relocation-model=pic", "--filetype=obj", "-o", "all.o", text=text, cwd=folder
    )
    run_tool("cc", "-shared", "-fPIC", "all.o", "-xc", "-", "-lm", "-o", "all.so", text=COPY, cwd=folder)
    library, found = ctypes.CDLL(str(folder / "all.so")), {}
    for name in CASES:
        arrays = [*inputs(name).values(), array(CASES[name][1])]
        fields = [
            [*[x.ctypes.data] * 2, 0, *x.shape, *(by // x.itemsize for by in x.strides)] for x in arrays
        ]
        library[f"_mlir_ciface_f_{name}"](*((ctypes.c_int64 * len(each))(*each) for each in fields))
        found[name] = arrays[-1]
    return found


@pytest.mark.parametrize("flags", [None, ["--mlir-print-op-generic"]], ids=["as written", "generic"])
def test_every_op_gives_llvms_bits(answers, run_tool, flags):
    text = "".join(map(source, CASES))
    module = parse(text if flags is None else run_tool("mlir-opt-22", *flags, text=text), "k.mlir")
    for name in CASES:
        given = inputs(name)
        outputs = execute(module, given, top=name).outputs
        np.testing.assert_array_equal(outputs.pop("result0"), answers[name], name, strict=True)
        assert all(np.array_equal(value, inputs(name)[key]) for key, value in outputs.items()), name


def test_bufferised_linalg_gives_them_too(answers, run_tool):
    names = ["matmul", "conv_2d_nchw_fchw", "reduce", "transpose", "argmax", "tiled"]
    flag = "--one-shot-bufferize=bufferize-function-boundaries"
    module = parse(run_tool("mlir-opt-22", flag, text="".join(map(source, names))), "k.mlir")
    for name in names:
        np.testing.assert_array_equal(
            execute(module, inputs(name), top=name).outputs["result0"], answers[name]
        )


@pytest.mark.parametrize("name", ["views", "swapped", "control", "sizes"])
def test_the_hardware_gives_them_too(answers, name):
    result = tepal.compile(source(name)).simulate(inputs(name))
    assert result.match
    np.testing.assert_array_equal(result.outputs["result0"], answers[name])


@pytest.mark.parametrize("name", ["views", "tiled", "sizes"])
def test_only_what_is_changed_or_returned_gets_a_memory(name):
    memories = [op for op in parse(source(name), "k.mlir").walk() if isinstance(op, memref.AllocOp)]
    assert len(memories) == 1 + (name == "views")


def test_softmax_calls_and_globals():
    text = """
    ml_program.global private mutable @unused(dense<0> : tensor<i64>) : tensor<i64>
    ml_program.global private mutable @last(dense<1.0> : tensor<2x3xf32>) : tensor<2x3xf32>
    func.func private @shares(%a: tensor<?x3xf32>) -> tensor<?x3xf32> {
      %r = linalg.softmax dimension(0) ins(%a : tensor<?x3xf32>) outs(%a : tensor<?x3xf32>) -> tensor<?x3xf32>
      return %r : tensor<?x3xf32>
    }
    func.func @f(%a: tensor<2x3xf32>) -> tensor<?x3xf32> {
      %old = ml_program.global_load @last : tensor<2x3xf32>
      ml_program.global_store @last = %a : tensor<2x3xf32>
      %product = arith.mulf %a, %old : tensor<2x3xf32>
      %any = tensor.cast %product : tensor<2x3xf32> to tensor<?x3xf32>
      %r = call @shares(%any) : (tensor<?x3xf32>) -> tensor<?x3xf32>
      return %r : tensor<?x3xf32>
    }"""
    a = array("2x3xf32") / 30
    np.testing.assert_allclose(
        tepal.run(text, {"a": a}).outputs["result0"], np.exp(a) / np.exp(a).sum(0), 1e-6
    )


TOSA = """
func.func @f(%x: tensor<1x2x3xi8>, %w: tensor<1x3x2xi8>) -> tensor<4xi32> {
  %zero = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %shape = tosa.const_shape {values = dense<4> : tensor<1xindex>} : () -> !tosa.shape<1>
  %y = tosa.matmul %x, %w, %zero, %zero
    : (tensor<1x2x3xi8>, tensor<1x3x2xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x2x2xi32>
  %size = tosa.abs %y : (tensor<1x2x2xi32>) -> tensor<1x2x2xi32>
  %r = tosa.reshape %size, %shape : (tensor<1x2x2xi32>, !tosa.shape<1>) -> tensor<4xi32>
  return %r : tensor<4xi32>
}"""
SHAPE = """
func.func @f(%x: tensor<1x2x3xi8>, %w: tensor<1x3x2xi8>) -> index {
  %shape = shape.shape_of %x : tensor<1x2x3xi8> -> tensor<3xindex>
  %r = shape.num_elements %shape : tensor<3xindex> -> index
  return %r : index
}"""


@pytest.mark.parametrize(
    ("text", "plain"),
    [(TOSA, lambda x, w: abs(x @ w).ravel()), (SHAPE, lambda x, w: 6)],
    ids=["tosa", "shape"],
)
def test_the_command_in_an_error_makes_the_file_readable(run_tool, text, plain):
    with pytest.raises(tepal.TepalError, match=r"^k.mlir:3:3: error: '(tosa|shape)\.") as refusal:
        parse(text, "k.mlir")
    program, *flags = shlex.split(refusal.value.message.rpartition("with: ")[2])
    x, w = array("1x2x3xi8"), array("1x3x2xi8", 1)
    run = execute(parse(run_tool(f"{program}-22", *flags, text=text), "k.mlir"), {"arg0": x, "arg1": w})
    assert np.array_equal(run.outputs["result0"], plain(x.astype(int), w))


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("matmul", "3x4xf32", "5x4xf32", "differ in a size: 3 and 5"),
        ("matmul", "3x4xf32", "3xf32", "ranks of the operands"),
        ("conv_1d", "5xf32", "4xf32", "reaches index 4 of a dimension of size 4"),
        ("transpose", "[1, 2, 0]", "[1, 1, 0]", "invalid 'linalg.transpose'"),
        ("views", "[3, 1] [2, 3]", "[7, 1] [2, 3]", "index 9 is out of bounds"),
        ("views", "high[0, 2]", "high[0, 1]", "gives tensor<3x4xf32>, not tensor<3x5xf32>"),
        ("scatter", "yield %new : f32", "yield", "must yield an element of each output"),
        ("dot", "linalg.dot", "linalg.pack", "write it with linalg.generic"),
    ],
)
def test_a_fault_is_an_error_at_its_op(name, old, new, message):
    with pytest.raises(tepal.TepalError, match=message) as caught:
        parse(source(name).replace(old, new), "k.mlir")
    assert caught.value.place.line > 1
