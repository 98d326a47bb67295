"""Standard ways to connect a design: AXI4-Lite, AXI4-Stream, and plain RAM ports."""
