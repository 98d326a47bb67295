"""A kernel's inputs and outputs: as arrays, as bits and in files."""
