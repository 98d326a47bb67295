"""Sums with fewer adders, or with fewer on the way round a recurrence."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from heapq import heapify, heappop, heappush
from itertools import count, permutations

from ...targets.family import Family
from ..arithmetic.bits import fit, invert_if
from ..graph import Graph, Kind, Node, gate, reachable
from ..scheduling import timing
from .editing import Editor, uncut

Term = tuple[Node, bool]  # and whether it is subtracted

EARLY = -1e9  # the time of a value that no recurrence waits for

_SUMS = (Kind.ADD, Kind.SUB)
_NARROWEST = 4  # bits of an adder that is worth sharing
_MOST_TERMS = 1024
_SUM_BIT = (Kind.XOR, (Kind.XOR, 0, 1), 2)
_CARRY_BIT = (Kind.OR, (Kind.AND, 0, 1), (Kind.AND, (Kind.OR, 0, 1), 2))


def _inner_terms(node: Node, width: int) -> list[Term]:
    """What a node is the sum of, modulo 2 ** `width`; nothing if it is no sum."""
    if node.kind in _SUMS:
        return [(node.operands[0], False), (node.operands[1], node.kind is Kind.SUB)]
    whole = uncut(node, width)
    return [(whole, False)] if whole is not None and whole.kind in _SUMS else []


def _terms(root: Node, width: int, opens: Callable[[Node], bool]) -> list[Term]:
    terms: list[Term] = []
    pending = [(root, False)]
    while pending:
        node, negative = pending.pop()
        if (inner := _inner_terms(node, width)) and opens(node) and len(terms) + len(pending) < _MOST_TERMS:
            pending += [(term, sign != negative) for term, sign in reversed(inner)]
        else:
            terms.append((node, negative))
    return terms


def conditional_chains(graph: Graph) -> set[Node]:
    """The multiplexers of three or more steps `c ? a + b : a` in a row, as in a count of conditions."""
    before: dict[Node, Node] = {}
    for node in (node for node in reachable(graph.effects) if node.kind is Kind.MUX):
        for base, side in permutations(node.operands[1:]):
            whole = uncut(side, node.width)
            if (adder := side if whole is None else whole).kind in _SUMS and base in adder.operands:
                before[node] = base
    chains = ((node, middle, before.get(middle)) for node, middle in before.items())
    return {node for chain in chains if chain[2] in before for node in chain if node is not None}


def share_adders(graph: Graph, conditional: Collection[Node] = ()) -> int:
    """`c ? a + b : a - d` takes one adder. So does `c ? a + b : a`, if it is one of the `conditional` nodes.

    The condition then comes before the adder, and `a` passes no multiplexer.
    """
    editor = Editor(graph)

    def halves(side: Node, width: int) -> list[tuple[Node, Term]]:
        """The ways to read a side as a base plus a term."""
        whole = uncut(side, width)
        adder = side if whole is None else whole
        if adder.kind not in _SUMS or not (editor.is_private(side) and editor.is_private(adder)):
            return []
        a, b = adder.operands
        return [(a, (b, True))] if adder.kind is Kind.SUB else [(a, (b, False)), (b, (a, False))]

    def rule(node: Node) -> Node | None:
        if node.kind is not Kind.MUX or (node.width < _NARROWEST and node not in conditional):
            return None
        bit, *sides = node.operands
        nothing = graph.node(0), False
        thens, elses = ([*halves(x, node.width), *[(x, nothing)] * (node in conditional)] for x in sides)
        for base, (a, a_negative) in thens:
            for b, b_negative in (term for other, term in elses if other is base):
                if a.constant == 0 or b.constant == 0:
                    a_negative = b_negative = b_negative if a.constant == 0 else a_negative
                chosen, base = fit(bit.mux(a, b), node.width), fit(base, node.width)
                if a_negative == b_negative:
                    return base - chosen if a_negative else base + chosen
                if a is b:
                    subtracts = bit if a_negative else ~bit
                    return (base.append(1, 1) + invert_if(subtracts, chosen).append(subtracts, 1)) >> 1
                carry = bit if a_negative else ~bit
                chosen = bit.mux(a ^ -a_negative, b ^ -b_negative)
                return (base.append(1, 1) + fit(chosen, node.width).append(carry, 1)) >> 1
        return None

    return editor.replace(rule)


def rebalance(
    graph: Graph,
    family: Family,
    among: Collection[Node],
    times_for: Callable[[Node], Mapping[Node, float]],
    *,
    copying: bool = False,
    compressing: bool = False,
) -> int:
    """Adds the terms of the sums `among` some nodes in the order in which they arrive.

    `times_for(node)` tells when a sum's terms have their values; it leaves out those that are early. If
    `copying`, the last term to arrive is taken apart even if it has other users. If `compressing`, three
    terms that arrive close together become two in one level of logic, with no carry chain.
    """
    editor = Editor(graph)
    earlier: dict[Node, Node] = {}  # the node that each user knew, by the one that has replaced it
    known = {node: node.operands for node in editor.nodes}

    def is_root(node: Node) -> bool:
        users = editor.users[node]
        if not _inner_terms(node, node.width) or node.width < 2:
            return False
        return not (len(users) == 1 and _inner_terms(users[0], users[0].width)) or not is_opened(node)

    def is_opened(node: Node) -> bool:
        """Whether the sum that it feeds reaches through it."""
        user = editor.users[node][0]
        while user.kind in _SUMS and len(editor.users[user]) == 1:
            if not _inner_terms(following := editor.users[user][0], following.width):
                break
            user = following
        return bool(_inner_terms(node, user.width))

    def rule(root: Node) -> Node | None:
        earlier.update(zip(root.operands, known[root], strict=True))
        if root not in among or not is_root(root):
            return None
        copies = copying and not any(user.kind in _SUMS and user in among for user in editor.users[root])
        opened = {root}

        def taken_apart() -> list[Term]:
            return _terms(root, root.width, lambda node: node in opened or editor.is_private(node))

        terms = taken_apart()
        shares = any(_inner_terms(x, root.width) for x, _ in terms if earlier.get(x, x) in among)
        if len(terms) < 3 and not (copies and shares):
            return None
        times = times_for(root)

        def time(node: Node) -> float:
            return times.get(earlier.get(node, node), EARLY)

        while copies and (last := max((node for node, _ in terms), key=time)) not in opened:
            opened.add(last)
            terms = taken_apart()
        if len(terms) < 3:
            return None
        return _total([(time(node), node, sign) for node, sign in terms], root.width, family, compressing)

    return editor.replace(rule)


def _total(terms: list[tuple[float, Node, bool]], width: int, family: Family, compressing: bool) -> Node:
    """Always joins the earliest, as in a Huffman code."""
    graph, serials = terms[0][1].graph, count()
    constant = sum(
        -x.parameter if negative else x.parameter for _, x, negative in terms if x.kind is Kind.CONST
    )
    terms = [term for term in terms if term[1].kind is not Kind.CONST]
    if compressing:  # -x is ~x + 1
        constant += sum(negative for _, _, negative in terms)
        terms = [(time, node ^ -negative, False) for time, node, negative in terms]
    if constant or all(negative for _, _, negative in terms):
        terms.append((EARLY, graph.node(constant), False))
    heap = [(time, next(serials), fit(node, width), negative) for time, node, negative in terms]
    heapify(heap)
    adder = timing.carry_delay(width, family)

    def push(time: float, node: Node, negative: bool = False) -> None:
        heappush(heap, (time, next(serials), fit(node, width), negative))

    while len(heap) > 1:
        (_, _, a, a_negative), (time, _, b, b_negative) = heappop(heap), heappop(heap)
        if compressing and heap and time > EARLY / 2 and heap[0][0] < time + adder:
            time, _, c, _ = heappop(heap)
            push(time + family.delays.select, gate(_SUM_BIT, a, b, c))
            push(time + family.delays.select, gate(_CARRY_BIT, a, b, c) << 1)
        elif a_negative == b_negative:
            push(time + adder, a + b, a_negative)
        else:
            push(time + adder, b - a if a_negative else a - b)
    return heap[0][2]
