"""Typed Python functions to IR, with the meaning that Python and NumPy give them."""
