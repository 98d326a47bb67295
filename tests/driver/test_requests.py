"""Direct control: each request, in each of its three forms, is honoured or refused with its cause."""

import re
from functools import partial

import numpy as np
import pytest

import tepal
from tepal import Settings, TepalError, f32, i32, u8

ROWS = """\
func.func @rows(%a: memref<16x4xi32>, %w: memref<4xi32> {ON_W}, %y: memref<16xi32>) {
  %zero = arith.constant 0 : i32
  affine.for %i = 0 to 16 {
    %sum = affine.for %k = 0 to 4 iter_args(%t = %zero) -> i32 {
      %x = affine.load %a[%i, %k] : memref<16x4xi32>
      %by = affine.load %w[%k] : memref<4xi32>
      %p = arith.muli %x, %by : i32
      %new = arith.addi %t, %p : i32
      affine.yield %new : i32
    } {ON_K}
    affine.store %sum, %y[%i] : memref<16xi32>
  } {ON_I}
  return
}
"""


def rows(**attributes):
    return re.sub(r"ON_(\w)", lambda on: attributes.get(on[1].lower(), ""), ROWS)


def python_rows(outer=range, inner=range, kind=None):
    @tepal.kernel
    def rows(a: i32[16, 4], w: i32[4], y: i32[16]):
        if kind:
            tepal.storage(w, kind)
        for i in outer(16):
            t = i32(0)
            for k in inner(4):
                t += a[i, k] * w[k]
            y[i] = t

    return rows


def every(interval):
    return partial(tepal.pipelined, interval=interval)


def shape(design):
    """The last loop's variables and interval, and the multipliers."""
    loop = design.report.loops[-1]
    return loop.variable, loop.interval, sum(design.report.units.values())


@pytest.mark.parametrize(("interval", "multipliers"), [(1, 4), (2, 2), (5, 1)])
def test_a_longer_interval_shares_units(interval, multipliers):
    designs = [
        tepal.compile(rows(i=f"tepal.pipeline = {interval}")),
        tepal.compile(rows(), pipeline={"i": interval}, factor=8),
        tepal.compile(python_rows(every(interval))),
    ]
    assert {shape(each) for each in designs} == {("i", interval, multipliers)}
    if interval > 1:
        result = designs[2].simulate(simulator="amaranth")
        assert result.match and result.cycles == designs[2].estimate.cycles.total


def test_an_interval_holds_with_lanes():
    design = tepal.compile(rows(i="tepal.pipeline = 4"), config=Settings(loops={"i": 2}))
    assert shape(design) == ("i x2", 4, 2)


def test_an_interval_outlasts_fusion_and_gets_the_registers_that_it_needs():
    @tepal.kernel
    def f(x: i32[64], y: i32[64]):
        between, z = np.empty(64, i32), np.zeros(6, i32)
        for i in tepal.pipelined(64, interval=3):
            between[i] = x[i] + 1
        for i in tepal.pipelined(64):
            z[1:] = z[:-1]
            z[0] = between[i]
            y[i] = sum(z)

    assert [loop.interval for loop in tepal.compile(f, factor=4).report.loops] == [3, 1]


def test_a_loop_is_unrolled_whatever_the_factor():
    designs = [
        tepal.compile(rows(k="tepal.unroll")),
        tepal.compile(rows(k="tepal.unroll = false"), unroll={"k": True}),
        tepal.compile(python_rows(inner=tepal.unrolled)),
    ]
    assert {shape(each) for each in designs} == {("i", 1, 4)}
    assert ":4:5: note: loop k is unrolled" in str(designs[0].report)


def test_a_rolled_loop_stays():
    def crc(loop):
        @tepal.kernel
        def crc(data: u8[16]) -> u8:
            total = u8(0)
            for byte in data:
                total ^= byte
                for _ in loop(8):
                    total = total >> 1 ^ u8(0x8C if total & 1 else 0)
            return total

        return tepal.compile(crc, factor=8).estimate.cycles.total

    assert crc(range) < 16 * 8 < crc(tepal.rolled)


def test_a_loop_that_may_stop_is_unrolled_inside_a_pipeline():
    @tepal.kernel
    def first(a: u8[8, 3], at: u8[8]):
        for i, row in tepal.pipelined(enumerate(a)):
            for k in range(3):
                if row[k] > 99:
                    at[i] = k
                    break

    design = tepal.compile(first)
    assert shape(design) == ("i", 1, 0) and design.simulate().match


@pytest.mark.parametrize(("kind", "brams"), [("blockram", 1), ("lutram", 0), ("registers", 0)])
def test_an_array_gets_its_storage(kind, brams):
    designs = [
        tepal.compile(rows(w=f'tepal.storage = "{kind}"')),
        tepal.compile(rows(), storage={"w": kind}),
        tepal.compile(python_rows(kind=kind)),
    ]
    plain = tepal.compile(rows(), storage={"w": "lutram"}).estimate.area["ecp5"].bram
    assert {each.estimate.area["ecp5"].bram - plain for each in designs} == {brams}
    assert all(("w is in registers" in str(each.report)) == (kind == "registers") for each in designs)


def test_locals_tables_and_state_get_their_storage():
    table = tepal.storage(np.arange(8, dtype=np.uint8) ** 2, "blockram")
    kept = tepal.storage(tepal.state(np.zeros(2, np.uint8)), "blockram")

    @tepal.kernel
    def f(x: u8) -> u8:
        pair = tepal.storage(np.empty(2, np.uint8), "blockram")
        pair[0], pair[1] = table[x & 7], kept[0]
        kept[0] = pair[0]
        return pair[x & 1]

    design = tepal.compile(f)
    assert design.estimate.area["ecp5"].bram == 3 and design.simulate(runs=2).match


