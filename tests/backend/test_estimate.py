"""The model's cycles against simulation, and its area against Yosys."""

import json
import random
from collections import Counter

import numpy as np
import pytest

import tepal
from tepal.backend.design import Branch, Repeat, walk
from tepal.backend.estimate import trips
from tepal.backend.interface import Ram
from tepal.backend.rtl import elaborate, to_verilog
from tepal.backend.rtl.parts import RamModule
from tepal.driver.report.estimate import Estimate
from tepal.hardware.area.memories import mapped
from tepal.sim import tools
from tepal.targets import FAMILIES

BUMP = """%x = affine.load %a[{0}] : memref<16xi32>
%y = arith.muli %x, %x : i32
affine.store %y, %b[{1}] : memref<16xi32>"""


def kernel(body, arguments=""):
    return f"func.func @f(%a: memref<16xi32>, %b: memref<16xi32>{arguments}) {{\n{body}\nreturn\n}}"


def counted(design, data=None, effort=1_000_000):
    return Estimate.of(design.schedule, design.kernel, data, effort).cycles


def simulated(design, data=None):
    run = design.simulate(data, simulator="amaranth")
    assert run.match
    return run.cycles


def random_nest(rng, outer=()):
    """Loops with triangular, strided, empty and guarded ranges, some of them side by side."""
    name = f"%i{len(outer)}"
    lower, upper = rng.choice([0, 1, *outer]), rng.choice([3, 5, 6, *outer])
    lower, upper = (f"affine_map<(d) -> (d)>({end})" if end in outer else end for end in (lower, upper))
    counters = (*outer, name)
    if len(outer) == 2 or (outer and rng.random() < 0.4):
        body = BUMP.format(rng.choice(counters), rng.choice(counters))
    else:
        body = "\n".join(random_nest(rng, counters) for _ in range(rng.choice([1, 1, 2])))
        if rng.random() < 0.3:
            body = f"affine.if affine_set<(d) : (d - 2 >= 0)>({name}) {{\n{body}\n}}"
    return f"affine.for {name} = {lower} to {upper} step {rng.choice([1, 1, 2])} {{\n{body}\n}}"


@pytest.mark.parametrize("seed", range(16))
def test_static_nests_take_the_cycles_that_simulation_shows(seed):
    rng = random.Random(seed)
    design = tepal.compile(kernel(random_nest(rng)), factor=rng.choice([1, 1, 2, 3]))
    cycles = counted(design)
    assert (cycles.total, cycles.from_data) == (simulated(design), False)


def up_to(counter, lower, upper, *body):
    ends = (f"affine_map<(d) -> (d)>({end})" if isinstance(end, str) else end for end in (lower, upper))
    return "affine.for {} = {} to {} {{\n{}\n}}".format(counter, *ends, "\n".join(body))


def triangles(size):
    """Nests whose innermost bounds follow both outer counters: as one pipeline, and with a branch."""
    sum_up = BUMP.format("%k mod 16", "%k mod 16")
    inner = up_to("%k", "%j", "%i", sum_up)
    rare = f"affine.if affine_set<(i, j) : (i - 2 * j - 7 == 0)>(%i, %j) {{\n{inner}\n}}"
    backwards = up_to("%k", 0, "%j", sum_up.replace("%a", "%c").replace("%b", "%a").replace("%c", "%b"))
    return [
        kernel(up_to("%i", 0, size, up_to("%j", 0, "%i", *body))) for body in ([inner], [rare, backwards])
    ]


@pytest.mark.parametrize("factor", [1, 8])
@pytest.mark.parametrize("which", range(2))
def test_triangular_nests_are_counted_at_any_size(which, factor, monkeypatch):
    for size in (1200, 10**6):
        assert tepal.compile(triangles(size)[which], factor=factor).estimate.cycles
    design = tepal.compile(triangles(12)[which], factor=factor)
    assert counted(design).total == simulated(design)
    design = tepal.compile(triangles(150)[which], factor=factor)
    fitted = counted(design)
    monkeypatch.setattr(trips, "total", lambda term, steps, *_: (sum(term(at)[0] for at in steps), None))
    assert fitted == counted(design, effort=10**9)


