"""A design as Amaranth modules, Verilog and RTLIL."""

from .text import rtlil, unit_verilog, verilog
from .top import Accelerator
from .translation import to_verilog

__all__ = ["Accelerator", "rtlil", "to_verilog", "unit_verilog", "verilog"]
