"""Hardware apart from loops and memrefs: the dataflow graph, arithmetic, scheduling and storage."""
