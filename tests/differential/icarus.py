"""Running a design through its ports under a bench in Verilog, which starts far sooner than cocotb."""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from tepal.sim.benches.host import ports

TOOLS = ("iverilog", "vvp")
ICARUS = (["iverilog", "-g2012", "-s", "bench", "all.v"], ["vvp", "-n", "a.out"])
# Verilator optimises as it does for users, and any warning about the design is an error.
_QUICKLY = ["-MAKEFLAGS", "OPT_FAST=-O0 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0"]
VERILATOR = (["verilator", "--binary", *_QUICKLY, "--top-module", "bench", "all.v"], ["obj_dir/Vbench"])

_MODULE = re.compile(r"^module .*?(?=^endmodule)", re.MULTILINE | re.DOTALL)
_WRITE = re.compile(r"if \((we\d)\)\s+\w+\[(addr\d)\] <=")
_READ = re.compile(r"(?<=<= )(?:addr\d < \S+ \? )?(\w+\[(addr\d)\])")


def simulate(verilog, interface, runs, max_cycles, commands=ICARUS):
    """The outputs' bit patterns for each run's inputs, with None for X. A run that hangs has no outputs."""
    with TemporaryDirectory() as folder:
        Path(folder, "all.v").write_text(unforgiving(verilog) + _bench(interface, runs, max_cycles))
        for command in commands:
            done = subprocess.run(command, cwd=folder, text=True, capture_output=True, timeout=300)
            assert not done.returncode, done.stderr
    seen = [{} for _ in runs]
    for run, key, word in (line.split()[1:] for line in done.stdout.splitlines() if line.startswith("word ")):
        seen[int(run)].setdefault(key, []).append(None if set(word) & set("xXzZ") else int(word, 16))
    return seen


def unforgiving(verilog):
    """Block RAM promises nothing when its ports meet. So garble the read, and stop at two writes."""
    return _MODULE.sub(_unforgiving, verilog)


def _unforgiving(module):
    writes = _WRITE.findall(module[0])

    def garbled(read):
        meets = (f"{enable} === 1'b1 && {address} === {read[2]}" for enable, address in writes)
        return read[0].replace(
            read[1], f"({' || '.join(meets)} ? ~{read[1]} : {read[1]})" if writes else read[1]
        )

    watch = "always @(posedge clk) if (we0 && we1 && addr0 === addr1) $finish;\n"
    return _READ.sub(garbled, module[0]) + watch * (len(writes) == 2)


def stalling(module, interface):
    """A top module around one with an `enable`, which it stalls for up to three further edges in each cycle.

    The inputs are noise meanwhile.
    """
    inputs, outputs = ports(interface)
    [enable] = {net.name for net in module.ports} - {*inputs, *outputs}
    pins = {name: f"running$ ? {name} : {{4{{noise$}}}}" for name in inputs} | {
        x: x for x in (*outputs, "rst")
    }
    pins |= {"clk": "clk | extra$", enable: "running$"}
    declared = [f"input [{width - 1}:0] {name}" for name, width in inputs.items()]
    declared += [f"output [{width - 1}:0] {name}" for name, width in outputs.items()]
    return f"""
module {interface.name}(input clk, {", ".join(declared)});
reg running$ = 1, extra$ = 0; reg [31:0] noise$ = 0;
always @(negedge clk) begin
  #1 running$ = 0;
  repeat ($random & 3) begin noise$ = $random; #1 extra$ = 1; #1 extra$ = 0; end
  #1 running$ = 1;
end
{module.name} stalled$({", ".join(f".{pin}({value})" for pin, value in pins.items())});
endmodule
"""


def _bench(interface, runs, max_cycles):
    inputs, outputs = ports(interface)
    pins = ", ".join(f".{name}({name})" for name in ("clk", *inputs, *outputs))
    lines = [
        "/* verilator lint_off WIDTH */ module bench;",
        "reg clk = 0; always #10 clk = ~clk;",
        "integer run, at;",
        *(f"reg [{width - 1}:0] {name} = {int(name == 'rst')};" for name, width in inputs.items()),
        *(f"wire [{width - 1}:0] {name};" for name, width in outputs.items()),
        f"{interface.name} under_test({pins});",
        *(
            f"always @(posedge clk) if ({port.name}_rvalid) {_show(key, f'{port.name}_rdata')}"
            for port in interface.arrays
            for key in port.keys
        ),
        "initial begin repeat (2) @(negedge clk); rst = 0;",
    ]
    for number, words in enumerate(runs):
        lines += [
            f"run = {number};",
            *_sweep(interface, words),
            *(f"{port.name} = {port.width}'d{words[port.key][0]};" for port in interface.scalars),
            "start = 1; @(negedge clk) start = 0;",
            f"for (at = 0; done !== 1; at = at + 1) @(negedge clk) if (at > {max_cycles}) $finish;",
            *(_show(port.key, port.name) for port in interface.results),
            *_sweep(interface, None),
        ]
    return "\n".join([*lines, "$finish; end endmodule\n"])


def _show(key, signal):
    return f'$display("word %0d {key} %h", run, {signal});'


def _sweep(interface, words):
    """Writes `words` to all the arrays at once, or without them reads the arrays."""
    lines = ["fork"]
    for port in interface.arrays:
        name = port.name
        lines.append(f"begin {name}_en = 1; {name}_we = {int(bool(words))}; {name}_addr = 0;")
        step = f"@(negedge clk) {name}_addr = {name}_addr + 1;"
        if words:
            lines += [f"{name}_wdata = {port.width}'d{word}; {step}" for word in words[port.keys[0]]]
        else:
            lines.append(f"repeat ({port.words}) {step}")
        lines.append(f"{name}_en = 0; repeat ({port.latency + 1}) @(negedge clk); end")
    return [*lines, "join"]
