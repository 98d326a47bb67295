"""Predicates: what must hold for an op to take effect."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from math import gcd
from operator import and_

from ...hardware.graph import Graph, Kind, Node


@dataclass(frozen=True)
class Fact:
    """`key` has `value`, modulo any `modulus`, exactly when `bit` is set."""

    key: Node
    value: int
    bit: Node = field(compare=False)
    modulus: int = 0
    switches: bool = field(default=False, compare=False)  # whether it is a case of an index
    late: bool = field(default=False, compare=False)  # whether it may depend on loaded data

    def contradicts(self, other: Fact) -> bool:
        gap, modulus = self.value - other.value, gcd(self.modulus, other.modulus)
        return self.key is other.key and bool(gap % modulus if modulus else gap)

    @staticmethod
    def that(bit: Node, *, late: bool = False) -> Fact:
        negated = bit.kind is Kind.XOR and bit.operands[1].constant == 1
        return Fact(bit.operands[0], 0, bit, late=late) if negated else Fact(bit, 1, bit, late=late)


@dataclass(frozen=True)
class Guard:
    """A conjunction of facts."""

    facts: tuple[Fact, ...] = ()

    def also(self, *facts: Fact) -> Guard:
        return Guard((*self.facts, *facts))

    def bit(self, graph: Graph) -> Node:
        return reduce(and_, (fact.bit for fact in self.facts)) if self.facts else graph.node(1)

    def excludes(self, other: Guard) -> bool:
        return any(a.contradicts(b) for a in self.facts for b in other.facts if a.key is b.key)

    def switches_from(self, other: Guard) -> bool:
        """Whether the two are different cases of an index."""
        return Guard(tuple(fact for fact in self.facts if fact.switches)).excludes(other)

    def for_loading(self) -> Guard:
        """A load that moves over the banks does not wait for data, and so can share a port with its peers."""
        moves = any(fact.switches for fact in self.facts)
        return Guard(tuple(fact for fact in self.facts if not (moves and fact.late)))

    def implies(self, other: Guard) -> bool:
        return all(fact in self.facts for fact in other.facts)

    def common(self, others: Iterable[Guard]) -> Guard:
        """The facts that hold whichever of the guards does."""
        guards = list(others)
        return Guard(tuple(fact for fact in self.facts if all(fact in guard.facts for guard in guards)))

    def beyond(self, known: Guard) -> Guard:
        return Guard(tuple(fact for fact in self.facts if fact not in known.facts))
