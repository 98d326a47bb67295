"""Where a design's registers and arrays are on the AXI4-Lite bus, and the C header that says so."""

from __future__ import annotations

from dataclasses import replace

from ...hardware.names import Names
from ..interface import Interface, Region

CONTROL = Region("control", (), (), 2, offset=0, writable=True)
IRQ_ENABLE = Region("irq_enable", (), (), 1, offset=4, writable=True)

# The bits of `control`, when written and when read.
START, ACKNOWLEDGE = 0, 1
BUSY, DONE, FAILED = 0, 1, 2
_BITS = {"START": START, "ACKNOWLEDGE": ACKNOWLEDGE, "BUSY": BUSY, "DONE": DONE}


def mapped(core: Interface) -> Interface:
    """The interface that has all of the design behind the bus. Regions keep the names of their ports."""
    unplaced = [
        Region(p.name, (p.key,), (), p.width, 0, p in core.scalars) for p in core.scalars + core.results
    ]
    unplaced += [Region(p.name, p.keys, p.shape, p.width, 0, True) for p in core.arrays]
    regions = [CONTROL, IRQ_ENABLE]
    for region in sorted(unplaced, key=lambda region: region.size):
        end = regions[-1].offset + regions[-1].size
        regions.append(replace(region, offset=end + -end % region.size))
    return replace(core, regions=tuple(regions))


def header(interface: Interface) -> str:
    top, last, names = interface.name.upper(), interface.regions[-1], Names()
    lines = [
        f"/* The AXI4-Lite address map of {interface.name}, written by tepal.",
        " * Element i, counted row-major, is at OFFSET + i * STRIDE bytes, low word first. */",
        f"#ifndef {top}_H",
        f"#define {top}_H",
        "",
        f"#define {top}_SIZE {last.offset + last.size:#x}u",
        "",
        "/* Write START or ACKNOWLEDGE to the control register; read BUSY and DONE from it. */",
        *(f"#define {top}_{name} {1 << bit:#x}u" for name, bit in _BITS.items()),
    ]
    if interface.bus_bits:
        lines.append(f"#define {top}_FAILED {1 << FAILED:#x}u /* read: the memory answered with an error */")
    for region in interface.regions:
        name = names.take(region.name.upper())
        shape = "".join(f"[{size}]" for size in region.shape)
        remarks = [region.name + shape, *region.keys, *["read only"] * (not region.writable)]
        values = {"OFFSET": f"{region.offset:#x}"}
        if region.keys:
            values |= {"COUNT": region.words, "STRIDE": region.stride, "BITS": region.width}
        lines += ["", f"/* {', '.join(remarks)} */"]
        lines += [f"#define {top}_{name}_{part} {value}u" for part, value in values.items()]
    return "\n".join([*lines, "", "#endif", ""])
