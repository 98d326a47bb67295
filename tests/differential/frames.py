"""A design with tasks in Icarus, on different frames: first at full speed, then reset and stalled at random.

The long run is `python -m tests.differential.frames 0 500 [stages|native|any]`.
"""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import tepal
from tepal.backend import rtl
from tepal.backend.lowering import lower
from tepal.driver import flow
from tepal.driver.design import Design
from tepal.passes import pipeline
from tepal.sim import tools
from tepal.sim.data.arrays import arguments, results, to_bits, words_of

from . import generator, stages

BENCH = """
module bench;
  reg clk = 0, rst = 1;
  integer cycle = 0, started = 0, ended = 0, idle = 0, seed = 1, phase = 0;
  wire ready, done;
  wire start = started < {runs} && !rst;
  {declarations}
  core dut(.clk(clk), .rst(rst), .start(start), .{ready}(ready), .done(done){connections});
  always #1 clk = !clk;
  always @(posedge clk) begin
    cycle <= cycle + 1; rst <= 0; idle <= done ? 0 : idle + 1;
    started <= started + (start && ready);
    if (done && !rst) begin $display("done %0d %0d", phase, cycle); ended <= ended + 1; {results} end
    {moves}
    if (phase == 1 ? cycle == {cut} : ended == {runs} && {drained}) begin
      if (phase == 2) $finish;
      phase <= phase + 1; rst <= 1; cycle <= 0;
    end
    if (rst) begin started <= 0; ended <= 0; idle <= 0; {resets} end
    if (idle > {patience}) $finish;
  end
endmodule
"""
# A stream is free in phase 0. Later it stalls in a share of the cycles that changes now and then.
STREAM = """
    if (($random(seed) & 127) == 0) {p}_share <= 15 >> ($random(seed) & 3) * 2;
    if ({p}_ready || !{p}_valid || {output}) {p}_open <= phase == 0 || ($random(seed) & 15) >= {p}_share;
    if ({p}_valid && {p}_ready && !rst) begin
      {p}_count <= {p}_count + 1;
      $display("{p} %0d %0d %h", phase, cycle, {p}_payload);
    end"""


@dataclass
class Seen:
    period: int
    cycles: int


def table(name, width, words):
    sets = "".join(f"{name}[{at}] = {width}'h{word:x}; " for at, word in enumerate(words))
    return f"reg [{width - 1}:0] {name} [0:{len(words)}]; initial begin {sets} {name}[{len(words)}] = 0; end"


def bench(schedule, core, given, patience):
    runs, interface = len(given), schedule.interface
    declarations, pins, moves = [], [], []
    for port in interface.scalars:
        declarations.append(table(f"{port.name}_runs", port.width, [run[port.key][0] for run in given]))
        pins.append(f".{port.name}({port.name}_runs[started])")
    for stream in schedule.streams:
        p, total = stream.port, runs * stream.words
        declarations.append(
            f"integer {p}_count = 0, {p}_share = 8; reg {p}_open = 1; wire {p}_valid, {p}_ready;"
        )
        declarations.append(f"wire [{stream.width - 1}:0] {p}_payload;")
        if stream.output:
            declarations.append(f"assign {p}_ready = {p}_open;")
        else:
            declarations.append(
                table(f"{p}_words", stream.width, [x for run in given for x in run[stream.keys[0]]])
            )
            declarations.append(
                f"assign {p}_valid = {p}_open && {p}_count < {total}, {p}_payload = {p}_words[{p}_count];"
            )
        pins += [f".{p}_{part}({p}_{part})" for part in ("payload", "valid", "ready")]
        moves.append(STREAM.format(p=p, output=int(stream.output)))
    return BENCH.format(
        runs=runs,
        ready=core.ready_.name,
        declarations="\n  ".join(declarations),
        connections="".join(f", {pin}" for pin in pins),
        results=" ".join(
            f'$display("{x.name} %0d %0d %h", phase, cycle, dut.{x.name});' for x in interface.results
        ),
        moves="".join(moves),
        drained=" && ".join(["1", *(f"{x.port}_count == {runs * x.words}" for x in schedule.streams)]),
        resets=" ".join(f"{x.port}_count <= 0;" for x in schedule.streams),
        cut=schedule.timing.cycles // 2 + 5,
        patience=patience,
    )


