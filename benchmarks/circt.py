"""A kernel through CIRCT's two flows, simulated like tepal's designs and checked against the reference.

This needs the `peer` extra and `mlir-opt-22`. A kernel takes arrays of i32, and may return one i32.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import circt_handshake
import click

import tepal
from tepal.backend.interface import ArrayPort, ScalarPort, Wire
from tepal.driver.kernel import Data
from tepal.sim import tools
from tepal.sim.benches.host import Job
from tepal.sim.data.arrays import arguments, results, to_bits, words_of
from tepal.sim.simulators import calyx
from tepal.sim.simulators import choice as simulators
from tepal.sim.simulators.circuit import Circuit

CYCLES_A_STEP = 10  # about what the flows take; a run may take a hundred times that
TIDY = "canonicalize{top-down=true region-simplify=disabled}"
BUFFERS = "handshake-insert-buffers{strategy=cycles buffer-size=1}"  # the quickest of its strategies here
TO_VERILOG = (
    f"handshake.func({TIDY},handshake-materialize-forks-sinks,{TIDY},{BUFFERS},{TIDY})",
    f"lower-handshake-to-hw,{TIDY},lower-esi-ports,lower-esi-to-physical,lower-esi-to-hw,{TIDY}",
    "hw.module(lower-seq-hlmem),hw-memory-sim,lower-seq-to-sv",
    f"hw.module(hw-cleanup,hw-legalize-modules),{TIDY},hw.module(prettify-verilog)",
)
LENIENT = ("-d", "papercut")  # That check refuses CIRCT's reads, which drive `write_en` but no data.
SEQ_MEM = {"addr0": "{0}_addr", "content_en": "1'b1", "write_en": "{0}_we", "write_data": "{0}_wdata"}


@dataclass(frozen=True)
class Run:
    """A run whose outputs were right. The memories are outside `verilog`."""

    cycles: int
    verilog: str
    top: str


def handshake(file: Path, data: Data = None) -> Run:
    """The dynamically scheduled flow, with a memory port for every access."""
    kernel = tepal.load(file)
    top, (arrays, returned) = kernel.function.sym_name.data, _ports(kernel)
    graph = _circt(
        _upstream(file, "--convert-scf-to-cf"),
        "flatten-memref,func.func(handshake-legalize-memrefs),lower-cf-to-handshake",
    )
    try:
        graph = _circt(graph, "handshake-lower-extmem-to-hw")
    except tepal.TepalError:
        graph = circt_handshake.lower_memories(graph)
    verilog = circt_handshake.without_structs(_circt(graph, *TO_VERILOG, suffix=".sv"))
    circuit = circt_handshake.circuit(verilog, top, arrays, returned)
    return Run(_cycles(kernel, data, circuit, {}), verilog, top)


def scf_to_calyx(file: Path, data: Data = None) -> Run:
    """The flow through Calyx, with the compiler and the optimisations of `tepal sim --backend calyx`."""
    kernel = tepal.load(file)
    top, (arrays, returned) = kernel.function.sym_name.data, _ports(kernel)
    lowering = f"flatten-memref,{TIDY},lower-scf-to-calyx{{top-level-function={top}}},{TIDY}"
    program = _circt(_circt(_upstream(file, "--scf-for-to-while"), lowering), suffix=".futil")
    if returned:  # CIRCT's `main`, which comes first, drops the result.
        program = program.replace("-> (", "-> (out0: 32, ", 1)
        program = program.replace("wires {", f"wires {{ out0 = {top}_instance.out0;", 1)
    verilog = calyx.to_verilog({"peer.futil": program}, "peer.futil", *LENIENT, *_library())
    externals = [_seq_mem(f"mem_{at}", array) for at, array in enumerate(arrays)]
    cells = {array.keys[0]: external.cell for array, external in zip(arrays, externals, strict=True)}
    return Run(_cycles(kernel, data, calyx.enclose(verilog, externals, returned), cells), verilog, "main")


def _ports(kernel: tepal.Kernel) -> tuple[list[ArrayPort], list[ScalarPort]]:
    given, returned = arguments(kernel.function), results(kernel.function)
    arrays = all(re.fullmatch(r"memref<(\d+x)+i32>", str(field.type)) for field in given)
    if not arrays or [str(field.type) for field in returned] not in ([], ["i32"]):
        raise tepal.TepalError(
            "expected arguments that are arrays of i32, and at most one i32 result", kernel.function
        )
    return (
        [ArrayPort(field.key, (field.key,), (prod(field.shape),), 32, 1) for field in given],
        [ScalarPort("out0", field.key, 32) for field in returned],
    )


def _seq_mem(cell: str, array: ArrayPort) -> calyx.External:
    inputs = {"reset": 1, "addr0": array.address_width, "content_en": 1, "write_en": 1, "write_data": 32}
    pins = (*(Wire(*pin) for pin in inputs.items()), Wire("read_data", 32, True), Wire("done", 1, True))
    module = f"seq_mem_d1 #(32, {array.words}, {array.address_width})"
    return calyx.External(cell, module, array.words, 32, pins, SEQ_MEM, "read_data")


def _library() -> list[str]:
    """`cargo install` leaves a library too old for CIRCT's memories, but the crate's sources have them."""
    cargo = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    found = cargo.glob("registry/src/*/calyx-[0-9]*/primitives/memories/seq.futil")
    return [option for path in sorted(found)[-1:] for option in ("-l", str(path.parents[2]))]


def _upstream(file: Path, lowering: str) -> str:
    program = tools.require("mlir-opt-22", advice="install MLIR 22")
    with TemporaryDirectory() as folder:
        tools.run([program, str(file.resolve()), "--lower-affine", lowering, "-o", "out.mlir"], Path(folder))
        return Path(folder, "out.mlir").read_text()


def _circt(text: str, *pipelines: str, suffix: str = ".mlir") -> str:
    script = Path(__file__).resolve().with_name("circt_opt.py")
    with TemporaryDirectory() as folder:
        Path(folder, "in.mlir").write_text(text)
        tools.run([sys.executable, str(script), "in.mlir", f"out{suffix}", *pipelines], Path(folder))
        return Path(folder, f"out{suffix}").read_text()


def _cycles(kernel: tepal.Kernel, data: Data, circuit: Circuit, cells: Mapping[str, str]) -> int:
    """`cells` are the circuit's names for arguments, where they differ."""
    inputs = kernel.inputs(data)
    reference = kernel.run(inputs)
    words = {cells.get(key, key): bits for key, bits in words_of(inputs, kernel.function).items()}
    expected = CYCLES_A_STEP * (reference.steps + 1)
    job = Job(words, expected, 100 * expected)
    seen = simulators.simulate(circuit, job, simulators.choose(circuit, job))
    if seen.cycles is None:
        raise tepal.TepalError("CIRCT's design did not finish", kernel.function)
    for field in arguments(kernel.function) + results(kernel.function):
        if list(seen.outputs[cells.get(field.key, field.key)]) != to_bits(
            reference.outputs[field.key], field.type
        ):
            raise tepal.TepalError(f"CIRCT's design gives a wrong {field}", kernel.function)
    return seen.cycles


@click.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, path_type=Path))
def main(files: tuple[Path, ...]) -> None:
    """Print the cycles of both flows for each of FILES."""
    for file in files:
        click.echo(f"{file.stem}: Handshake {handshake(file).cycles:,}, Calyx {scf_to_calyx(file).cycles:,}")


if __name__ == "__main__":
    main()
