"""Streams operands through a unit's Verilog, one set a cycle."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from tepal.backend.rtl import unit_verilog
from tepal.hardware.graph import Unit, wrapped
from tepal.hardware.scheduling.schedule import schedule_unit
from tepal.sim import tools
from tepal.targets import ECP5
from tepal.targets.family import Fabric

_BENCH = """
module bench;
  reg clk = 0;
  reg [{width} - 1:0] rows [0:{count} - 1];
  reg [{width} - 1:0] row;
  wire [{result_width} - 1:0] result;
  integer cycle, file;
  {name} unit(.clk(clk), .result(result), {ports});
  initial begin
    $readmemh("operands.hex", rows);
    file = $fopen("results.hex", "w");
    for (cycle = 0; cycle < {count} + {latency}; cycle = cycle + 1) begin
      row = rows[cycle % {count}];
      #1 if (cycle >= {latency}) $fwrite(file, "%h\\n", result);
      clk = 1;
      #1 clk = 0;
    end
    $fclose(file);
    $finish;
  end
endmodule
"""
COMMANDS = {
    "icarus": ("iverilog -g2005 -o bench bench.v", "vvp -n bench"),
    "verilator": (
        "verilator --binary -MAKEFLAGS OPT_GLOBAL=-O0 --top-module bench bench.v",
        "obj_dir/Vbench",
    ),
}


def simulate(unit: Unit, rows: Sequence[Sequence[int]], simulator: str, clock: float = 100) -> list[int]:
    """The hardware's result for each row of operands. While an iterative unit is busy, it is given zeros."""
    idle = max(unit.wait - 1, 0)
    rows = [each for row in rows for each in (row, *[()] * idle)]
    width = max(node.width for node in unit.inputs)
    ports = (f".{x.parameter}(row[{at * width} +: {x.width}])" for at, x in enumerate(unit.inputs))
    bench = _BENCH.format(
        name=unit.name,
        ports=", ".join(ports),
        width=width * len(unit.inputs),
        result_width=unit.result.width,
        count=len(rows),
        latency=schedule_unit(unit, Fabric(ECP5, clock)).latency + unit.wait,
    )
    words = (sum(x % (1 << width) << at * width for at, x in enumerate(row)) for row in rows)
    with TemporaryDirectory(prefix="tepal-") as name:
        folder = Path(name)
        (folder / "bench.v").write_text(unit_verilog(unit, Fabric(ECP5, clock)) + bench)
        (folder / "operands.hex").write_text("".join(f"{word:x}\n" for word in words))
        for command in COMMANDS[simulator]:
            tools.run(command.split(), folder)
        lines = (folder / "results.hex").read_text().split()
    return [wrapped(int(line, 16), unit.result.width, unit.result.span.signed) for line in lines[:: idle + 1]]
