"""Random C kernels, held to gcc."""
