"""Holding a parallel loop to its claim that no iteration depends on another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from xdsl.ir import Operation, SSAValue

from ...ir import marks
from ...ir.dialects import affine, scf
from ...ir.errors import place_of
from .storage import View

_Use = tuple[Any, Operation]  # an iteration, and its access


class Race(Exception):
    """Two iterations of a parallel loop conflict, at the access that is running."""


def is_checked(op: Operation) -> bool:
    """Whether `op` is a parallel loop as its author wrote it. Passes mark those that they have taken over."""
    is_parallel = isinstance(op, affine.ParallelOp | scf.ParallelOp | scf.ForallOp)
    return is_parallel and marks.INDEPENDENT not in op.attributes and marks.LANE_LOOP not in op.attributes


@dataclass
class _Loop:
    """One run of a parallel loop, with the first iteration that read, and that wrote, each word."""

    op: Operation
    iteration: Any = None
    reads: dict[tuple[int, int], _Use] = field(default_factory=dict[tuple[int, int], _Use])
    writes: dict[tuple[int, int], _Use] = field(default_factory=dict[tuple[int, int], _Use])
    arrays: dict[int, object] = field(default_factory=dict[int, object])  # kept, so that no id is used again


class Races:
    """Iterations may write the same value to a word that no other reads. Atomic updates are not watched."""

    def __init__(self) -> None:
        self.running: list[_Loop] = []

    def over(self, op: Operation, iterations: Iterable[Any]) -> Iterator[Any]:
        self.running.append(loop := _Loop(op))
        for loop.iteration in iterations:
            yield loop.iteration
        self.running.pop()

    def touch(
        self, op: Operation, array: SSAValue, view: View, indices: Sequence[int], stored: Any = None
    ) -> None:
        """Before a store of `stored`, or else a load."""
        address = view.offset + sum(
            index * stride for index, stride in zip(indices, view.strides, strict=True)
        )
        word, is_store = (id(view.words), address), stored is not None
        for loop in self.running:
            loop.arrays[word[0]] = view.words
            (loop.writes if is_store else loop.reads).setdefault(word, (loop.iteration, op))
            read, written = loop.reads.get(word), loop.writes.get(word)
            if is_store and read and read[0] != loop.iteration:
                raise _race(loop, array, indices, read, "reads", "writes")
            if (
                written
                and written[0] != loop.iteration
                and not (is_store and repr(stored) == repr(view.words[address]))
            ):
                raise _race(loop, array, indices, written, "writes", "writes" if is_store else "reads")


def _race(loop: _Loop, array: SSAValue, indices: Sequence[int], earlier: _Use, did: str, does: str) -> Race:
    counters = loop.op.regions[0].block.args

    def named(iteration: Any) -> str:
        numbers = iteration if isinstance(iteration, tuple) else (iteration,)
        pairs = zip(counters, numbers, strict=False)
        return ", ".join(
            f"{counter.name_hint} = {n}" if counter.name_hint else str(n) for counter, n in pairs
        )

    def line(op: Operation) -> str:
        return f"line {place.line if (place := place_of(op)) else '?'}"

    word = f"{array.name_hint}{list(indices)}" if array.name_hint else f"element {list(indices)}"
    return Race(
        f"the loop at {line(loop.op)} is declared parallel, but its iterations conflict: iteration"
        f" {named(earlier[0])} {did} {word} at {line(earlier[1])}, and iteration {named(loop.iteration)}"
        f" {does} it here; make it an ordinary loop, or give each iteration words of its own"
    )
