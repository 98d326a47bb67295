"""Calyx's text: components, their cells, groups and control."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from textwrap import indent

from ...hardware.names import Names, identifier
from ..interface import Wire

# Calyx's parser reads a cell `refs` as `ref s`. The rest are names that the compiler gives to cells of its
# own. It keeps them apart from our cells, but not the Verilog wires `<cell>_<port>` that it makes for them.
_TAKEN = re.compile(
    r"ref|early_reset|wrapper|while_wrapper|static_|(DATA|CODE|main)$"
    r"|(adder|cond|fsm|invoke|pd|signal_reg|tdcc|ud)\d*_"
)
_STANDARD_PORTS = "in out left right cond tru fal write_en go done clk reset go_in go_out done_in done_out"
_LONG_LINES = 2_000
_UNGUARDED = re.compile(r"^( +[\w.]+ = )([\w.']+;)$", re.MULTILINE)


def source_file(parts: Iterable[str]) -> str:
    """In a long file every assignment gets a guard, if only one that is always true.

    Calyx 0.7 reads through the whole file for each assignment that has none, and again for each group.
    """
    text = "\n\n".join(parts) + "\n"
    return _UNGUARDED.sub(r"\g<1>!1'd0 ? \2", text) if text.count("\n") > _LONG_LINES else text


def block(head: str, body: Iterable[str]) -> str:
    lines = "".join(f"{line}\n" for line in body)
    return f"{head} {{\n{indent(lines, '  ')}}}"


def assign(target: str, source: str, *guards: str) -> str:
    guard = " & ".join(filter(None, guards))
    return f"{target} = {guard} ? {source};" if guard else f"{target} = {source};"


def assignments(ports: Mapping[str, str], *guards: str) -> list[str]:
    return [assign(target, source, *guards) for target, source in ports.items()]


def writing(register: str, source: str) -> dict[str, str]:
    """The values of a `std_reg`'s ports that make it take `source`."""
    return {f"{register}.in": source, f"{register}.write_en": "1'd1"}


def signature(wires: Sequence[Wire]) -> str:
    inputs, outputs = (
        ", ".join(f"{wire.name}: {wire.width}" for wire in wires if wire.output is side)
        for side in (False, True)
    )
    return f"({inputs}) -> ({outputs})"


class Component:
    """A component while it is written. `wires` holds its groups and continuous assignments."""

    def __init__(self) -> None:
        self.wires: list[str] = []
        self._ports: list[Wire] = []
        self._cells: list[str] = []
        self._names = Names()

    def port(self, wanted: str, width: int, *, output: bool = False) -> str:
        self._ports.append(Wire(self._name(wanted), width, output))
        return self._ports[-1].name

    def cell(
        self, wanted: str, kind: str, *parameters: int, ports: Iterable[str] = (), mark: str = ""
    ) -> str:
        """`ports` are those that no standard primitive has; `mark` is "ref" or an attribute."""
        name = self._name(wanted, ports)
        self._cells.append(f"{mark} {name} = {kind}({', '.join(map(str, parameters))});".lstrip())
        return name

    def wire(self, wanted: str, width: int) -> str:
        """Its `out` is its `in`. Calyx 0.7's comb-prop breaks a `std_wire` that has three readers."""
        return self.cell(wanted, "std_slice", width, width)

    def group(self, wanted: str, cycles: int, assignments: Iterable[str]) -> str:
        """Add a static group, and give the statement that runs it."""
        name = self._name(wanted)
        self.wires.append(block(f"static<{cycles}> group {name}", assignments))
        return f"{name};"

    def text(self, head: str, control: str) -> str:
        parts = [block("cells", self._cells), block("wires", self.wires), block("control", [control])]
        return block(head + signature(self._ports), parts)

    def _name(self, wanted: str, ports: Iterable[str] = ()) -> str:
        stem = identifier(wanted)
        suffixes = (f"_{port}" for port in (*_STANDARD_PORTS.split(), *ports))
        return self._names.take(f"v{stem}" if _TAKEN.match(stem) else stem, suffixes)
