"""NumPy's operations on whole arrays: its rules of types and shapes, on top of `frontend/arrays`."""
