"""Calyx's data format, written and read."""

import json

import numpy as np
import pytest

import tepal

COPY = """
func.func @copy(%a: memref<?x5xf32> {banking.factors = [2, 3], banking.dimensions = [0, 1]}, %z: complex<f32>,
                %k: i8) -> i8 {
  %x = affine.load %a[0, 0] : memref<?x5xf32>
  affine.store %x, %a[1, 1] : memref<?x5xf32>
  return %k : i8
}
"""
PLAIN = "func.func @plain(%a: memref<?x2xi8>, %x: f32) { return }"
INPUTS = {"a": np.arange(15, dtype=np.float32).reshape(3, 5) - 0.5, "z": 1 - 2j, "k": -3}


def memory(data, width=8, numeric_type="bitnum"):
    return {"data": data, "format": {"numeric_type": numeric_type, "is_signed": True, "width": width}}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calyx")
    tepal.Design.of(tepal.load(COPY), INPUTS).write(folder, ["calyx"])
    return (folder / "copy.data.json").read_text()


@pytest.fixture
def read(tmp_path):
    def inputs(kernel, entries):
        (tmp_path / "in.data").write_text(json.dumps(entries, indent=1))
        return tepal.load(kernel).inputs(tmp_path / "in.data")

    return inputs


def test_each_bank_holds_its_share_as_bit_patterns(written):
    entries = json.loads(written)
    assert set(entries) == {*(f"a_{i}_{j}" for i in range(2) for j in range(3)), "z", "k", "result0"}
    padded = np.pad(INPUTS["a"], ((0, 1), (0, 1))).view(np.uint32)
    assert entries["a_1_2"]["data"] == padded[1::2, 2::3].ravel().tolist()
    assert entries["a_0_1"]["data"] == padded[0::2, 1::3].ravel().tolist()
    assert entries["k"]["data"] == [253]
    assert entries["k"]["format"] == {"numeric_type": "bitnum", "is_signed": False, "width": 8}


def test_a_written_file_is_read_back_in_any_order_without_the_design(written, read):
    inputs = read(COPY, dict(reversed(json.loads(written).items())))
    assert all(
        np.array_equal(got, given) for got, given in zip(inputs.values(), INPUTS.values(), strict=True)
    )


@pytest.mark.parametrize("data", [[[1, -2], [3, 255]], [1, -2, 3, 255]])
@pytest.mark.parametrize("x", [memory([0x3FC00000], 32), memory([1.5], 32, "ieee754_float")])
def test_a_file_from_elsewhere_has_a_memory_for_each_argument(read, data, x):
    inputs = read(PLAIN, {"a": memory(data), "x": x})
    assert inputs["arg0"].tolist() == [[1, -2], [3, -1]] and inputs["arg1"] == 1.5


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (memory([1, 2, 3]), "has 3 words"),
        (memory([[1, 2, 3], [4, 5, 6]]), "has shape 2x3"),
        (memory([1, 2], width=16), "words of 16 bits"),
        (memory([1, 256]), "holds 256"),
        (memory([1, "two"]), "not a number"),
        (memory([[1, 2], [3]]), "rows of one length"),
        ({"data": [1, 2]}, "`format`"),
        (memory([1, 2]) | {"bank": {"of": "arg0", "shape": [1, 2], "factors": [0, 1], "index": 0}}, "`bank`"),
    ],
)
def test_a_bad_memory_is_refused_at_its_line(read, entry, message):
    with pytest.raises(tepal.TepalError, match=f"(?s)in.data:12:2: .*{message}"):
        read(PLAIN, {"x": memory([0], 32), "a": entry})


def test_a_missing_or_short_bank_is_refused(written, read):
    entries = json.loads(written)
    entries["a_1_0"]["data"].pop()
    with pytest.raises(tepal.TepalError, match="expected 4 words in 'a_1_0'"):
        read(COPY, entries)
    del entries["a_1_0"]
    with pytest.raises(tepal.TepalError, match="each of the 6 banks of arg0"):
        read(COPY, entries)
