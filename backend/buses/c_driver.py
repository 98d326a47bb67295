"""A C driver for a design that is an AXI4 master. It needs only the address map's header and <stdint.h>."""

from __future__ import annotations

from itertools import combinations

from ...hardware.names import Names
from ..interface import BUS_BYTES, BUS_WIDTH, Interface, Region

_PREAMBLE = """\
/* The driver of {name}, written by tepal. `registers` points at its AXI4-Lite slave.
 * Arrays are given by their addresses on its memory bus, and numbers by their bit patterns.
 * Flush any data cache before a run, and invalidate it afterwards. */
#ifndef {top}_DRIVER_H
#define {top}_DRIVER_H

#include <stdint.h>

#include "{name}.h"

enum {{ {top}_OK, {top}_IS_BUSY, {top}_BAD_ADDRESS, {top}_OVERLAP, {top}_BUS_ERROR }};

/* Waits for the end of the run, and acknowledges it. */
static inline int {name}_wait(volatile uint32_t *registers) {{
  uint32_t status;
  do status = registers[0]; while (status & {top}_BUSY);
  registers[0] = {top}_ACKNOWLEDGE;
  return status & {top}_FAILED ? {top}_BUS_ERROR : {top}_OK;
}}
"""


def _words(region: Region) -> range:
    """The numbers of the registers that hold it."""
    first = region.offset // BUS_BYTES
    return range(first, first + -(-region.width // BUS_WIDTH))


def _declared(region: Region, name: str) -> str:
    count = len(_words(region))
    return f"const uint32_t {name}[{count}]" if count > 2 else f"uint{BUS_WIDTH * count}_t {name}"


def _part(region: Region, name: str, at: int) -> str:
    return f"{name}[{at}]" if len(_words(region)) > 2 else f"(uint32_t)({name} >> {BUS_WIDTH * at})"


def driver(interface: Interface) -> str:
    """The parameters are in the order of the kernel's, and then come the arrays that it returns."""
    name, top = interface.name, interface.name.upper()
    regions = {key: region for region in interface.regions for key in region.keys}
    given = [(port.key, port.name, regions[port.key]) for port in interface.scalars]
    given += [(port.keys[0], port.name, regions[port.register]) for port in interface.externals]
    given.sort(key=lambda each: (each[0][0], len(each[0]), each[0]))
    names = {key: f"{taken.take(wanted)}_" for taken in [Names()] for key, wanted, _ in given}
    parameters = ", ".join(
        ["volatile uint32_t *registers", *(_declared(x, names[key]) for key, _, x in given)]
    )
    lines = [_PREAMBLE.format(name=name, top=top), "/* Starts a run, unless it gives an error. */"]
    lines.append(f"static inline int {name}_start({parameters}) {{")
    spans = {x: (names[x.keys[0]], f"{names[x.keys[0]]} + UINT64_C({x.bytes})") for x in interface.externals}
    for port, (start, end) in spans.items():
        lines.append(f"  if ({start} % {port.size} || {end} > UINT64_C(1) << 32) return {top}_BAD_ADDRESS;")
    for a, b in combinations(spans, 2):
        if a.writes or b.writes:
            lines.append(
                f"  if ({spans[a][0]} < {spans[b][1]} && {spans[b][0]} < {spans[a][1]}) return {top}_OVERLAP;"
            )
    lines.append(f"  if (registers[0] & {top}_BUSY) return {top}_IS_BUSY;")
    for key, _, region in given:
        lines += [
            f"  registers[{word}] = {_part(region, names[key], at)};"
            for at, word in enumerate(_words(region))
        ]
    lines += [f"  registers[0] = {top}_START;", f"  return {top}_OK;", "}"]
    for port in interface.results:
        first = _words(regions[port.key])[0]
        lines += ["", f"/* Word `at` of {port.name}, the lowest first. */"]
        lines += [f"static inline uint32_t {name}_{port.name}(volatile uint32_t *registers, int at) {{"]
        lines += [f"  return registers[{first} + at];", "}"]
    return "\n".join([*lines, "", "#endif", ""])
