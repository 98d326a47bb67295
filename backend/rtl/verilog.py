"""Netlists as Verilog-2005 in which every width is explicit and nothing starts as X.

All logic is in continuous assignments, since under SystemVerilog's rules an `always @*` block stays at X
until an input changes. Names made here have a `$` in them, as none in a netlist does.
"""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator, Mapping

from .expressions import TRUE, both, negation
from .netlist import (
    Bits,
    Cell,
    Filling,
    FlipFlops,
    Join,
    Literal,
    Memory,
    MemoryAccess,
    Net,
    Netlist,
    Replication,
    Select,
)

_COLUMNS = 120
_ZEROS = 64  # words to an `initial`, since the time that Yosys takes grows with the square of its length
_SYNTHESIS, _QUARTUS = "TEPAL_SYNTHESIS", "ALTERA_RESERVED_QIS"  # Quartus does not define SYNTHESIS
_MACROS = (
    "`ifdef SYNTHESIS",
    f"`define {_SYNTHESIS}",
    f"`elsif {_QUARTUS}",
    f"`define {_SYNTHESIS}",
    "`endif",
)


def to_verilog(*tops: Netlist) -> str:
    modules = (module for top in tops for module in top.hierarchy())
    return "\n".join("".join(f"{line}\n" for line in _module(module)) for module in modules)


def _module(module: Netlist) -> Iterator[str]:
    yield from (f"// {line}" for line in module.comment.splitlines())
    ports = {name: f"input wire {name}" for name in module.controls}
    for net, output in module.ports.items():
        ports[net.name] = f"{'output' if output else 'input'} {_declaration(module, net)}"
    lines = (
        "".join(f"  {each}\n" for each in _attributes(module.port_attributes.get(name, {}))) + f"  {port}"
        for name, port in ports.items()
    )
    yield from _attributes({"keep_hierarchy": 1} if module.is_kept else {})
    yield from (f"module {module.name} (", ",\n".join(lines), ");")
    sections = [
        [f"localparam {_range(x.width)}{x.name} = {_text(value)};" for x, value in module.tables.items()],
        [f"{_declaration(module, net)};" for net in module.nets],
        [f"assign {_text(target)} = {_text(value)};" for target, value in module.assignments],
    ]
    if module.flip_flops:
        updates = (f"  {_update(each)}" for each in module.flip_flops)
        sections.append(["always @(posedge clk) begin", *updates, "end"])
    if module.memories:
        memories = (list(_memory(memory)) for memory in module.memories)
        sections += [list(_MACROS), *memories, [f"`undef {_SYNTHESIS}"]]
    for instance in module.instances:
        pins = [f"  .{name}({name})," for name in instance.module.controls]
        pins += [f"  .{port}({_text(bits)})," for port, bits in instance.connections.items()]
        sections.append([f"{instance.module.name} {instance.name} (", *pins[:-1], pins[-1][:-1], ");"])
    for at, section in enumerate(filter(None, sections)):
        if at:
            yield ""
        yield from map(_indented, section)
    yield "endmodule"


def _indented(line: str) -> str:
    if len(line) + 2 <= _COLUMNS:
        return line if line.startswith("`") else f"  {line}"
    return textwrap.fill(f"  {line}", _COLUMNS, subsequent_indent=" " * 8, break_long_words=False)


