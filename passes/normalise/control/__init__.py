"""Branches and loops of every dialect as structured, counted ones."""
