"""IR to IR: the optimisations, and the analyses they share."""
