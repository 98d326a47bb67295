"""Data files in and out, and random inputs."""

import numpy as np
import pytest

from tepal.frontend.mlir.reader import parse
from tepal.ir.errors import TepalError
from tepal.ir.functions import top_function
from tepal.sim.data import files as data
from tepal.sim.data.arrays import arguments, from_bits, to_bits
from tepal.sim.data.stimuli import random_inputs
from tepal.sim.reference import execute


def module_of(signature, body=""):
    return parse(f"func.func @f({signature}) {{ {body} return }}", "k.mlir")


def function_of(signature):
    return top_function(module_of(signature))


FUNCTION = function_of("%in_0: memref<?x2xi8>, %in_1: f32")


def load(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return data.load(tmp_path / name, FUNCTION)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d.json", '{"in_0": [[1, -2], [10, -1]], "in_1": 1000}'),
        ("D.JSON", '\ufeff{\r\n"arg1": 1e3,\r\n"arg0": [[1.0, "-2"], ["0xA", 255]]\r\n}\r\n'),
        ("d.yaml", "in_0:\n  - [1, -2]\n  - [010, 0xff]\nin_1: 1e3\n"),
        ("d.yml", "\ufeff---\r\n# data\r\n\r\narg0: [[true, -2], [1e1, -1]]\r\nin_1: 1_000.0\r\n"),
    ],
)
def test_every_spelling_gives_the_same_inputs(tmp_path, name, text):
    inputs = load(tmp_path, name, text)
    assert inputs["arg0"].tolist() == [[1, -2], [10, -1]] and inputs["arg0"].dtype == np.int8
    assert inputs["arg1"] == 1000 and inputs["arg1"].dtype == np.float32
    assert data.sizes_of(inputs, FUNCTION) == {"arg0": (2, 2)}


@pytest.mark.parametrize("suffix", ["json", "yaml"])
@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('"in_0": [1, 2]', "in_0 (arg0) has shape 2, but its type is memref<?x2xi8>"),
        ('"in_0": 1', "is a single value"),
        ('"in_0": [[1, 2], [3]]', "rows of different lengths"),
        ('"in_0": [[1, 2], [3, 256]]', "holds 256 at [1, 1], but i8 takes whole numbers from -128 to 255"),
        ('"in_0": [[1, 2.5]]', "holds 2.5 at [0, 1]"),
        ('"in_0": [[1, "two"]]', 'holds "two" at [0, 1]'),
        ('"in_0": [[1, null]]', "not a number"),
        ('"in_0": [[1, [2]]]', "holds a list"),
        ('"in0": [[1, 2]]', "no argument 'in0'; did you mean 'in_0'"),
        ('"arg1": 1', "in_1 (arg1) is given twice"),
        ('"in_1": 1', "given twice"),
        ('"in_0": [[1, 2}', "invalid"),
    ],
)
def test_a_bad_entry_is_named_with_its_line(tmp_path, suffix, entry, cause):
    with pytest.raises(TepalError) as caught:
        load(tmp_path, f"d.{suffix}", f'{{"in_1": 0,\n {entry}}}')
    assert cause in caught.value.message and caught.value.place.line == 2


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("d.json", '{"in_1": 0}', "has no data for in_0"),
        ("d.json", '{"in_1": 1e39}', "too large for f32"),
        ("d.json", "[1, 2]", "expected a mapping"),
        ("d.yaml", "", "expected a mapping"),
        ("d.json", "[" * 100_000, "nested too deeply"),
        ("d.yaml", "in_0: " + "[" * 2_000, "nested too deeply"),
        ("d.yaml", "in_0: &a [*a]", "invalid YAML"),
        ("d.yaml", "in_1:\N{NO-BREAK SPACE}0\nin_0: []", "only plain spaces"),
        ("d.json", '{"in_1": 0,}', "no comma after the last item"),
        ("d.csv", "1,2", "ends in one of .npz"),
        ("d.npz", "1,2", "not a file from numpy.savez"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(TepalError, match=cause):
        load(tmp_path, name, text)


def test_pickled_objects_are_not_loaded(tmp_path):
    np.savez(tmp_path / "d.npz", in_0=np.array([{}]), in_1=0)
    with pytest.raises(TepalError, match="'in_0' holds pickled objects"):
        data.load(tmp_path / "d.npz", FUNCTION)


def test_an_archive_may_be_in_any_order_and_byte_order(tmp_path):
    values = np.arange(6).reshape(3, 2)
    np.savez_compressed(tmp_path / "d.npz", in_0=np.asfortranarray(values, ">i4"), in_1=np.array(0.1, ">f8"))
    inputs = data.load(tmp_path / "d.npz", FUNCTION)
    assert inputs["arg0"].tolist() == values.tolist() and inputs["arg1"] == np.float32(0.1)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_a_damaged_archive_is_refused_or_reads_the_same(tmp_path, write):
    path = tmp_path / "d.npz"
    write(path, in_0=np.ones((3, 2), np.int8), in_1=2.0)
    whole, refused = path.read_bytes(), 0
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x19]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                inputs = data.load(path, FUNCTION)
            except TepalError:
                refused += 1
            else:
                assert inputs["arg0"].tolist() == [[1, 1]] * 3 and inputs["arg1"] == 2
    assert refused > len(whole)


