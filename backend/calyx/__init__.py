"""A design as a Calyx program."""

from .program import Program, program

__all__ = ["Program", "program"]
