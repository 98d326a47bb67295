"""Arrays that are too large for the chip: tiles of them, and requests to the memory that holds them."""
