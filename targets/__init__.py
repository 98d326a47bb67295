"""The FPGA families. Each is one file here, and one entry in `FAMILIES`."""

from dataclasses import fields

from ..ir.errors import Place, TepalError
from .ecp5 import ECP5
from .family import Area, Family
from .ice40 import ICE40
from .ultrascale import ULTRASCALE
from .xilinx import XILINX

FAMILIES = {family.name: family for family in (ECP5, ICE40, XILINX, ULTRASCALE)}
RESOURCES = tuple(field.name for field in fields(Area))
DEFAULT = ECP5


def family_named(device: str, place: Place | None = None) -> Family:
    if device not in FAMILIES:
        raise TepalError(f"expected a device among {', '.join(FAMILIES)}, got {device!r}", place)
    return FAMILIES[device]
