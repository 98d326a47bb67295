"""The emitted Verilog under cocotb, on Icarus or Verilator.

cocotb's runner is not used: it leaves compilers running when interrupted, changes its behaviour under
pytest, and has Verilator keep every inner signal, which slows it several times over.
"""

from __future__ import annotations

import os
import pickle
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import gettempdir

from cocotb_tools import config
from find_libpython import find_libpython

from ...ir.errors import TepalError
from .. import tools
from ..benches.host import Bench, Job, Observation, Progress, ports
from . import cache
from .circuit import WAVES, Circuit

BENCH = "tepal_cocotb_bench"
OLDEST_VERILATOR = 5.036  # that cocotb works with


def has_icarus() -> bool:
    return bool(tools.find("iverilog") and tools.find("vvp") and find_libpython())


def has_verilator() -> bool:
    program = tools.find("verilator")
    return bool(program and tools.find("make") and find_libpython() and _is_recent(program))


def icarus(circuit: Circuit, job: Job, folder: Path, waves: bool, progress: Progress) -> Observation:
    sources = _write_sources(circuit, folder, waves)
    language = "-g2005" if circuit.rtlil else "-g2012"  # Calyx writes SystemVerilog
    tools.run([_program("iverilog"), language, "-o", "model.vvp", *sources], folder)
    command = [_program("vvp"), "-n", "-m", config.lib_entry("vpi", "icarus"), "model.vvp"]
    return _launch(command, circuit.bench, job, folder, progress)


def verilator(circuit: Circuit, job: Job, folder: Path, waves: bool, progress: Progress) -> Observation:
    program, libraries = _program("verilator"), str(config.libs_dir)
    if not _is_recent(program):
        raise TepalError(f"cocotb needs Verilator {OLDEST_VERILATOR} or later, and {program} is older")
    sources = _write_sources(circuit, folder, waves=False)
    # Make cannot take paths with spaces, so it sees cocotb's files through links.
    (folder / "cocotb").symlink_to(libraries)
    (folder / "main.cpp").symlink_to(config.share_dir / "lib" / "verilator" / "verilator.cpp")
    options = ["--cc", "--exe", "--build", "--vpi", "--timing"]
    options += ["--prefix", "Vtop", "--Mdir", ".", "-o", "model"]
    options += ["-Wno-fatal", "-Wno-lint", "-LDFLAGS", "-Lcocotb -lcocotbvpi_verilator"]
    options += ["-MAKEFLAGS", "OPT_FAST=-O1 OPT_GLOBAL=-O0", *["--trace"] * waves]
    progress("compiling with Verilator", 0, 0)
    cache.provide(
        cache.entry(
            [tools.fingerprint(program), libraries, *options, *((folder / s).read_text() for s in sources)]
        ),
        folder / "model",
        lambda: tools.run([program, *options, "-j", str(os.cpu_count() or 1), "main.cpp", *sources], folder),
    )
    command = [str(folder / "model"), *["--trace", "--trace-file", WAVES] * waves]
    return _launch(command, circuit.bench, job, folder, progress)


def _program(name: str) -> str:
    return tools.require(name, advice="install it, or choose another --simulator")


def _is_recent(verilator: str) -> bool:
    version = re.search(r"Verilator (\d+\.\d+)", tools.run([verilator, "--version"], Path(gettempdir())))
    return version is not None and float(version[1]) >= OLDEST_VERILATOR


def _write_sources(circuit: Circuit, folder: Path, waves: bool) -> list[str]:
    (folder / "bench.v").write_text(_bench(circuit.bench, waves))
    (folder / "design.v").write_text(circuit.verilog())
    return ["bench.v", "design.v"]


def _bench(bench: Bench, waves: bool) -> str:
    """A top level with the clock in it, so that Python need not wake up in every cycle."""
    inputs, outputs = ports(bench)
    public = "/* verilator public_flat_rw */"
    connections = ", ".join(f".\\{name} (\\{name} )" for name in ["clk", *inputs, *outputs])
    lines = [
        "`timescale 1ns/1ps",
        f"module {BENCH};",
        f"reg clk {public} = 0;",
        "always #5 clk = !clk;",
        *(f"reg [{width - 1}:0] \\{name} {public} = 0;" for name, width in inputs.items()),
        *(f"wire [{width - 1}:0] \\{name} {public};" for name, width in outputs.items()),
        f"\\{bench.name} dut$({connections});",
        *[f'initial begin $dumpfile("{WAVES}"); $dumpvars(0, dut$); end'] * waves,
        "endmodule\n",
    ]
    return "\n".join(lines)


def _launch(command: Sequence[str], bench: Bench, job: Job, folder: Path, progress: Progress) -> Observation:
    if (libpython := find_libpython()) is None:
        raise TepalError(
            "cocotb needs Python's shared library (libpython); install it, or choose another --simulator"
        )
    environment = {
        "COCOTB_TOPLEVEL": BENCH,
        "COCOTB_TEST_MODULES": "tepal.sim.benches.cocotb_bench",
        "COCOTB_TEST_FILTER": "call",
        "COCOTB_REWRITE_ASSERTION_FILES": "",
        "COCOTB_TRUST_INERTIAL_WRITES": "1",
        "COCOTB_LOG_LEVEL": "WARNING",
        "GPI_USERS": f"{libpython};{config.pygpi_entry_point()}",
        "LD_LIBRARY_PATH": os.pathsep.join(
            filter(None, [str(config.libs_dir), os.getenv("LD_LIBRARY_PATH")])
        ),
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(sys.path),
    }

    def follow(line: str) -> None:
        match line.split("\t"):
            case ["progress", stage, done, total]:
                progress(stage, int(done), int(total))

    (folder / "job.pickle").write_bytes(pickle.dumps((bench, job)))
    log = tools.run(command, folder, env=environment, on_line=follow)
    if not (answer := folder / "observation.pickle").exists():
        raise TepalError(f"the cocotb test did not finish:\n{log}")
    return pickle.loads(answer.read_bytes())
