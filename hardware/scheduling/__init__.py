"""Giving each node of a graph its stage, its port and its unit."""
