"""Netlists as RTLIL, the text form of Yosys's designs."""

from __future__ import annotations

import json
from collections.abc import Mapping
from itertools import count

from .netlist import Bits, Cell, Filling, Join, Literal, Memory, Net, Netlist, Replication, Select

_UNARY = {"~": "not", "-": "neg", "+": "pos", "|": "reduce_or", "&": "reduce_and", "^": "reduce_xor"}
_BINARY = {
    **{"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor"},
    **{"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"},
    **{"<<": "shl", ">>": "shr", ">>>": "sshr", "[]": "shr"},
}
_LOW = "1'0"
# A join of more parts or bits is a cell, since CXXRTL builds a connection again for each of its users.
_FEW_PARTS, _WORD = 4, 64


def to_rtlil(top: Netlist) -> str:
    return "attribute \\top 1\n" + "".join(_Writer(module).text() for module in top.hierarchy())


def _constant(value: int, width: int) -> str:
    return f"{width}'{value:0{width}b}" if value else f"{width}'0"


class _Writer:
    def __init__(self, module: Netlist) -> None:
        self._module, self._serials = module, count(1)
        self._lines: list[str] = []
        self._results: dict[Cell, str] = {}

    def text(self) -> str:
        module, lines = self._module, self._lines
        ports = {Net(name, 1): False for name in module.controls} | module.ports
        for at, (net, output) in enumerate(ports.items(), 1):
            self._declare(net, f" {'output' if output else 'input'} {at}")
        for net in (*module.nets, *module.tables):
            self._declare(net, "")
        for target, value in (*module.assignments, *((net.bits, x) for net, x in module.tables.items())):
            if isinstance(value, Join) and (len(value.parts) > _FEW_PARTS or value.width > _WORD):
                widths = {"A_SIGNED": 0, "A_WIDTH": value.width, "Y_WIDTH": value.width}
                self._cell("$pos", widths, {"A": value, "Y": target})
            else:
                lines.append(f"connect {self._signal(target)} {self._signal(value)}")
        for each in module.flip_flops:
            parameters: dict[str, object] = {"WIDTH": each.target.width, "CLK_POLARITY": 1}
            pins: dict[str, Bits | str] = {"CLK": "\\clk", "D": each.value, "Q": each.target}
            if each.reset:
                parameters |= {"SRST_POLARITY": 1, "SRST_VALUE": self._signal(each.reset)}
                pins["SRST"] = "\\rst"
            self._cell("$sdff" if each.reset else "$dff", parameters, pins)
        for memory in module.memories:
            self._memory(memory)
        for instance in module.instances:
            pins = {**{name: f"\\{name}" for name in instance.module.controls}, **instance.connections}
            self._cell(f"\\{instance.module.name}", {}, pins, f"\\{instance.name}")
        comment = "".join(f"  # {line}\n" for line in module.comment.splitlines())
        kept = "attribute \\keep_hierarchy 1\n" * module.is_kept
        return f"{kept}module \\{module.name}\n{comment}" + "".join(f"  {line}\n" for line in lines) + "end\n"

    def _declare(self, net: Net, port: str) -> None:
        if (initial := self._module.registers.get(net)) is not None:
            self._lines.append(f"attribute \\init {_constant(initial, net.width)}")
        self._lines.append(f"wire width {net.width}{port} \\{net.name}")

    def _cell(
        self, kind: str, parameters: Mapping[str, object], pins: Mapping[str, Bits | str], name: str = ""
    ) -> None:
        signals = {pin: bits if isinstance(bits, str) else self._signal(bits) for pin, bits in pins.items()}
        self._lines += [
            f"cell {kind} {name or f'${next(self._serials)}'}",
            *(f"  parameter \\{key} {value}" for key, value in parameters.items()),
            *(f"  connect \\{pin} {signal}" for pin, signal in signals.items()),
            "end",
        ]

    def _signal(self, bits: Bits) -> str:
        match bits:
            case Literal(value, width):
                return _constant(value, width)
            case Select(net, low, width):
                return f"\\{net.name}" if width == net.width else f"\\{net.name} [{low + width - 1}:{low}]"
            case Replication(bit, width):
                return f"{{ {' '.join([self._signal(bit)] * width)} }}"
            case Join(parts):
                return f"{{ {' '.join(map(self._signal, reversed(parts)))} }}"
            case Cell():
                if bits not in self._results:
                    self._results[bits] = self._operator(bits)
                return self._results[bits]

    def _operator(self, cell: Cell) -> str:
        result = f"${next(self._serials)}"
        self._lines.append(f"wire width {cell.width} {result}")
        if cell.operator == "?":
            pins = dict(zip("SBA", cell.operands, strict=True))
            self._cell("$mux", {"WIDTH": cell.width}, {**pins, "Y": result})
            return result
        pins, parameters = dict(zip("AB", cell.operands, strict=False)), {"Y_WIDTH": cell.width}
        for pin, operand in pins.items():
            signed = cell.signed and (pin, cell.operator) != ("B", ">>>")
            parameters |= {f"{pin}_WIDTH": operand.width, f"{pin}_SIGNED": int(signed)}
        kind = (_UNARY if len(pins) == 1 else _BINARY)[cell.operator]
        self._cell(f"${kind}", parameters, {**pins, "Y": result})
        return result

    def _memory(self, memory: Memory) -> None:
        self._lines += [f"attribute \\{key} {json.dumps(value)}" for key, value in memory.attributes.items()]
        self._lines.append(f"memory width {memory.width} size {memory.depth} \\{memory.name}")
        common = {"MEMID": f'"\\\\{memory.name}"', "WIDTH": memory.width}
        for run, words in memory.rows() if memory.filling is Filling.PRESET or memory.contents else ():
            pins = {
                "ADDR": Literal(run.start, 32),
                "DATA": Literal(words, len(run) * memory.width),
                "EN": Literal((1 << memory.width) - 1, memory.width),
            }
            self._cell("$meminit_v2", common | {"ABITS": 32, "WORDS": len(run), "PRIORITY": 0}, pins)
        unknown, none = f"{memory.width}'x", f"{len(memory.writes)}'{'0' * len(memory.writes)}"
        for at, port in enumerate((*memory.writes, *memory.reads)):
            parameters = common | {"ABITS": port.address.width, "CLK_ENABLE": int(port.clocked)}
            parameters["CLK_POLARITY"] = 1
            wires = {"CLK": "\\clk" if port.clocked else _LOW, "ADDR": port.address, "DATA": port.data}
            if at < len(memory.writes):
                parameters |= {"PORTID": at, "PRIORITY_MASK": 0}
                enables = Join((port.enable,) * memory.width, memory.width)
                self._cell("$memwr_v2", parameters, wires | {"EN": enables})
            else:
                parameters |= dict.fromkeys(("ARST_VALUE", "SRST_VALUE", "INIT_VALUE"), unknown)
                parameters |= {"TRANSPARENCY_MASK": none, "COLLISION_X_MASK": none, "CE_OVER_SRST": 0}
                self._cell("$memrd_v2", parameters, wires | {"EN": port.enable, "ARST": _LOW, "SRST": _LOW})
