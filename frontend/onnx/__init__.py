"""ONNX models. Each operator is a few lines of NumPy, which build IR when they are given traced arrays."""
