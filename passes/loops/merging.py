"""Treating like statements as one, where their iterations together make a convex whole.

LU factorisation updates the words left of the diagonal in one nest, and the rest in another. As one
statement they can run as one long pipeline, in an order that neither has alone.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from xdsl.ir import SSAValue

from ..analysis.likeness import Likeness
from ..analysis.linear import Linear
from ..analysis.polyhedra import relation
from .statements import Dependence, Statement

_MAX_LOOPS = 4  # around a statement; all the ways to match them with another's are tried


def merged(
    statements: Sequence[Statement], dependences: Sequence[Dependence], private: Collection[SSAValue]
) -> tuple[list[Statement], list[Dependence]] | None:
    """None if no two are alike. Statements that use a `private` memory stay apart."""
    hosts: dict[Statement, Statement] = {}  # each deepest one of its kind, as it has grown
    homes: dict[Statement, tuple[Statement, Any]] = {}  # of the others, with their iterations there
    likeness = Likeness()
    for statement in sorted(statements, key=lambda each: -len(each.counters)):
        alone = len(statement.counters) > _MAX_LOOPS or any(a.memory in private for a in statement.accesses)
        for host, whole in () if alone else hosts.items():
            if (found := _embedding(statement, whole, likeness)) is not None:
                places, domain = found
                hosts[host] = replace(whole, domain=domain, parts=(*(whole.parts or [host]), statement))
                homes[statement] = host, places
                break
        else:
            hosts[statement] = statement
    if not homes:
        return None

    def moved(dependence: Dependence) -> Dependence:
        first, second, pairs = dependence.first, dependence.second, dependence.pairs
        if first in homes:
            first, places = homes[first]
            pairs = pairs.apply_domain(places)
        if second in homes:
            second, places = homes[second]
            pairs = pairs.apply_range(places)
        return Dependence(hosts[first], hosts[second], pairs, dependence.gathering)

    return sorted(hosts.values(), key=lambda each: each.position), _united([*map(moved, dependences)])


def _united(dependences: Sequence[Dependence]) -> list[Dependence]:
    found: dict[tuple[Statement, Statement, bool], Any] = {}
    for each in dependences:
        key = each.first, each.second, each.gathering
        found[key] = found[key].union(each.pairs).coalesce() if key in found else each.pairs
    return [Dependence(first, second, pairs, gathers) for (first, second, gathers), pairs in found.items()]


def _embedding(guest: Statement, host: Statement, likeness: Likeness) -> tuple[Any, Any] | None:
    """The guest's iterations to new ones of the host that do the same, and the host's domain with those."""
    words = {(access.memory, access.indices) for access in guest.accesses}
    if len(host.counters) > _MAX_LOOPS or {a.memory for a in host.accesses} != {
        memory for memory, _ in words
    }:
        return None
    own = likeness.code(guest.ops, lambda form: form)
    for picks in product(range(len(guest.counters)), repeat=len(host.counters)):
        given = {old: Linear.of(guest.counters[at]) for old, at in zip(host.counters, picks, strict=True)}
        if not all((a.memory, tuple(i.given(given) for i in a.indices)) in words for a in host.accesses):
            continue
        if likeness.code(host.ops, lambda form, given=given: form.given(given)) != own:
            continue
        source, target = (", ".join(f"i{at}" for at in side) for side in (range(len(guest.counters)), picks))
        places = relation(f"{{ [{source}] -> [{target}] }}").intersect_domain(guest.domain)
        if places.is_injective() and places.range().is_disjoint(host.domain):
            whole = places.range().union(host.domain).coalesce()
            if whole.n_basic_set() == 1:
                return places, whole
    return None
