"""Choosing one of many values by its number."""

from __future__ import annotations

from collections.abc import Mapping

from .graph import Node


def selected(index: Node, values: Mapping[int, Node]) -> Node:
    """The value whose key is `index`; any value if there is none. Keys are not negative.

    Constants make a table. Otherwise each bit of the index steers one level of multiplexers.
    """
    index, first = index.wrap(max(values).bit_length()), next(iter(values.values()))
    if len(values) == 1:
        return first
    if all(value.constant is not None for value in values.values()):
        return index.lookup([values.get(at, first).parameter for at in range(max(values) + 1)])
    bit = max(values).bit_length() - 1
    high = {at - (1 << bit): value for at, value in values.items() if at >> bit}
    low = {at: value for at, value in values.items() if not at >> bit}
    return index[bit].mux(selected(index, high), selected(index, low)) if low else selected(index, high)


def rotated(values: Mapping[int, Node], amount: Node, count: int, *, back: bool = False) -> dict[int, Node]:
    """The values, moved on or `back` by `amount` in a ring of `count` places.

    Each bit of the amount steers one level of multiplexers. A place that no value comes to may get any.
    """
    places = dict(values)
    for stage in range(amount.width):
        bit, step = amount[stage], -(1 << stage) if back else 1 << stage
        moved = {(at + step) % count: value for at, value in places.items()}
        if bit.constant is None:
            places = moved | {at: bit.mux(moved.get(at, value), value) for at, value in places.items()}
        elif bit.constant:
            places = moved
    return places
