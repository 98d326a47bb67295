"""Choosing lanes, unrolling and folding for a whole function, to meet a budget of cycles or of area."""
