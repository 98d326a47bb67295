"""Balanced trees of an associative operation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def tree(combine: Callable[[T, T], T], items: Sequence[T]) -> T:
    """Combine neighbours pairwise, for the least depth."""
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return combine(tree(combine, items[:half]), tree(combine, items[half:]))
