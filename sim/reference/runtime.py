"""What the translated program calls while it runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any

from xdsl.ir import Operation, SSAValue

from ...backend.estimate.series import length
from ...ir.errors import TepalError, place_of
from ...ir.types import element_type
from .races import Races
from .storage import View, zero


class Fault(Exception):
    """The kernel did something that has no meaning. `Transcript.call` finds the op at fault."""


class BoundsFault(Fault):
    def __init__(self, message: str, array: SSAValue, indices: Sequence[int]) -> None:
        super().__init__(message)
        self.array, self.indices = array, indices


class FaultError(TepalError):
    """The run was stopped by `fault`."""

    fault: Exception | None = None


class StepLimitError(TepalError):
    """The run was given up: it is endless, or very long."""

    @staticmethod
    def of(loop: Operation, limit: int, advice: str) -> StepLimitError:
        return StepLimitError(
            f"this loop takes the run past its limit of {limit:,} iterations; {advice}", loop
        )


def describe(memref: SSAValue, indices: Sequence[int]) -> str:
    return f"%{memref.name_hint}{list(indices)}" if memref.name_hint else f"element {list(indices)}"


def shape_text(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes))


def out_of_bounds(memref: SSAValue, view: View, indices: Sequence[int]) -> Fault:
    message = f"{describe(memref, indices)} is out of bounds: the array's shape is {shape_text(view.sizes)}"
    return BoundsFault(message, memref, indices)


def span(lower: int, upper: int, step: int) -> range:
    if step < 1:
        raise Fault(f"the step of this loop is {step}; it must be positive")
    return range(lower, upper, step)


def _points(ranges: Sequence[range]) -> Iterable[tuple[int, ...]]:
    """As `itertools.product`, which would first copy the ranges."""
    return ((*outer, last) for outer in _points(ranges[:-1]) for last in ranges[-1]) if ranges else [()]


class Run:
    """The counts and warnings of one run."""

    def __init__(self, max_steps: int) -> None:
        self.steps = self.iterations = 0
        self.warnings: dict[Operation, str] = {}
        self.races = Races()
        self._limit = max_steps

    def count(self, loop: Operation, innermost: bool, iterations: int = 1) -> None:
        self.steps += innermost * iterations
        self.iterations += iterations
        if self.iterations > self._limit:
            raise StepLimitError.of(loop, self._limit, "does it end on this data?")

    def over(self, loop: Operation, innermost: bool, values: range) -> range:
        self.count(loop, innermost, length(values))
        return values

    def over_all(self, loop: Operation, innermost: bool, *ranges: range) -> Iterable[tuple[int, ...]]:
        iterations = prod(map(length, ranges))
        self.count(loop, innermost, iterations)
        return _points(ranges) if iterations else []

    def unwritten(self, op: Operation, memref: SSAValue, indices: Sequence[int]) -> Any:
        """What a read of memory that was never written gives."""
        if op not in self.warnings:
            what = f"{describe(memref, indices)} is read, but was never written; it counts as 0"
            self.warnings[op] = f"{place_of(op) or 'tepal'}: warning: {what}"
        return zero(element_type(memref.type))
