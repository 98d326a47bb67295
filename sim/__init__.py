"""Running kernels: the reference execution, the simulators and data files."""
