"""The ports of a design, as its callers see them.

Beside the ports below, a design has `clk`, a synchronous active-high `rst`, and:

- `start` (in): sampled at a rising edge while `busy` is low. The scalar arguments are taken at that edge.
- `busy` (out): high from that edge until `done` rises.
- `done` (out): high for one cycle when the run is over. Scalar results then hold until the next `start`.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod


@dataclass(frozen=True)
class ScalarPort:
    """A scalar argument or result: the port `name`, carrying the value's bits."""

    name: str
    key: str  # "arg2" or "result0"
    width: int


@dataclass(frozen=True)
class ArrayPort:
    """The host port of an array: flat and row-major, whatever the banking.

    It takes one access a cycle, and ignores those made while `busy` or past the end.
    Inputs: `<name>_en`, `<name>_we`, `<name>_addr`, `<name>_wdata`. A read's `<name>_rdata` is there,
    with `<name>_rvalid` high, `latency` cycles after the cycle that had `<name>_en` high. A `start` that
    comes sooner than that after an access waits for it.
    """

    name: str
    keys: tuple[str, ...]  # all that name this memory, as "arg0" and "result1" for a returned argument
    shape: tuple[int, ...]
    width: int
    latency: int

    @property
    def words(self) -> int:
        return prod(self.shape)

    @property
    def address_width(self) -> int:
        return max((self.words - 1).bit_length(), 1)


@dataclass(frozen=True)
class Interface:
    name: str  # of the top module
    scalars: tuple[ScalarPort, ...]
    results: tuple[ScalarPort, ...]
    arrays: tuple[ArrayPort, ...]
