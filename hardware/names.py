"""Identifiers that are safe in Verilog, SystemVerilog, Calyx, C and Python alike."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Iterable

_VERILOG = """
accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before begin bind
bins binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle checker class clocking cmos config
const constraint context continue cover covergroup coverpoint cross deassign default defparam design disable
dist do edge else end endcase endchecker endclass endclocking endconfig endfunction endgenerate endgroup
endinterface endmodule endpackage endprimitive endprogram endproperty endsequence endspecify endtable endtask
enum event eventually expect export extends extern final first_match for force foreach forever fork forkjoin
function generate genvar global highz0 highz1 if iff ifnone ignore_bins illegal_bins implements implies import
incdir include initial inout input inside instance int integer interconnect interface intersect join join_any
join_none large let liblist library local localparam logic longint macromodule matches medium modport module
nand negedge nettype new nexttime nmos nor noshowcancelled not notif0 notif1 null or output package packed
parameter pmos posedge primitive priority program property protected pull0 pull1 pulldown pullup
pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase randsequence rcmos real realtime ref reg
reject_on release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime
s_until s_until_with scalared sequence shortint shortreal showcancelled signed small soft solve specify
specparam static string strong strong0 strong1 struct super supply0 supply1 sync_accept_on sync_reject_on
tagged task this throughout time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior trireg
type typedef union unique unique0 unsigned until until_with untyped use uwire var vectored virtual void wait
wait_order wand weak weak0 weak1 while wildcard wire with within wor xnor xor bool wone wreal mailbox process
semaphore table
"""
_CALYX = "cells comb component control empty go group invoke par reset seq wires"
_C = """
auto catch char delete double explicit false float friend goto inline long mutable namespace operator private
public register short sizeof switch template throw true typename using volatile
"""
_OWN = "busy clk done rst start elaborate metadata signature"  # our ports, and what a Component has
_RESERVED = frozenset(f"{_VERILOG} {_CALYX} {_C} {_OWN}".split()) | frozenset(keyword.kwlist)

_LONGEST = 64  # tools shorten or refuse much longer names, once a hierarchy is prefixed
_PLAIN = re.compile("[A-Za-z](?:_?[A-Za-z0-9])*")


def identifier(text: str) -> str:
    """`text` in ASCII letters, digits and single underscores, starting with a letter."""
    if len(text) <= _LONGEST and _PLAIN.fullmatch(text):
        return text
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    plain = "".join(c if c.isascii() else f"u{ord(c):x}" for c in letters)
    name = "_".join(re.findall("[A-Za-z0-9]+", plain))[:_LONGEST].rstrip("_")
    return name if name[:1].isalpha() else f"v{name}"


class Names:
    """Hands out identifiers, none twice, none reserved and none of those already `taken`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {*_RESERVED, *taken}
        self._counts: dict[str, int] = {}

    def take(self, wanted: str, suffixes: Iterable[str] = ()) -> str:
        """A name like `wanted`, that is also free with each of `suffixes` added."""
        name = stem = identifier(wanted)
        suffixes = ("", *suffixes)
        while any(name + suffix in self._taken for suffix in suffixes):
            self._counts[stem] = self._counts.get(stem, 0) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.update(name + suffix for suffix in suffixes)
        return name
