"""A design as Amaranth modules, Verilog and RTLIL."""
