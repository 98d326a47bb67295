"""Rewrites of a finished graph that make it smaller or its recurrences shorter. None changes a value."""
