"""C to IR, through libclang."""
