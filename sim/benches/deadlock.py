"""Tasks that wait for each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise


@dataclass(frozen=True)
class Wait:
    """While the output `probe` is high, `task` cannot go on until `other` uses the channel between them."""

    probe: str
    task: str
    other: str
    channel: str
    depth: int
    writes: bool  # whether it waits for room, and not for an item

    def __str__(self) -> str:
        if self.writes:
            return f"{self.task} waits to put into '{self.channel}', which is full at depth {self.depth}"
        return f"{self.task} waits to get from '{self.channel}', which is empty"


def deadlock(waits: Sequence[Wait]) -> str | None:
    """The description of a cycle among the waits, if there is one."""
    sorter = TopologicalSorter[str]()
    for wait in waits:
        sorter.add(wait.other, wait.task)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = [next(x for x in waits if (x.task, x.other) == pair) for pair in pairwise(error.args[1])]
        full = " or ".join(f"'{wait.channel}'" for wait in cycle if wait.writes)
        return f"the design is deadlocked: {'; '.join(map(str, cycle))}" + f". Make {full} deeper" * bool(
            full
        )
    return None
