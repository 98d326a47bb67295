"""C built by the system's compiler: a kernel as a standard, and the user's test bench."""
