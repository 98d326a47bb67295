"""A design is made for its device and its clock."""

import json

import numpy as np
import pytest

import tepal
from tepal import i32
from tepal.backend.rtl.parts import rams_of
from tepal.hardware.graph import Kind
from tepal.hardware.scheduling.schedule import schedule_unit
from tepal.targets import FAMILIES


@tepal.kernel
def smooth(a: i32[34], order: tepal.u8[32], out: i32[32]):
    for i in range(32):
        out[i] = a[i] * a[i + 1] + a[i + 2] + a[order[i] & 31]


@pytest.fixture(scope="module")
def inputs():
    random = np.random.default_rng(5)
    a, order = random.integers(-(2**31), 2**31, 34, np.int32), random.integers(0, 32, 32, np.uint8)
    return {"a": a, "order": order, "out": np.zeros(32, np.int32)}


def right_cycles(design, inputs):
    run, a = design.simulate(inputs, simulator="amaranth"), inputs["a"]
    assert (run.outputs["arg2"] == a[:32] * a[1:33] + a[2:] + a[inputs["order"]]).all()
    assert run.cycles == design.estimate.cycles.total
    return run.cycles


def test_a_faster_family_gets_a_shorter_pipeline(inputs):
    designs = (tepal.compile(smooth, device=each, clock=200) for each in ("ecp5", "xilinx", "ultrascale"))
    ecp5, xilinx, ultrascale = (right_cycles(design, inputs) for design in designs)
    assert ultrascale < xilinx < ecp5


@pytest.mark.parametrize("factor", [1, 2])
def test_a_family_with_one_read_port_and_narrow_multipliers_gets_only_those(inputs, factor):
    design = tepal.compile(smooth, device="ice40", factor=factor)
    built = design.schedule
    assert right_cycles(design, inputs) > tepal.compile(smooth, factor=factor).estimate.cycles.total
    memories = rams_of([*built.pipelines, *built.hosts]).values()
    assert {(ram.reading, ram.writing) for ram in memories} == {((0,), (1,))}
    nodes = [node for unit in built.units for node in schedule_unit(unit, built.fabric).nodes]
    assert max(x.width for node in nodes if node.kind is Kind.MUL for x in node.operands) <= 16


def test_the_flag_the_setting_and_the_parameter_give_one_design(cli, gemm, tmp_path):
    (tmp_path / "xilinx.yaml").write_text("device: Xilinx")
    report = json.loads(cli("build", gemm, "-o", "out", "--device", "xilinx", "--json").stdout)
    built = (tmp_path / "out" / "gemm.v").read_text()
    assert report["device"] == "xilinx" and built != tepal.compile(gemm).verilog
    assert built == tepal.compile(gemm, device="xilinx").verilog
    assert built == tepal.compile(gemm, config=tmp_path / "xilinx.yaml").verilog


def test_an_unknown_device_is_refused_at_its_line(gemm, tmp_path):
    (tmp_path / "wrong.yaml").write_text("factor: 2\ndevice: xilinks")
    with pytest.raises(tepal.TepalError, match="did you mean 'xilinx'") as caught:
        tepal.compile(gemm, config=tmp_path / "wrong.yaml")
    assert caught.value.place.line == 2


def test_the_clock_is_the_familys_unless_one_is_given(gemm):
    assert tepal.compile(gemm, device="ice40").report.clock_mhz == 24
    assert tepal.Settings(device="ice40").override(device="ultrascale").as_dict()["clock"] == 250
    assert tepal.Settings(clock=100).override(device="ice40").clock == 100
    assert "clock: 24\n" in tepal.Settings(device="ice40").as_yaml()


def test_lut_ram_is_refused_where_there_is_none():
    with pytest.raises(tepal.TepalError, match="'a' cannot be lutram: ice40 has none"):
        tepal.compile(smooth, device="ice40", storage={"a": "lutram"})


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_a_faster_clock_takes_less_time_and_one_out_of_reach_is_named(gemm, family):
    clocks = [family.clock, (family.clock + family.fastest) / 2, family.fastest, 3 * family.fastest]
    designs = [tepal.compile(gemm, device=family.name, clock=clock) for clock in clocks]
    cycles = [design.estimate.cycles.total for design in designs]
    assert cycles[-1] == cycles[-2] < 1.01 * cycles[0] and not designs[0].report.warnings
    [warning] = designs[-1].report.warnings
    assert (
        f"not expected to reach {clocks[-1]} MHz" in warning.text and f"{family.fastest} MHz" in warning.text
    )
    assert ("is an estimate" in str(designs[0].report)) == (family.router is None)


@tepal.kernel
def stir(x: tepal.u16[256]) -> tepal.u16:
    state = tepal.u16(1)
    for i in range(256):
        state = max(state + x[i], x[i])
    return state


def test_a_recurrence_that_makes_a_faster_clock_slower_is_named():
    usual, faster = (tepal.compile(stir, device="ice40", clock=clock) for clock in (24, 36))
    times = [each.estimate.cycles.total / each.report.clock_mhz for each in (faster, usual)]
    [warning] = faster.report.warnings
    assert times[0] > times[1] and "takes {:.1f} us, but only {:.1f} at 24 MHz".format(*times) in warning.text
