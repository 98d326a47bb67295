"""Random kernels of whole-array expressions, against NumPy."""
