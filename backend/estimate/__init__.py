"""A design's cycles and area, from its schedule alone."""

from .area import Area, inventory
from .cycles import Cycles, Words, cycles, fixed_cycles, least_cycles
from .families import FAMILIES

__all__ = ["FAMILIES", "Area", "Cycles", "Words", "cycles", "fixed_cycles", "inventory", "least_cycles"]
