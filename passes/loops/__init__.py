"""Choosing the order of loops and the loops that get lanes."""
