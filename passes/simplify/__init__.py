"""Passes that leave the same loops with fewer or cheaper ops."""
