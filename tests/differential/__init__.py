"""Random kernels, run through every pass and as hardware, against the reference run and LLVM."""
