"""Choosing lanes, and giving them their ops and their banks."""
