"""A design is made for its device, and a new family needs only its value."""

import json
from dataclasses import replace

import numpy as np
import pytest

import tepal
from tepal import i32
from tepal.backend.rtl.parts import rams_of
from tepal.hardware.graph import Kind
from tepal.hardware.scheduling.schedule import schedule_unit
from tepal.targets import ECP5, FAMILIES
from tepal.targets.family import Ports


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
    ecp5, xilinx = (tepal.compile(smooth, device=device, clock=150) for device in ("ecp5", "xilinx"))
    assert right_cycles(xilinx, inputs) < right_cycles(ecp5, inputs)


@pytest.mark.parametrize("factor", [1, 2])
def test_a_family_with_one_read_port_and_narrow_multipliers_gets_only_those(inputs, factor, monkeypatch):
    rams = replace(ECP5.rams, ports=Ports(total=2, reads=1, writes=1))
    monkeypatch.setitem(FAMILIES, "small", replace(ECP5, name="small", rams=rams, dsp=(16, 16)))
    design = tepal.compile(smooth, device="small", factor=factor)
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
