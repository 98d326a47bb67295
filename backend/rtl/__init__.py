"""A design as Amaranth components, and those as Verilog and RTLIL.

The hardware is described once, as entities: a `Task` holds pipelines, host ports, units and banks, and a
`Core` holds several tasks and their channels.
`elaboration` reads entities into a `netlist`, which `verilog` and `rtlil` print.
"""

from .core import Core, native
from .elaboration import elaborate
from .netlist import Netlist
from .parts import unit_verilog
from .rtlil import to_rtlil
from .task import Task
from .verilog import to_verilog

__all__ = ["Core", "Netlist", "Task", "elaborate", "native", "to_rtlil", "to_verilog", "unit_verilog"]
