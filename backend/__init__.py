"""IR to a scheduled design, and from there to Amaranth, Verilog and Calyx."""
