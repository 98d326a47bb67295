"""From a kernel and a budget to the best design."""
