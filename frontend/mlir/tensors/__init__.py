"""The `tensor` and `linalg` dialects, which become loops over memrefs as they are read."""
