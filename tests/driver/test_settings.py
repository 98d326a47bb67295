"""The YAML settings: what they accept, and what they say when they are wrong."""

import pytest

import tepal
from tepal import Settings, TepalError

CLEAN = """\
top: gemm
factor: 8
clock: 62.5
sizes:
  A: [16, 16]
nests:
  line 3: 4
loops:
  n: 10
banks:
  B: [1, 4]
  x: 2
"""
MEANING = Settings(
    top="gemm",
    factor=8,
    clock=62.5,
    sizes={"A": (16, 16)},
    nests={"line 3": 4},
    loops={"n": 10},
    banks={"B": (1, 4), "x": (2,)},
)

TWO_NESTS = """\
func.func @f(%a: memref<8x12xi32>, %b: memref<12xi32>, %x: i32) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 12 {
      affine.store %x, %a[%i, %j] : memref<8x12xi32>
    }
  }
  affine.for %k = 0 to 12 {
    %v = affine.load %b[%k] : memref<12xi32>
    %w = arith.addi %v, %x : i32
    affine.store %w, %b[%k] : memref<12xi32>
  }
  return
}
"""


@pytest.fixture
def config(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "settings.yaml").write_bytes(text.encode(encoding))
        return tmp_path / "settings.yaml"

    return write


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN, "utf-16"),
        ("---\n# a comment\n\n" + CLEAN.replace("factor: 8", 'Factor: "8"').replace("line 3", "3"), "utf-8"),
        (CLEAN.replace("n: 10", '"%n": 010').replace("gemm", '"@gemm"'), "utf-8"),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(config, text, encoding):
    assert Settings.of(config(text, encoding)) == MEANING


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "loops:\n"])
def test_an_empty_file_gives_the_defaults(config, text):
    assert Settings.of(config(text)) == Settings()


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("clock: 50\nfactr: 2", 2, "did you mean 'factor'?"),
        ("factor: two", 1, "expected a whole number, got 'two'"),
        ("factor: 2.5", 1, "expected a whole number"),
        ("factor:", 1, "got nothing"),
        ("\nfactor: 0", 2, "a factor from 1 to 1024"),
        ("loops:\n  j: 1025", 2, "a factor from 1 to 1024"),
        ("clock: 100 MHz", 1, "expected a number, in MHz"),
        ("clock: 100e6", 1, "a clock from 1 to 2000 MHz"),
        ("factor: 2\nFactor: 4", 2, "already set on line 1"),
        ("loops: [i, j]", 1, "got a list"),
        ("banks:\n  a: [128, 128]", 2, "4096 banks"),
        ("loops:\n\ti: 2", 2, "YAML takes only plain spaces"),
        ("sizes: " + "[" * 5000, 1, "nested too deeply"),
        ("top: g", 1, "there is no function 'g'"),
        ("loops:\n  i: 2\n  J: 2", 3, "did you mean 'j'?"),
        ("loops:\n  line 4: 2", 2, "there is no loop 'line 4'"),
        ("loops:\n  j: 2\n  line 3: 4", 3, "are the same loop"),
        ("nests:\n  j: 2", 2, "there is no outermost loop 'j'"),
        ("banks:\n  A: [1, 2]", 2, "did you mean 'a'?"),
        ("banks:\n  a: 2", 2, "'a' has 2 dimensions"),
        ("sizes:\n  bb: 12", 2, "did you mean 'b'?"),
        ("sizes:\n  b: 13", 2, "[13] is not a shape for memref<12xi32>"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_wrong_setting_is_named_at_its_line(config, text, line, message):
    with pytest.raises(TepalError) as caught:
        tepal.compile(TWO_NESTS, config=config(text))
    assert message in caught.value.message
    assert (caught.value.place.file, caught.value.place.line) == (str(config(text)), line)


@pytest.mark.parametrize(
    ("text", "flag", "lanes"),
    [
        ("factor: 2", None, [2, 2]),
        ("factor: 2", 4, [4, 4]),
        ("nests: {k: 3}", 2, [2, 3]),
        ("nests: {line 2: 4}", None, [4, 1]),
        ("loops: {i: 2, j: 3}", 4, [6, 4]),
    ],
)
def test_the_factor_applies_to_nests_with_none_of_their_own(config, text, flag, lanes):
    design = tepal.compile(TWO_NESTS, config=config(text), factor=flag)
    assert [loop.lanes for loop in design.report.loops] == lanes


def test_a_setting_overrides_an_attribute_in_the_source():
    source = TWO_NESTS.replace("  }\n  return", "  } {unparallelize.factor = 2}\n  return")
    assert tepal.compile(source).report.loops[1].lanes == 2
    assert tepal.compile(source, config=Settings(loops={"k": 3})).report.loops[1].lanes == 3


def test_banks_are_built_as_asked_and_the_result_is_the_same():
    design = tepal.compile(TWO_NESTS, config=Settings(banks={"a": (2, 3), "arg1": (5,)}))
    assert [array.banks for array in design.report.arrays] == [(2, 3), (5,)]
    assert design.simulate().match