def check(design, frames, schedule=None):
    """Asserts that each frame is what the reference gives, and gives the times with no stalls."""
    schedule, kernel = schedule or design.schedule, design.kernel
    given, core = [words_of(kernel.inputs(frame), kernel.function) for frame in frames], rtl.Core(schedule)
    runs, fields = (
        [kernel.run(frame) for frame in frames],
        arguments(kernel.function) + results(kernel.function),
    )
    types = {field.key: field.type for field in fields}
    patience = (
        2000
        + 30 * schedule.timing.cycles
        + 100 * max(run.iterations for run in runs) * (not schedule.timing.exact)
    )
    with TemporaryDirectory() as folder:
        text = rtl.to_verilog(rtl.elaborate(core, "core")) + bench(schedule, core, given, patience)
        Path(folder, "all.v").write_text(text)
        subprocess.run([tools.find("iverilog"), "-g2005", "all.v"], cwd=folder, check=True)
        log = subprocess.run(
            [tools.find("vvp"), "-n", "a.out"], cwd=folder, capture_output=True, text=True
        ).stdout
    lines = {}
    for name, phase, cycle, *word in (line.split() for line in log.splitlines() if "finish" not in line):
        lines.setdefault((name, int(phase)), []).append((int(cycle), *word))
    outputs = {x.port: x.keys[0] for x in schedule.streams if x.output}
    for phase in (0, 2):
        assert len(lines.get(("done", phase), ())) == len(frames), f"deadlock in phase {phase}"
        for name, key in (outputs | {x.name: x.key for x in schedule.interface.results}).items():
            wanted = [word for run in runs for word in to_bits(run.outputs[key], types[key])]
            got = [None if "x" in word.lower() else int(word, 16) for _, word in lines.get((name, phase), ())]
            assert got == wanted or has_nan(runs, key), f"{name} is wrong in phase {phase}"
    first = min((lines[x.port, 0][0][0] for x in schedule.streams if not x.output), default=0)
    last = max((lines[x.port, 0][x.words - 1][0] for x in schedule.streams if x.output), default=0)
    (before,), (end,) = lines["done", 0][-2:]
    return Seen(end - before, last - first + 1)


def has_nan(runs, key):
    return any(run.outputs[key].dtype.kind == "f" and np.isnan(run.outputs[key]).any() for run in runs)


def random_frames(design, count, seed):
    noise, fields = np.random.default_rng(seed), arguments(design.kernel.function)
    return [{x.key: noise.integers(-2000, 2000, x.shape) for x in fields} for _ in range(count)]


def check_stages(seed):
    """Gives the design, and what was seen of it."""
    case = stages.generate(seed)
    design = tepal.compile(case.source, interface="axi-stream", factor=case.factor)
    timing = design.schedule.timing
    seen = check(design, random_frames(design, timing.runs + 3, seed))
    if timing.exact:
        # While the channels fill, runs may end a little sooner than the slowest task lets them later.
        assert 0.95 * timing.period <= seen.period <= timing.period, (seen, timing)
    return design, seen


def check_native(seed):
    """With host ports, and so with one run at a time."""
    case = stages.generate(seed)
    kernel = tepal.load(case.source, tepal.Settings(factor=case.factor))
    pipeline.run(module := flow.normalised(kernel), flow.back(kernel, tasks=True))
    design = Design(kernel, lower(module, kernel.settings.fabric), module)
    run, timing = design.simulate(random_frames(design, 1, seed)[0], runs=2), design.schedule.timing
    assert run.match, run.mismatch
    assert run.cycles == timing.cycles or not timing.exact, (run.cycles, timing)
    return design, Seen(run.period, run.cycles)


def check_any(seed):
    """A kernel of the general campaign, whose globals must not change."""
    case = generator.generate(seed)
    design = tepal.compile(case.source, interface="axi-stream", factor=case.factor, clock=case.clock)
    if design.answer(case.inputs[0], 2).exact[0] == design.answer(case.inputs[0], 2).exact[1]:
        check(design, [*case.inputs, case.inputs[0]])
    return design, None


CHECKS = {"stages": check_stages, "native": check_native, "any": check_any}

if __name__ == "__main__":
    faults = 0
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            design, seen = CHECKS[[*sys.argv[3:], "stages"][0]](seed)
            kinds = " ".join(f"{x.kind}:{x.depth}" for x in design.schedule.channels)
            timing = design.schedule.timing
            print(seed, seen, timing.period, timing.cycles, "exact" * timing.exact, kinds, flush=True)
        except Exception as error:
            faults += 1
            print(seed, "FAULT", repr(error)[:300], flush=True)
    sys.exit(bool(faults))