def _range(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""


def _declaration(module: Netlist, net: Net) -> str:
    text = f"{'reg' if net in module.registers else 'wire'} {_range(net.width)}{net.name}"
    initial = module.registers.get(net)
    return text if initial is None else f"{text} = {_text(Literal(initial, net.width))}"


def _update(each: FlipFlops) -> str:
    """A register that keeps its value under some condition is written with an `if`."""
    target, value, enable = each.target, each.value, TRUE
    while isinstance(value, Cell) and value.operator == "?" and target in value.operands[1:]:
        condition, then, otherwise = value.operands
        enable = both(enable, condition if otherwise == target else negation(condition))
        value = then if otherwise == target else otherwise
    update = _when(enable, f"{_text(target)} <= {_text(value)};")
    return f"if (rst) {_text(target)} <= {_text(each.reset)}; else {update}" if each.reset else update


def _when(condition: Bits, statement: str) -> str:
    return statement if condition == TRUE else f"if ({_text(condition)}) {statement}"


def _attributes(attributes: Mapping[str, int | str]) -> list[str]:
    return [f"(* {key} = {json.dumps(value)} *)" for key, value in attributes.items()]


def _for_all_vendors(attributes: Mapping[str, int | str]) -> dict[str, int | str]:
    """Yosys's attributes of a memory, and the same in the words of Vivado and Quartus."""
    spelt, style = dict(attributes), attributes.get("ram_style")
    if style == "logic":
        spelt["rom_style"] = "distributed"
    elif style == "block":
        spelt["rom_style"] = style
    if "no_rw_check" in attributes:
        spelt["rw_addr_collision"] = "no"
        spelt["ramstyle"] = "MLAB, no_rw_check" if style == "distributed" else "no_rw_check"
    return spelt


def _memory(memory: Memory) -> Iterator[str]:
    """Each port is a process, as in the templates of Vivado's guide (UG901) and of Quartus's (683082)."""
    name, zero = memory.name, _text(Literal(0, memory.width))
    if memory.filling is Filling.BENCH:
        yield from _array(memory, memory.depth)
    else:
        yield from _filled(memory)
    writes, clocked = list(memory.writes), [port for port in memory.reads if port.clocked]
    for port in memory.reads:
        data, word = _text(port.data), f"{name}[{_text(port.address)}]"
        read = _when(port.enable, f"{data} <= {word};")
        if not port.clocked:
            yield f"assign {data} = {word};"
        elif memory.filling is Filling.BENCH and memory.depth < 1 << port.address.width:
            inside = Cell("<", (port.address, Literal(memory.depth, port.address.width)), 1)
            guarded = _when(port.enable, f"{data} <= {_text(inside)} ? {word} : {zero};")
            yield from (f"`ifdef {_SYNTHESIS}", _process(read), "`else", _process(guarded), "`endif")
        elif write := next((each for each in writes if each.address == port.address), None):
            writes.remove(write)
            yield from _shared_port(memory, write, data, read)
        else:
            yield _process(read)
    yield from (_process(_when(port.enable, _write(memory, port))) for port in writes)
    if clocked:
        initials = (f"initial {_text(port.data)} = {zero};" for port in clocked)
        yield from (f"`ifndef {_SYNTHESIS}", *initials, "`endif")


def _shared_port(memory: Memory, write: MemoryAccess, data: str, read: str) -> Iterator[str]:
    """Quartus wants a port that writes and reads to give the new word. For Yosys the old one is cheaper."""
    old_word = (_process("begin"), f"  {_when(write.enable, _write(memory, write))}", f"  {read}", "end")
    if "no_rw_check" not in memory.attributes:
        yield from old_word
        return
    yield from (f"`ifdef {_QUARTUS}", _process(f"if ({_text(write.enable)}) begin"))
    yield from (f"  {_write(memory, write)}", f"  {data} <= {_text(write.data)};", f"end else {read}")
    yield from ("`else", *old_word, "`endif")


def _write(memory: Memory, port: MemoryAccess) -> str:
    return f"{memory.name}[{_text(port.address)}] <= {_text(port.data)};"


def _process(statement: str) -> str:
    return f"always @(posedge clk) {statement}"


def _array(memory: Memory, depth: int) -> Iterator[str]:
    yield from _attributes(_for_all_vendors(memory.attributes))
    yield f"reg {_range(memory.width)}{memory.name} [0:{depth - 1}];"


def _filled(memory: Memory) -> Iterator[str]:
    """In simulation a memory has a word at every address, so that a wild read gives no X."""
    zeros: list[range] = []
    rows: dict[range, str] = {}  # the constant that has these words
    for run, words in memory.rows():
        if words:
            rows[run], bits = f"{memory.name}${run.start}", len(run) * memory.width
            yield f"localparam [{bits - 1}:0] {rows[run]} = {bits}'h{words:x};"
        else:
            zeros.append(run)
    padded = max(1 << (memory.depth - 1).bit_length(), 2)
    yield from (f"`ifdef {_SYNTHESIS}", *_array(memory, memory.depth))
    yield from _synthesised_contents(memory, zeros if memory.filling is Filling.PRESET else [], rows)
    yield from ("`else", f"reg {_range(memory.width)}{memory.name} [0:{padded - 1}];")
    yield from _simulated_contents(memory, [*filter(None, [*zeros, range(memory.depth, padded)])], rows)
    yield "`endif"


def _synthesised_contents(memory: Memory, zeros: list[range], rows: dict[range, str]) -> Iterator[str]:
    name, first = memory.name, f"{memory.name}$first"
    if zeros:
        yield f"genvar {first};"
    for run in zeros:
        yield f"generate for ({first} = {run.start}; {first} < {run.stop}; {first} = {first} + {_ZEROS})"
        yield f"begin : {name}${run.start}$zeros integer at;"
        within = f"at < {first} + {_ZEROS} && at < {run.stop}"
        yield f"  initial for (at = {first}; {within}; at = at + 1) {name}[at] = {memory.width}'d0;"
        yield "end endgenerate"
    for run, row in rows.items():
        yield from (f"initial begin : {row}$fill integer at;", f"  {_copy(memory, run, row)}", "end")


def _simulated_contents(memory: Memory, zeros: list[range], rows: dict[range, str]) -> Iterator[str]:
    """A row goes through a variable, as Icarus would build the constant again for each word."""
    name, widest = memory.name, max(map(len, rows), default=0)
    yield f"initial begin : {name}$fill integer at;"
    if rows:
        yield f"  reg [{widest * memory.width - 1}:0] row;"
    for run in zeros:
        yield f"  for (at = {run.start}; at < {run.stop}; at = at + 1) {name}[at] = {memory.width}'d0;"
    for run, row in rows.items():
        part = "" if len(run) == widest else f"[{len(run) * memory.width - 1}:0]"
        yield f"  row{part} = {row}; {_copy(memory, run, 'row')}"
    yield "end"


def _copy(memory: Memory, run: range, row: str) -> str:
    word = f"{row}[at * {memory.width} +: {memory.width}]"
    return f"for (at = 0; at < {len(run)}; at = at + 1) {memory.name}[{run.start} + at] = {word};"


def _text(bits: Bits) -> str:
    match bits:
        case Literal(value, width):
            return f"{width}'d{value}" if value < 1 << 12 else f"{width}'h{value:x}"
        case Select(net, low, width):
            if width == net.width:
                return net.name
            return f"{net.name}[{low}]" if width == 1 else f"{net.name}[{low + width - 1}:{low}]"
        case Replication(bit, width):
            return f"{{{width}{{{_text(bit)}}}}}"
        case Join(parts):
            return f"{{{', '.join(map(_text, reversed(parts)))}}}"
        case Cell("[]", (table, index)):
            return f"{_text(table)}[{_text(index)}]"
        case Cell("?", (condition, then, otherwise)):
            return f"{_operand(condition)} ? {_operand(then)} : {_operand(otherwise)}"
        case Cell(operator, (only,)):
            return f"{operator}({_text(only)})" if isinstance(only, Cell) else operator + _text(only)
        case Cell(">>>", (shifted, amount)):
            return f"$signed({_text(shifted)}) >>> {_operand(amount)}"
        case Cell(operator, operands, _, True):
            return f" {operator} ".join(f"$signed({_text(operand)})" for operand in operands)
        case Cell(operator, operands):
            return f" {operator} ".join(_operand(operand, operator) for operand in operands)


def _operand(bits: Bits, within: str = "") -> str:
    text = _text(bits)
    if not isinstance(bits, Cell) or bits.operator in ("~", "[]"):
        return text
    if bits.signed and bits.operator in ("*", ">>>"):  # or its neighbour would make it unsigned
        return f"$unsigned({text})"
    chained = bits.operator == within and within in ("&", "|", "^") and len(bits.operands) == 2
    return text if chained else f"({text})"
