"""Whole-array operations, which the NumPy, tensor and ONNX front ends share.

A view (`views.py`) only changes indices. Any other operation defines a temporary array by a loop nest that
gives each element once (`program.py`). When a function is complete, copies are dropped (`copies.py`), and
each definition moves to where its elements are read, if that is right and saves work (`fusion.py`).
"""
