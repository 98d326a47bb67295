"""Designs as parts of a user's Amaranth design."""

import os
import re
import runpy
import subprocess
import sys

from amaranth.hdl import ClockDomain, DomainRenamer, Module
from amaranth.sim import Simulator

import tepal
from tepal import i8


def simulate(top, clocks, *benches):
    simulator = Simulator(top)
    for domain, period in clocks.items():
        simulator.add_clock(period, domain=domain)
    for bench in benches:
        simulator.add_testbench(bench)
    simulator.run()


def test_three_copies_run_side_by_side_in_two_domains(system):
    top, design, results = Module(), system("histogram"), {}
    top.domains += [ClockDomain("fast"), ClockDomain("slow")]

    def copy(domain, weight):
        part = design.component()
        top.submodules += DomainRenamer(domain)(part)

        async def bench(context):
            context.set(part.weight, weight)
            context.set(part.start, 1)
            await context.tick(domain)
            context.set(part.start, 0)
            await context.tick(domain).until(part.done)
            context.set(part.counts_en, 1)
            [results[weight]] = await context.tick(domain).sample(part.counts_rdata).until(part.counts_rvalid)

        return bench

    simulate(top, {"fast": 7e-9, "slow": 23e-9}, copy("fast", 1), copy("slow", 2), copy("fast", 3))
    assert results == {1: 6, 2: 12, 3: 18}  # the six keys are all 0 at power-up


def test_names_outside_ascii_become_ports(tool):
    tool("iverilog")

    @tepal.kernel
    def décalé(données: i8[3], π: i8, u3c0: i8):
        for i in range(3):
            données[i] += π - u3c0

    design = tepal.compile(décalé)
    assert design.verilog.isascii() and design.interface.name == "decale"
    assert {"u3c0", "u3c0_1"} <= design.component().signature.members.keys()
    run = design.simulate({"arg0": [1, 2, 3], "arg1": 10, "arg2": 4}, simulator="icarus")
    assert run.outputs["arg0"].tolist() == [7, 8, 9]


def test_the_documented_timing_diagram_is_true(root):
    manual = (root / "docs" / "interface.md").read_text(encoding="utf-8")
    source, diagram = re.findall(r"```(?:mlir|text)\n(.*?)```", manual, re.DOTALL)
    heading, *rows = diagram.splitlines()
    part, levels = tepal.compile(source).component(), {"_": "0", "‾": "1"}
    inputs = {name for name, member in part.signature.members.items() if member.flow.name == "In"}
    assert {row.split()[0] for row in rows} == part.signature.members.keys()

    async def bench(context):
        for column in re.finditer(r"\|(\S+)", heading):
            cells = {row.split()[0]: row[column.start(1) :].split()[0] for row in rows}
            values = {name: int(levels.get(cell[0], cell)) for name, cell in cells.items() if cell != "."}
            for name in inputs:
                context.set(getattr(part, name), values.get(name, 1))
            cycles = 0
            while cycles < (100 if column[1] == "~" else 1):
                if any(context.get(getattr(part, name)) != value for name, value in values.items()):
                    break
                await context.tick()
                cycles += 1
            assert 0 < cycles < 100, f"the column at {column.start()} is wrong"

    simulate(part, {"sync": 1e-8}, bench)


def test_the_board_example_shows_the_sum_of_squares(root):
    top = runpy.run_path(root / "examples" / "board" / "top.py")["Top"]()

    async def bench(context):
        await context.tick().repeat(60)
        assert context.get(top.leds) == sum(n * n for n in range(1, 9))

    simulate(top, {"sync": 4e-8}, bench)


def test_the_board_example_gives_a_bitstream(root, tool, tmp_path):
    programs = ("yosys", "nextpnr-ecp5", "ecppack")
    found = {name.upper().replace("-", "_"): tool(name, f"yowasp-{name}") for name in programs}
    command = [sys.executable, root / "examples" / "board" / "top.py", tmp_path]
    subprocess.run(command, env=os.environ | found, check=True)
    bitstream = (tmp_path / "top.bit").read_bytes()
    assert b"LFE5U-12F" in bitstream[:100] and b"\xff\xff\xbd\xb3" in bitstream[:100]  # the ECP5's preamble
