"""Comparisons, minima and maxima."""

from __future__ import annotations

from ...graph import Node
from .formats import Float

# `arith.cmpf`'s predicates, by the relations for which each holds; "?" is unordered.
PREDICATES = {
    "false": "",
    "oeq": "=",
    "ogt": ">",
    "oge": ">=",
    "olt": "<",
    "ole": "<=",
    "one": "<>",
    "ord": "<=>",
    "ueq": "?=",
    "ugt": "?>",
    "uge": "?>=",
    "ult": "?<",
    "ule": "?<=",
    "une": "?<>",
    "uno": "?",
    "true": "?<=>",
}


def _before(a: Float, b: Float) -> Node:
    """Whether `a` comes first, with -0 before +0. Either answer if they are the same."""
    return (a.magnitude < b.magnitude).mux(~b.sign, a.sign)


def compare(a: Float, b: Float, relations: str) -> Node:
    node = a.bits.graph.node
    equal = a.bits.eq(b.bits) | (a.is_zero & b.is_zero)
    unordered = a.is_nan | b.is_nan
    when_decided = unordered.mux(node("?" in relations), node("=" in relations))
    return (unordered | equal).mux(when_decided, _before(a, b).mux("<" in relations, ">" in relations))


def extreme(a: Float, b: Float, *, largest: bool, nan_wins: bool) -> Node:
    takes_a, takes_b = (a.is_nan, b.is_nan) if nan_wins else (b.is_nan, a.is_nan)
    return (takes_a | (~takes_b & (_before(a, b) ^ largest))).mux(a.bits, b.bits)
