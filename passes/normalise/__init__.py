"""Passes that bring any accepted input to one form."""
