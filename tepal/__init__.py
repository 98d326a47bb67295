"""High-level synthesis: loop kernels to pipelined, banked, verified hardware."""
