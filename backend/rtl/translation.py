"""RTLIL to Verilog through Yosys, mended so that simulators and synthesis agree with Amaranth."""

from __future__ import annotations

import re

from amaranth._toolchain.yosys import find_yosys

from .parts import Filling

# Yosys would declare these `signed`, and then write an unsigned comparison or sum of two as a signed one.
_SIGNED_WIRE = re.compile(r"^(  wire .*) signed(?= )", re.MULTILINE)
# Yosys would write a line for each word. A loop takes their place.
_ZEROS = re.compile(r"  cell \$meminit_v2 .*\n(?:    .*\n)*?    connect \\DATA \d+'0*\n(?:    .*\n)*  end\n")
_MEMORY = re.compile(r"^(  reg (?:\[\d+:0\] )?(\w+)) \[(\d+):0\];\n(?=(  initial)?)", re.MULTILINE)
_READ_REGISTER = re.compile(r"^  reg (?:\[\d+:0\] )?(_\d+_);\n", re.MULTILINE)

_DECLARATIONS = """\
`ifdef SYNTHESIS
{declaration} [{last}:0];
{zeros}`else
{declaration} [{top}:0];
  integer {name}_at;
  initial for ({name}_at = {first}; {name}_at <= {top}; {name}_at = {name}_at + 1) {name}[{name}_at] = 0;
`endif
"""
# In rows, since the time that Yosys takes over one `initial` grows with the square of its length.
_SYNTHESISED_ZEROS = """\
  genvar {name}_row;
  generate for ({name}_row = 0; {name}_row <= {last}; {name}_row = {name}_row + 64) begin : {name}_zeros
    integer at;
    initial for (at = {name}_row; at < {name}_row + 64 && at <= {last}; at = at + 1) {name}[at] = 0;
  end endgenerate
"""
_CLEARED = "\\g<0>`ifndef SYNTHESIS\n  initial \\1 = 0;\n`endif\n"


def to_verilog(rtlil: str) -> str:
    """Verilog in which nothing starts as X.

    All logic becomes continuous assignments, since under SystemVerilog's rules an `always @*` block stays
    at X until an input changes.
    """
    text = _SIGNED_WIRE.sub(r"\1", _ZEROS.sub("", rtlil))
    script = f"read_rtlil <<tepal_rtlil\n{text}\ntepal_rtlil\n"
    script += "proc -norom; memory_collect; write_verilog -norename"
    verilog = find_yosys(lambda version: version >= (0, 40)).run(["-q", "-"], script, ignore_warnings=True)
    return _READ_REGISTER.sub(_CLEARED, _MEMORY.sub(_declare, verilog))


def _declare(memory: re.Match[str]) -> str:
    """In simulation a memory has a word at every address, so that a wild read gives no X."""
    declaration, name, last, has_contents = memory.groups()
    if name == Filling.BENCH.value:
        return memory[0]
    needs_zeros = name.startswith(Filling.PRESET.value) and not has_contents
    return _DECLARATIONS.format(
        declaration=declaration,
        name=name,
        last=last,
        zeros=_SYNTHESISED_ZEROS.format(name=name, last=last) if needs_zeros else "",
        first=int(last) + 1 if has_contents else 0,
        top=(1 << int(last).bit_length()) - 1,
    )
