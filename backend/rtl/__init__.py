"""A design as Amaranth modules, Verilog and RTLIL."""

from .text import rtlil, to_verilog, unit_verilog, verilog
from .top import Accelerator

__all__ = ["Accelerator", "rtlil", "to_verilog", "unit_verilog", "verilog"]