ROWS = """affine.for %i = 0 to 5 {
  %n = affine.load %a[%i] : memref<16xi32>
  %end = arith.index_cast %n : i32 to index
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %sum = scf.for %j = %c0 to %end step %c1 iter_args(%s = %n) -> i32 {
    %x = memref.load %a[%j] : memref<16xi32>
    %t = arith.addi %s, %x : i32
    scf.yield %t : i32
  }
  affine.store %sum, %b[%i] : memref<16xi32>
}"""
CHASE = """affine.for %i = 0 to 16 {
  %n = affine.load %a[%i] : memref<16xi32>
  %at = arith.index_cast %n : i32 to index
  %x = memref.load %b[%at] : memref<16xi32>
  %y = arith.divui %x, %k : i32
  memref.store %y, %b[%at] : memref<16xi32>
}"""
CHOICE = f"""%n = affine.load %a[0] : memref<16xi32>
%low = arith.cmpi slt, %n, %k : i32
scf.if %low {{
  affine.for %i = 0 to 9 {{ {BUMP.format("%i", "%i")} }}
}} else {{
  affine.for %i = 0 to 3 {{ {BUMP.format("%i", "%i")} }}
}}"""
HALVING = """%c0 = arith.constant 0 : i32
%c1 = arith.constant 1 : i32
%last = scf.while (%n = %k) : (i32) -> i32 {
  %more = arith.cmpi sgt, %n, %c0 : i32
  scf.condition(%more) %n : i32
} do {
^body(%n: i32):
  affine.for %i = 0 to 4 { affine.store %n, %b[%i] : memref<16xi32> } {tepal.unroll = 0}
  affine.for %i = 0 to 9 { affine.store %n, %a[%i] : memref<16xi32> } {tepal.unroll = 0}
  %half = arith.shrsi %n, %c1 : i32
  scf.yield %half : i32
}"""
# The bounds of the second nest are what the first one stores.
STORED = f"""affine.for %i = 0 to 5 {{
  %x = affine.load %a[%i] : memref<16xi32>
  %y = arith.minsi %x, %k : i32
  affine.store %y, %a[%i] : memref<16xi32>
}}
{ROWS}"""


def has(design, wanted):
    return any(map(wanted, walk(design.schedule.control)))


