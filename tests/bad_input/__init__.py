"""Damaged, oversized and oddly placed files, and interrupted runs, through the command line."""
