"""The ONNX package's own cases for each operator."""