@pytest.mark.parametrize(
    ("body", "feature"),
    [
        (ROWS, lambda part: len(getattr(part, "loops", ())) == 2 or isinstance(part, Repeat)),
        (CHASE, lambda part: getattr(part, "replays", False)),
        (CHOICE, lambda part: isinstance(part, Branch)),
        (HALVING, lambda part: isinstance(part, Repeat)),
        (STORED, lambda part: getattr(part, "loops", ())),
    ],
    ids=["rows", "replay", "branch", "while", "stored bounds"],
)
def test_cycles_that_depend_on_the_data_are_taken_from_it(body, feature):
    design = tepal.compile(kernel(body, ", %k: i32"))
    assert has(design, feature)
    seen = set()
    for top, k in ((3, 9), (16, 1)):
        a = np.random.default_rng(top).integers(top // 8, top, 16, dtype=np.int32)
        data = {"a": a, "b": a * 1000, "k": np.int32(k)}
        cycles = counted(design, data)
        assert (cycles.total, cycles.from_data) == (simulated(design, data), True)
        seen.add(cycles.total)
    assert len(seen) == 2


def test_a_long_run_with_replays_has_the_cycles_without_them():
    design = tepal.compile(kernel(CHASE, ", %k: i32"))
    apart = {"a": np.arange(16, dtype=np.int32), "b": np.ones(16, np.int32), "k": np.int32(1)}
    short = Estimate.of(design.schedule, design.kernel, apart, effort=200)
    assert (
        short.cycles is None
        and f"{simulated(design, apart)} cycles, plus those of replays" in short.describe("ecp5")
    )


def repeated(times):
    """A sequential loop around two nests."""
    first = f"affine.for %i = 0 to 8 {{ {BUMP.format('%i', '%i')} }}"
    second = first.replace("%a[", "%c[").replace("%b[%i]", "%a[7 - %i]").replace("%c[", "%b[")
    second = second.replace("muli", "addi")
    return kernel(f"affine.for %t = 0 to {times} {{\n{first}\n{second}\n}}", ", %n: index")


def test_counting_a_long_run_takes_no_more_effort_than_a_short_one():
    # At a slow clock, a wide counter takes no more stages than a narrow one.
    three, five, many = (tepal.compile(repeated(times), clock=40) for times in (3, 5, 10**9))
    step = (simulated(five) - simulated(three)) // 2
    assert counted(many, effort=1000).total == simulated(three) + step * (10**9 - 3)


def test_a_bound_from_an_argument_is_multiplied_out():
    design = tepal.compile(repeated("%n"))
    zeros = np.zeros(16, np.int32)
    three, five = (simulated(design, {"a": zeros, "b": zeros, "n": n}) for n in (3, 5))
    cycles = counted(design, {"a": zeros, "b": zeros, "n": 10**9}, effort=1000)
    assert cycles.total == three + (five - three) // 2 * (10**9 - 3)


def test_a_run_that_takes_too_much_effort_has_no_count():
    design = tepal.compile(kernel(HALVING, ", %k: i32"))
    data = {"a": np.zeros(16, np.int32), "b": np.zeros(16, np.int32), "k": 1 << 30}
    assert counted(design, data, effort=500) is None
    assert counted(design, data).total > 30 * 4


@pytest.mark.parametrize("device", FAMILIES)
def test_banks_take_the_block_rams_that_yosys_gives_them(tool, tmp_path, device):
    rng, family = random.Random(device), FAMILIES[device]
    ports = [((0,), (0,)), ((0, 1), (0,)), ((0, 1), (0, 1)), ((1,), (0,)), ((0,), (0, 1))]
    ports = [each for each in ports if len(each[0]) <= family.rams.ports.reads]
    ports = [each for each in ports if len(each[1]) <= family.rams.ports.writes]
    depths = [2, 9, 16, 33, 48, 64, 65, 100, 128, 200, 300, 513, 1024, 1500, 2500, 5000]
    rams = {
        f"ram{n}": Ram(rng.choice(depths), rng.choice([1, 8, 16, 32, 32, 64]), *rng.choice(ports))
        for n in range(24)
    }
    (tmp_path / "rams.v").write_text(
        to_verilog(*(elaborate(RamModule(ram, family.rams), name) for name, ram in rams.items()))
    )
    start = "prepare" if "xilinx" in family.script.command else "coarse"
    script = (
        f"read_verilog rams.v; proc; {family.script.command} -run {start}:map_ffram; write_json rams.json"
    )
    tools.run([tool(*tools.YOSYS), "-q", "-p", script], tmp_path)
    modules = json.loads((tmp_path / "rams.json").read_text())["modules"]
    for name, ram in rams.items():
        cells = Counter(cell["type"] for cell in modules[name]["cells"].values())
        blocks = sum(memory.blocks for memory in mapped(ram, family.rams))
        assert blocks == sum(cells[kind] * share for kind, share in family.script.bram.items()), ram


def test_area_is_close_to_that_from_yosys(tool, root):
    tool(*tools.YOSYS)
    design = tepal.compile(root / "benchmarks" / "kernels" / "atax.mlir", factor=2)
    model = design.estimate.area["ecp5"]
    real = design.synthesise(tepal.Target(route=False))
    assert (model.dsp, model.bram) == (real.dsp, real.bram)
    assert (model.lut, model.ff) == pytest.approx((real.lut, real.ff), rel=0.25)
