"""Every simulator runs the same procedure, on a hand-made circuit whose timing is plain to see."""

from dataclasses import replace

import pytest
from amaranth.back import rtlil, verilog
from amaranth.hdl import Module, Signal
from amaranth.lib import memory, wiring

import tepal
from tepal.backend.interface import ArrayPort, Interface, ScalarPort
from tepal.ir.errors import TepalError
from tepal.sim import tools
from tepal.sim.benches.host import Job, ports
from tepal.sim.simulators import choice as simulators
from tepal.sim.simulators.circuit import Circuit

INTERFACE = Interface(
    "countdown",
    scalars=(ScalarPort("n", "arg1", 70),),
    results=(ScalarPort("echo", "result0", 70),),
    arrays=(ArrayPort("a", ("arg0", "result1"), (5,), 8, 1), ArrayPort("b_", ("arg2",), (2, 4), 8, 1)),
)
PROGRAMS = {
    "amaranth": [],
    "icarus": [("iverilog",)],
    "verilator": [("verilator",)],
    "cxxrtl": [tools.YOSYS, ("c++",)],
}


class Countdown(wiring.Component):
    """Takes as many cycles as the low bits of `n` say, returns `n`, and adds one to each word it stores."""

    def __init__(self):
        inputs, outputs = ports(INTERFACE)
        del inputs["rst"]
        members = {name: wiring.In(width) for name, width in inputs.items()}
        super().__init__(members | {name: wiring.Out(width) for name, width in outputs.items()})

    def elaborate(self, platform):
        m = Module()
        for array in INTERFACE.arrays:
            en, we, addr, wdata, rdata, rvalid = (
                getattr(self, f"{array.name}_{pin}")
                for pin in ("en", "we", "addr", "wdata", "rdata", "rvalid")
            )
            m.submodules[array.name] = words = memory.Memory(shape=8, depth=array.words, init=[])
            read, write = words.read_port(), words.write_port()
            m.d.comb += [read.addr.eq(addr), rdata.eq(read.data)]
            m.d.comb += [write.addr.eq(addr), write.data.eq(wdata + 1), write.en.eq(en & we)]
            m.d.sync += rvalid.eq(en & ~we)
        left = Signal(32)
        m.d.comb += [self.busy.eq(left > 1), self.done.eq(left == 1)]
        with m.If(self.start):
            m.d.sync += [left.eq(self.n), self.echo.eq(self.n)]
        with m.Elif(left):
            m.d.sync += left.eq(left - 1)
        return m


VERILOG = verilog.convert(Countdown(), name="countdown", emit_src=False)
CIRCUIT = Circuit(INTERFACE, rtlil.convert(Countdown(), emit_src=False), lambda: VERILOG, Countdown)


def job(cycles, limit=10**6):
    return Job({"arg0": [1, 2, 3, 4, 255], "arg1": [2**69 + cycles], "arg2": range(8)}, cycles, limit)


@pytest.fixture(params=list(PROGRAMS))
def simulator(request, tool):
    for names in PROGRAMS[request.param]:
        tool(*names)
    return request.param


def test_words_go_in_and_come_back_through_the_ports(simulator):
    seen = simulators.simulate(CIRCUIT, job(9), simulator)
    assert seen.outputs == {
        "arg0": [2, 3, 4, 5, 0],
        "result1": [2, 3, 4, 5, 0],
        "arg2": list(range(1, 9)),
        "result0": [2**69 + 9],
    }


def test_every_run_is_seen(simulator):
    seen = simulators.simulate(CIRCUIT, replace(job(9), runs=3), simulator)
    assert [run["arg0"] for run in seen.runs] == [[2, 3, 4, 5, 0]] * 3
    assert (seen.cycles, seen.period) == (9, 9 + 2 * (8 + 1))  # the longer array goes out and in


def test_cycles_are_counted_exactly_and_the_limit_is_inclusive(simulator):
    stride = {"amaranth": 500, "cxxrtl": 50_000}.get(simulator, 5_000)
    for cycles in (1, 2, stride + 1, stride + 2):
        assert simulators.simulate(CIRCUIT, job(cycles, limit=cycles), simulator).cycles == cycles
    assert simulators.simulate(CIRCUIT, job(8, limit=7), simulator).cycles is None


def test_waves_are_written_even_if_the_design_never_finishes(simulator, tmp_path):
    waves = tmp_path / "with space" / "waves.vcd"
    assert simulators.simulate(CIRCUIT, job(0, limit=20), simulator, waves).cycles is None
    assert " left " in waves.read_text() and waves.read_text().count("\n#") > 40


def test_progress_is_reported_from_inside_the_simulator(tool):
    tool("iverilog")
    calls = []
    simulators.simulate(CIRCUIT, job(12_000), "icarus", progress=lambda *call: calls.append(call))
    assert ("simulating", 10_001, 12_000) in calls


def test_icarus_shows_unknown_bits(tool):
    tool("iverilog")
    floating = replace(CIRCUIT, verilog=lambda: VERILOG.replace("= n;", "= 70'bx;"))
    assert simulators.simulate(floating, job(3), "icarus").outputs["result0"] == [None]


def test_a_compiled_model_is_used_again(tool, monkeypatch):
    tool(*tools.YOSYS), tool("c++")
    simulators.simulate(CIRCUIT, job(3), "cxxrtl")
    monkeypatch.setattr(tools, "run", lambda *_: pytest.fail("compiled again"))
    assert simulators.simulate(CIRCUIT, job(4), "cxxrtl").cycles == 4


@pytest.mark.parametrize("width", [3, 64])
def test_cxxrtl_has_the_contents_of_tables_but_compiles_no_value_for_each_word(width, tool, monkeypatch):
    tool(*tools.YOSYS), tool("c++")
    table = [(word * 0x9E3779B97F4A7C15 >> 7) % (1 << width - 1) for word in range(3000)]
    source = f"""
    memref.global "private" constant @t : memref<3000xi{width}> = dense<{table}>
    func.func @k(%a: memref<3000xi{width}>, %unused: memref<60000xi8>) {{
      %t = memref.get_global @t : memref<3000xi{width}>
      memref.copy %t, %a : memref<3000xi{width}> to memref<3000xi{width}>
      return
    }}"""
    run, compiled = tools.run, []

    def watch(command, folder):
        compiled.extend(path.read_text().count("value<") for path in folder.glob("design.cpp"))
        return run(command, folder)

    monkeypatch.setattr(tools, "run", watch)
    result = tepal.compile(source).simulate(simulator="cxxrtl")
    assert result.match and result.outputs["arg0"].tolist() == table and compiled[-1] < len(table)


def test_the_default_suits_the_length_of_the_job(tool):
    tool("iverilog"), tool(*tools.YOSYS), tool("c++")
    assert simulators.choose(CIRCUIT, job(1_000)) == "icarus"
    assert simulators.choose(CIRCUIT, job(10**7)) == "cxxrtl"


def test_amaranth_is_the_last_resort(monkeypatch):
    monkeypatch.setattr(tools, "find", lambda *_: None)
    assert simulators.choose(CIRCUIT, job(10**7)) == "amaranth"
    with pytest.raises(TepalError, match="iverilog is not on PATH"):
        simulators.simulate(CIRCUIT, job(1), "icarus")
