"""Several runs with no reset between them."""

import json

import pytest

import tepal

# Adds `step` to every element in place, and to a global, which it also returns.
COUNTER = """
memref.global "private" @total : memref<2xi32> = dense<[100, 7]>
func.func @k(%x: memref<5xi32>, %step: i32) -> (i32, memref<2xi32>) {
  affine.for %i = 0 to 5 {
    %v = affine.load %x[%i] : memref<5xi32>
    %w = arith.addi %v, %step : i32
    affine.store %w, %x[%i] : memref<5xi32>
  }
  %total = memref.get_global @total : memref<2xi32>
  %old = affine.load %total[0] : memref<2xi32>
  %new = arith.addi %old, %step : i32
  affine.store %new, %total[0] : memref<2xi32>
  return %new, %total : i32, memref<2xi32>
}"""
INPUTS = {"x": [1, 2, 3, 4, 5], "step": 10}


@pytest.mark.parametrize(
    ("backend", "simulator", "programs"),
    [
        ("amaranth", "amaranth", []),
        ("amaranth", "icarus", ["iverilog"]),
        ("calyx", "icarus", ["iverilog", "calyx"]),
    ],
)
def test_inputs_are_loaded_again_and_a_global_keeps_its_value(backend, simulator, programs, tool):
    for program in programs:
        tool(program)
    result = tepal.compile(COUNTER).simulate(INPUTS, runs=3, backend=backend, simulator=simulator)
    assert result.match and result.period > result.cycles
    outputs = {key: value.tolist() for key, value in result.outputs.items()}
    assert outputs == {"arg0": [11, 12, 13, 14, 15], "result0": 130, "result1": [130, 7]}


def test_the_period_is_the_time_between_two_rises_of_done(tmp_path):
    result = tepal.compile(COUNTER).simulate(INPUTS, runs=3, simulator="amaranth", vcd=tmp_path / "w.vcd")
    lines = (tmp_path / "w.vcd").read_text().splitlines()
    names = {words[4]: words[3] for words in map(str.split, reversed(lines)) if words[:1] == ["$var"]}
    edges = [line[1:] for line in lines if line in (f"1{names['clk']}", f"1{names['done']}")]
    ends = [edges[:at].count(names["clk"]) for at, edge in enumerate(edges) if edge == names["done"]]
    assert len(ends) == 3 and ends[2] - ends[1] == result.period


def test_a_wrong_run_between_right_ones_is_a_mismatch():
    answer = tepal.compile(COUNTER).answer(INPUTS, runs=3)
    first, _, last = answer.exact
    assert answer.standards[0].fault([first, first, last]).startswith("in run 2, result0 is 110")


def test_the_command_saves_the_last_run(cli, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps(INPUTS))
    done = cli("sim", "-", "--data", "in.json", "--runs", 2, "--save", "out.json", "--json", stdin=COUNTER)
    facts = json.loads(done.stdout)
    assert facts["period"] > facts["cycles"] and facts["standards"] == ["reference"]
    assert json.loads((tmp_path / "out.json").read_text())["result0"] == 120


def test_one_run_has_no_period_and_none_is_an_error():
    design = tepal.compile(COUNTER)
    assert design.simulate(INPUTS, simulator="amaranth").period is None
    with pytest.raises(tepal.TepalError, match="runs, got 0"):
        design.simulate(INPUTS, runs=0)
