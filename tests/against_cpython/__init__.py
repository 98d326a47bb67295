"""Seeded random Python kernels, held to what CPython makes of them."""