EVERY_TYPE = [
    "i1",
    "i5",
    "i64",
    "ui64",
    "i200",
    "index",
    "f16",
    "bf16",
    "f32",
    "f64",
    "complex<f32>",
    "vector<2xi8>",
]


@pytest.mark.parametrize("suffix", ["npz", "json", "yaml"])
def test_what_is_saved_loads_again_in_every_type(tmp_path, suffix):
    signature = [f"%a{at}: memref<2x3x{type}>, %x{at}: {type}" for at, type in enumerate(EVERY_TYPE)]
    module = module_of(", ".join(signature))
    inputs = random_inputs(module)
    inputs["arg16"][0] = [np.inf, np.nan, -0.0]
    data.save(tmp_path / f"d.{suffix}", inputs)
    again = data.load(tmp_path / f"d.{suffix}", top_function(module))
    for field in arguments(top_function(module)):
        assert again[field.key].dtype == inputs[field.key].dtype
        assert to_bits(again[field.key], field.type) == to_bits(inputs[field.key], field.type)


@pytest.mark.parametrize(
    ("type", "array", "patterns"),
    [
        ("i1", np.array([True, False]), [1, 0]),
        ("i5", np.array([-1, 15], np.int8), [31, 15]),
        ("i70", np.array([-1, 2**68], object), [2**70 - 1, 2**68]),
        ("bf16", np.array([1, -2], np.float32), [0x3F80, 0xC000]),
        ("complex<f16>", np.array([1 - 2j], np.complex64), [0x3C00, 0xC000]),
    ],
)
def test_bit_patterns_are_those_of_the_element_type(type, array, patterns):
    memref = function_of(f"%a: memref<?x{type}>").args[0].type
    assert to_bits(array, memref) == patterns
    back = from_bits(patterns, memref, array.shape)
    assert back.dtype == array.dtype and back.tolist() == array.tolist()


def test_a_failed_save_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "out.json"
    data.save(path, {"arg0": np.arange(2)})
    before = path.read_bytes()
    with pytest.raises(TypeError):
        data.save(path, {"arg0": np.array([object()])})
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_random_inputs_are_small_only_where_they_must_be():
    module = module_of(
        "%at: memref<16xi32>, %values: memref<16xi32>, %n: i32, %divisor: i32",
        """%count = arith.index_cast %n : i32 to index
        %copy = memref.alloca() : memref<16xi32>
        memref.copy %at, %copy : memref<16xi32> to memref<16xi32>
        affine.for %i = 0 to %count {
          %k = affine.load %copy[%i] : memref<16xi32>
          %j = arith.index_cast %k : i32 to index
          %sum = arith.addi %i, %j : index
          %x = memref.load %values[%sum] : memref<16xi32>
          %y = arith.divsi %x, %divisor : i32
          memref.store %y, %values[%j] : memref<16xi32>
        }""",
    )
    inputs = random_inputs(module)
    assert execute(module, inputs).steps >= 8
    assert abs(inputs["arg1"]).max() > 2**24
    assert np.array_equal(inputs["arg1"], random_inputs(module)["arg1"])
    assert not np.array_equal(inputs["arg1"], random_inputs(module, seed=1)["arg1"])


def test_random_inputs_need_a_size_for_each_question_mark():
    module = module_of("%a: memref<?x2xf32>")
    assert random_inputs(module, sizes={"arg0": (5, 2)})["arg0"].shape == (5, 2)
    with pytest.raises(TepalError, match=r"k.mlir:1:1: error: a \(arg0\) has a `\?` size"):
        random_inputs(module)
