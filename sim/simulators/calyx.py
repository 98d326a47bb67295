"""A Calyx program through the `calyx` compiler, as a circuit that the simulators can run.

The compiler turns the `@external` memories into ports of `main`. A shell puts the memories back, each with
a host port, so that loading, running and counting are those of any other design.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...backend.calyx import Program
from ...backend.interface import ArrayPort, Interface, ScalarPort, Wire
from .. import tools
from . import cache
from .circuit import Circuit

_PASSES = ("-p", "all", "-p", "externalize")
_OUTPUT = ("-b", "verilog", "--synthesis", "--disable-verify", "--log", "off")
_BANK_PINS = {"addr0": "{0}_addr", "we0": "{0}_we", "wdata0": "{0}_wdata"}


@dataclass(frozen=True)
class External:
    """An `@external` memory."""

    cell: str
    module: str  # with any parameters
    words: int
    width: int
    pins: tuple[Wire, ...]  # but for `clk`
    access: Mapping[str, str]  # the pins' values during a host access; {0} is the name of the host port
    read: str  # the pin with the word that was read
    latency: int = 1  # of a read


def compiler() -> str:
    return tools.require(
        "calyx", advice="install it with `cargo install calyx --locked`, and put ~/.cargo/bin on PATH"
    )


def to_verilog(files: Mapping[str, str], source: str, *options: str) -> str:
    """Compile `source`, one of `files`. The text is kept, as its order varies from run to run."""
    command = [compiler(), source, *_PASSES, *_OUTPUT, *options]
    with TemporaryDirectory(prefix="tepal-") as name:
        folder = Path(name)
        verilog = folder / "compiled"

        def build() -> None:
            for file, text in files.items():
                (folder / file).write_text(text, encoding="utf-8")
            with verilog.open("w", encoding="utf-8") as output:  # With -o, Calyx 0.7 loses the primitives.
                tools.run(command, folder, on_line=output.write)

        cache.provide(cache.entry([tools.fingerprint(command[0]), *command, *files.values()]), verilog, build)
        return verilog.read_text(encoding="utf-8")


def circuit(program: Program) -> Circuit:
    """Its arrays are the program's banks, with their cells' names as keys."""
    externals = [
        External(
            bank.name,
            program.modules[bank.name],
            bank.ram.depth,
            bank.ram.width,
            tuple(bank.ram.wires()),
            _BANK_PINS,
            "rdata0",
            program.rams.read_latency(bank.ram.depth),
        )
        for memory in program.memories
        for bank in memory.banks
    ]
    return replace(enclose(to_verilog(program.files, program.source), externals), banked=program.memories)


def enclose(verilog: str, externals: Sequence[External], results: Sequence[ScalarPort] = ()) -> Circuit:
    """A shell around a compiled `main`, whose own outputs are `results`."""
    hosts = [ArrayPort(f"m{at}", (x.cell,), (x.words,), x.width, x.latency) for at, x in enumerate(externals)]
    # `go` must be low while `done` is high, or the next run may go wrong.
    pins = {"clk": "clk", "reset": "rst", "go": "go & ~done", "done": "done"}
    pins |= {x.name: x.name for x in results}
    lines: list[str] = []
    for host, external in zip(hosts, externals, strict=True):
        lines += _memory(host.name, external)
        pins |= {pin.under(external.cell).name: f"{host.name}_pin_{pin.name}" for pin in external.pins}
    return shell(verilog, hosts, results, [*lines, instance("main", "kernel", pins)])


def shell(
    verilog: str, hosts: Sequence[ArrayPort], results: Sequence[ScalarPort], body: Sequence[str]
) -> Circuit:
    """`verilog` under a top module in which `go` is high from `start` to `done`.

    `body` drives `done`, the results and, after each port's latency, the hosts' `rdata`.
    """
    interface = Interface("shell", (), tuple(results), tuple(hosts))
    ports = (
        f"{'output' if w.output else 'input'} wire [{w.width - 1}:0] {w.name}" for w in interface.wires()
    )
    lines = [
        f"module shell(input wire clk, input wire rst, {', '.join(ports)});",
        "reg go;",
        "always @(posedge clk) go <= ~rst & (start | go & ~done);",
        "assign busy = go;",
    ]
    for host in hosts:
        name, last = host.name, host.latency - 1
        lines += [
            f"reg [{last}:0] {name}_reads;",
            f"always @(posedge clk) {name}_reads <= {{{name}_reads, {name}_en & ~{name}_we}};",
            f"assign {name}_rvalid = {name}_reads[{last}];",
        ]
    text = "\n".join([verilog, *lines, *body, "endmodule\n"])
    return Circuit(interface, None, lambda: text, None)


def _memory(host: str, external: External) -> list[str]:
    """The host has the memory in the cycles in which it asks for it."""
    pins = {pin.name: f"{host}_pin_{pin.name}" for pin in external.pins}
    shared = {
        pin: f"{host}_en ? {value.format(host)} : {pins[pin]}" for pin, value in external.access.items()
    }
    return [
        *(f"wire [{pin.width - 1}:0] {pins[pin.name]};" for pin in external.pins),
        instance(external.module, host, {"clk": "clk", **pins, **shared}),
        f"assign {host}_rdata = {pins[external.read]};",
    ]


def instance(module: str, name: str, pins: Mapping[str, str]) -> str:
    return f"{module} {name}({', '.join(f'.{pin}({value})' for pin, value in pins.items())});"
