"""Branches and loops, and the values that pass through them."""
