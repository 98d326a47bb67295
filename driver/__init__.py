"""The flow from source to results, its settings and the command line."""
