"""The part of a pipeline that decides how long things take, run in software an iteration at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...hardware.graph import MEANING, Kind, Node, reachable, wrapped
from ...hardware.scheduling.problem import Problem
from ...hardware.storage import Bank, Register

# These can leave their span where a promise of `Node.within` is broken; the hardware then drops bits.
_GROWING = (Kind.ADD, Kind.SUB, Kind.MUL, Kind.CAT, Kind.SHL)


class Exhausted(Exception):
    """Counting the cycles takes more effort than it was given."""


@dataclass
class Effort:
    """The work that may still be done, in evaluations of a node."""

    left: int

    def spend(self, amount: int) -> None:
        self.left -= amount
        if self.left < 0:
            raise Exhausted


@dataclass(frozen=True)
class State:
    """What lasts from one pipeline to the next. Both give a first value for whatever is missing."""

    registers: dict[Register, int]
    banks: Mapping[Bank, list[int]]


class Machine:
    """Runs a graph's `done` output and some of its effects, with only the nodes that those need."""

    def __init__(self, problem: Problem, effects: Sequence[Node], state: State) -> None:
        cone = set(reachable(effects))
        if any(node.kind is Kind.POP for node in cone):  # What another task sends is not known here.
            raise Exhausted
        nodes = [node for node in problem.nodes if node in cone]
        self._state, self._known = state, {}
        self._reads = [node.parameter for node in nodes if node.kind is Kind.READ]
        self._is_pure = not any(node.kind in (Kind.LOAD, Kind.STORE, Kind.WRITE) for node in nodes)
        self._cost = sum(node.parameter.graph.size if node.kind is Kind.CALL else 1 for node in nodes)
        names: dict[str, Any] = {"deque": deque, "registers": state.registers}
        exec(_source(problem, nodes, self._meaning, names), names)
        self._run: Callable[[int], int] = names["run"]

    def run(self, effort: Effort) -> int:
        """The iterations of one run."""
        key = tuple(self._state.registers[register] for register in self._reads)
        if not (self._is_pure and key in self._known):
            self._known[key] = self._run(effort.left // self._cost + 1)
            effort.spend(self._known[key] * self._cost)
        return self._known[key]

    def _meaning(self, node: Node, written: dict[Register, int]) -> Callable[..., Any]:
        given, state = node.parameter, self._state
        if node.kind in _GROWING:
            exact, width, signed = partial(MEANING[node.kind], given), node.width, node.span.signed
            return lambda a, b: wrapped(exact(a, b), width, signed)
        if node.kind in MEANING:
            return partial(MEANING[node.kind], given)
        makers: dict[Kind, Callable[[], Callable[..., Any]]] = {
            Kind.CALL: lambda: given.evaluate,
            Kind.READ: lambda: partial(state.registers.__getitem__, given),
            Kind.LOAD: lambda: state.banks[given].__getitem__,
            Kind.STORE: lambda: partial(_store, state.banks[given], given.width),
            Kind.WRITE: lambda: lambda enable, value: enable and written.update({given: value}),
            Kind.OUTPUT: lambda: bool,
        }
        return makers[node.kind]()


def _store(words: list[int], width: int, address: int, value: int, enable: int) -> None:
    if enable:
        words[address] = wrapped(value, width, False)


def _source(
    problem: Problem,
    nodes: Sequence[Node],
    meaning: Callable[[Node, dict[Register, int]], Callable[..., Any]],
    names: dict[str, Any],
) -> str:
    """Python for `run(limit)`, which calls the `names` that this adds. Registers change as it returns."""
    names["written"] = written = {}
    before, each, memory = ["written.clear()"], [], {}
    for node in nodes:
        operands = []
        for source, distance in problem.sources[node]:
            memory[source] = max(memory.get(source, 0), distance)
            operands.append(f"past{source.serial}[{-distance}]" if distance else f"v{source.serial}")
        if node.kind is Kind.INPUT:
            each.append(f"v{node.serial} = int(count == 1)")
            continue
        names[f"f{node.serial}"] = meaning(node, written)
        target = "done" if node.kind is Kind.OUTPUT else f"v{node.serial}"
        is_invariant = node in problem.invariant and node.kind is not Kind.STORE
        (before if is_invariant else each).append(f"{target} = f{node.serial}({', '.join(operands)})")
    for source, distance in memory.items():
        if distance:
            before.append(f"past{source.serial} = deque([0] * {distance}, {distance})")
            each.append(f"past{source.serial}.append(v{source.serial})")
    loop = ["for count in range(1, limit + 1):", *(f" {line}" for line in [*each, "if done: break"])]
    return "\n ".join(["def run(limit):", *before, *loop, "registers.update(written)", "return count"])