DOT = """\
func.func @add(%x: f32, %y: f32) -> f32 {
  %s = arith.addf %x, %y : f32
  return %s : f32
}
func.func @sum(%a: memref<99xf32>, %x: f32) -> (f32, f32) {
  %r = affine.for %i = 0 to 99 iter_args(%t = %x) -> f32 {
    %v = affine.load %a[%i] : memref<99xf32>
    %s = func.call @add(%t, %v) : (f32, f32) -> f32
    affine.yield %s : f32
  } {ON}
  %twice = func.call @add(%x, %x) : (f32, f32) -> f32
  return %r, %twice : f32, f32
}
"""


def test_reassociation_reaches_only_what_it_is_allowed_in():
    @tepal.kernel
    def total(a: f32[99], x: f32):
        t = 0
        with tepal.reassociate():
            for i in range(99):
                t += a[i]
        return t, x + x

    plain = DOT.replace("ON", "")
    assert tepal.compile(plain).report.loops[0].interval > 1
    assert tepal.compile(plain, reassociate=True).answer().approximate == {"result0", "result1"}
    marked = tepal.compile(DOT.replace("ON", "tepal.reassociate"))
    for design in (marked, tepal.compile(plain, reassociate=["i"]), python := tepal.compile(total)):
        assert design.report.loops[0].interval == 1 and design.answer().approximate == {"result0"}
    result = python.simulate()
    assert result.match and result.standards == ["reference", "algorithms", "exact-arithmetic", "cpython"]


def refusal(source, **settings):
    with pytest.raises(TepalError) as caught:
        tepal.compile(source, **settings)
    return caught.value


def test_a_recurrence_that_is_too_slow_is_shown_with_the_least_interval():
    plain = DOT.replace("ON", "")
    error = refusal(plain, pipeline={"i": 1})
    least = int(re.search(r"the least is (\d+)", error.message)[1])
    assert error.place.line == 6 and "allow reassociation" in error.message
    assert re.search(r"line 2: \w+ \(add_f32\): \d cycles and", error.message)
    assert tepal.compile(plain, pipeline={"i": least}).report.loops[0].interval == least
    assert f"the least is {least}" in refusal(plain, pipeline={"i": least - 1}).message


def test_the_accesses_that_crowd_a_port_are_shown():
    @tepal.kernel
    def chase(a: u8[256], o: u8[16]):
        for i in tepal.pipelined(16):
            o[i] = a[a[o[i]]]
            a[i] = 0

    error = refusal(chase)
    first = error.place.line + 1
    assert f"line {first}: 2 loads\n  line {first + 1}: 1 store" in error.message


@pytest.mark.parametrize(
    ("attributes", "line", "words"),
    [
        ({"i": "tepal.pipelin = 1"}, 3, "did you mean 'tepal.pipeline'"),
        ({"w": "tepal.storge = 1"}, 1, "did you mean 'tepal.storage'"),
        ({"w": 'tepal.storage = "register"'}, 1, "did you mean 'registers'"),
        ({"w": "tepal.unroll"}, 1, "belongs on a loop"),
        ({"k": 'tepal.storage = "lutram"'}, 4, "belongs on an array"),
        ({"k": "tepal.unroll = 4"}, 4, "true or false"),
        ({"i": "tepal.pipeline = 0"}, 3, "interval from 1"),
        ({"i": "tepal.pipeline = 1, tepal.unroll"}, 3, "both unrolled and pipelined"),
        ({"i": "tepal.pipeline = 1", "k": "tepal.unroll = 0"}, 4, "to stay rolled"),
        ({"i": "tepal.pipeline = 1", "k": "tepal.pipeline = 1"}, 4, "pipelined too"),
    ],
)
def test_a_wrong_attribute_is_an_error_at_its_line(attributes, line, words):
    error = refusal(rows(**attributes))
    assert error.place.line == line and words in error.message


def test_a_loop_that_cannot_be_unrolled_names_the_pipeline_around_it():
    error = refusal(rows(i="tepal.pipeline = 1").replace("0 to 4", "0 to affine_map<(d) -> (d mod 4)>(%i)"))
    assert error.place.line == 4 and "to pipeline the loop on line 3" in error.message


def test_the_settings_file_has_the_same_requests(tmp_path):
    path = tmp_path / "settings.yaml"
    path.write_text("unroll: [k, 7]\npipeline: {line 3: 2}\nstorage:\n  w: LUT RAM\nreassociate: yes\n")
    settings = Settings.of(path)
    unrolled = {"k": True, "line 7": True}
    assert settings == Settings(
        unroll=unrolled, pipeline={"line 3": 2}, storage={"w": "lutram"}, reassociate=True
    )
    for each in (settings, Settings(unroll={"k": False}, reassociate=("i", "line 9"))):
        path.write_text(each.as_yaml())
        assert Settings.of(path) == each


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("unroll:\n  k: 4", "`loops` gives it lanes"),
        ("unroll:\n  - kk", "did you mean 'k'"),
        ("\nunroll: true", "the loops to unroll"),
        ("pipeline:\n  i: 0", "interval from 1"),
        ("storage:\n  w: bram", "did you mean 'blockram'"),
        ("storage:\n  v: lutram", "no array 'v'"),
        ("reassociate:\n  - j", "no loop 'j'"),
    ],
)
def test_a_wrong_setting_is_an_error_at_its_line(tmp_path, text, words):
    (path := tmp_path / "settings.yaml").write_text(text)
    error = refusal(rows(), config=path)
    assert (error.place.file, error.place.line) == (str(path), 2) and words in error.message
