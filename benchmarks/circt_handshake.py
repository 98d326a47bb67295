"""The memory ports of a Handshake design from CIRCT: making them, and serving them in simulation."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from tepal.backend.interface import ArrayPort, ScalarPort
from tepal.sim.simulators import calyx
from tepal.sim.simulators.circuit import Circuit

_HEADER = re.compile(
    r"handshake.func @(\w+)\((.*), (%arg\d+): none, \.\.\.\) -> \(?(.*?)\)? attributes .*\{\n"
)
_MEMORY = re.compile(
    r" *(%\d+)(?::\d+)? = extmemory\[ld = (\d+), st = (\d+)\] "
    r"\(%arg(\d+) : memref<(\d+)xi32>\) \((.*?)\) .*\n"
)


def lower_memories(text: str) -> str:
    """What `handshake-lower-extmem-to-hw` makes of `text`.

    That pass aborts when a memory that is not the last argument has several accesses.
    """
    header = _HEADER.search(text)
    assert header
    inputs: list[tuple[str, str, str]] = []  # value, type and port name
    outputs: list[tuple[str, str, str]] = []
    body, renamed = [], {}
    memories = sorted(_MEMORY.finditer(text), key=lambda memory: int(memory[4]))
    for memory in memories:
        value, loads, stores, argument = memory[1], int(memory[2]), int(memory[3]), memory[4]
        index, operands = f"i{(int(memory[5]) - 1).bit_length()}", memory[6].split(", ")
        count = 2 * loads + stores
        results = [f"{value}#{at}" for at in range(count)] if count > 1 else [value]
        for at in range(loads):
            port = f"in{argument}_ld{at}"
            inputs.append((f"%{port}", "i32", f"{port}.data"))
            outputs.append((f"%{port}a", index, f"{port}.addr"))
            body += [
                f"%{port}f:2 = fork [2] %{port} : i32",
                f"%{port}j = join %{port}f#1 : i32",
                f"%{port}a = arith.index_cast {operands[2 * stores + at]} : index to {index}",
            ]
            renamed |= {results[at]: f"%{port}f#0", results[loads + stores + at]: f"%{port}j"}
        for at in range(stores):
            port, request = f"in{argument}_st{at}", f"!hw.struct<address: {index}, data: i32>"
            inputs.append((f"%{port}", "none", f"{port}.done"))
            outputs.append((f"%{port}s", request, port))
            body += [
                f"%{port}a = arith.index_cast {operands[2 * at + 1]} : index to {index}",
                f"%{port}s = hw.struct_create (%{port}a, {operands[2 * at]}) : {request}",
            ]
            renamed[results[loads + at]] = f"%{port}"
    inputs.append((header[3], "none", f"in{len(memories)}"))
    own = header[4].split(", ")
    types = ", ".join([*own, *(type for _, type, _ in outputs)])
    arguments = ", ".join(f"{value}: {type}" for value, type, _ in inputs)
    names = (
        [name for *_, name in inputs],
        [*(f"out{at}" for at in range(len(own))), *(n for *_, n in outputs)],
    )
    attributes = f"argNames = {json.dumps(names[0])}, resNames = {json.dumps(names[1])}"
    opening = f"handshake.func @{header[1]}({arguments}, ...) -> ({types}) attributes {{{attributes}}} {{"
    text = _MEMORY.sub("", text).replace(header[0], "\n".join([opening, *body, ""]))
    returned = ", ".join(value for value, *_ in outputs)
    text = re.sub(r"return (.*) : .*", lambda match: f"return {match[1]}, {returned} : {types}", text)
    return re.sub(r"%\w+(#\d+)?", lambda match: renamed.get(match[0], match[0]), text)


def without_structs(verilog: str) -> str:
    """A store's packed {address, data} as a plain vector, which Icarus and Yosys can read."""
    struct = r"struct packed \{logic \[(\d+):0\] address; logic \[31:0\] data; \}"
    verilog = re.sub(struct, lambda match: f"[{int(match[1]) + 32}:0]", verilog)
    fields = r"assign (\w+)\.address = ([\w']+);\s*assign \1\.data = ([\w']+);"
    verilog = re.sub(fields, r"assign \1 = {\2, \3};", verilog)
    return re.sub(r"^( +)(\[\d+:0\] +\w+;)", r"\1reg \2", verilog, flags=re.MULTILINE)


def circuit(verilog: str, top: str, arrays: Sequence[ArrayPort], results: Sequence[ScalarPort]) -> Circuit:
    """Every access has a port of its own, which takes a request each cycle and answers in the next."""
    header = verilog.split(f"\nmodule {top}(")[1].split(");")[0]
    control = f"in{len(arrays)}"
    pins = {"clock": "clk", "reset": "rst", f"{control}_valid": "asking", f"{control}_ready": "taken"}
    body = ["reg asking; wire taken;", "always @(posedge clk) asking <= ~rst & (start | asking & ~taken);"]
    ends = [f"out{at}" for at in range(len(results) + 1)]
    for end in ends:
        pins |= {f"{end}_valid": f"{end}_now", f"{end}_ready": "1'b1"}
        body += [
            f"wire {end}_now; reg {end}_seen;",
            f"always @(posedge clk) {end}_seen <= go & ({end}_seen | {end}_now);",
        ]
    body.append(f"assign done = go & {' & '.join(f'({end}_seen | {end}_now)' for end in ends)};")
    for name in (result.name for result in results):
        pins[name] = f"{name}_value"
        body += [
            f"wire [31:0] {name}_value; reg [31:0] {name}_held;",
            f"always @(posedge clk) if ({name}_now) {name}_held <= {name}_value;",
            f"assign {name} = {name}_now ? {name}_value : {name}_held;",
        ]
    for at, array in enumerate(arrays):
        name = array.name
        body += [
            f"reg [31:0] {name} [0:{array.words - 1}]; reg [31:0] {name}_word;",
            f"assign {name}_rdata = {name}_word;",
            f"always @(posedge clk) {name}_word <= {name}[{name}_addr];",
            f"always @(posedge clk) if ({name}_en & {name}_we) {name}[{name}_addr] <= {name}_wdata;",
        ]
        for port in sorted(set(re.findall(rf"\bin{at}_(?:ld|st)\d+", header))):
            body += _serve(port, array, pins)
    return calyx.shell(verilog, arrays, results, [*body, calyx.instance(top, "kernel", pins)])


def _serve(port: str, array: ArrayPort, pins: dict[str, str]) -> list[str]:
    """The logic for one load or store, whose pins are added to `pins`."""
    loads = "_ld" in port
    request, answer = (f"{port}_addr", f"{port}_data") if loads else (port, f"{port}_done")
    width = array.address_width + (0 if loads else 32)
    handshakes = [f"{channel}_{pin}" for channel in (request, answer) for pin in ("valid", "ready")]
    pins |= {pin: pin for pin in [request, *[answer] * loads, *handshakes]}
    access = (
        f"{answer} <= {array.name}[{request}]"
        if loads
        else f"{array.name}[{request}[{width - 1}:32]] <= {request}[31:0]"
    )
    return [
        f"wire [{width - 1}:0] {request}; reg [31:0] {answer} = 0;",
        f"wire {request}_valid, {answer}_ready; reg {answer}_valid;",
        f"wire {request}_ready = ~{answer}_valid | {answer}_ready;",
        f"always @(posedge clk) if (rst | {request}_ready) {answer}_valid <= ~rst & {request}_valid;",
        f"always @(posedge clk) if (~rst & {request}_ready & {request}_valid) {access};",
    ]
