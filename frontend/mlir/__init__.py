"""MLIR text to verified IR."""
