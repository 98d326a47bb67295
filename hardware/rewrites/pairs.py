"""Two narrow products with a common operand, as one: (a + (b << n)) * c holds both a * c and b * c."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import mul

from ...ir.spans import linear_span, monotone
from ...targets.family import Family
from ..arithmetic.products import block_multiplier
from ..graph import Graph, Kind, Node, Span, reachable
from ..scheduling.problem import Problem
from .editing import Editor


def pair_products(graph: Graph, family: Family, problem: Problem, interval: int) -> bool:
    """Pairs the products outside recurrences, if that saves a block when `interval` calls can share one."""
    if (unit := block_multiplier(graph.limb, graph.wide_limb)) is None:
        return False
    calls = [node for node in problem.nodes if node.kind is Kind.CALL and node.parameter is unit]
    if len(calls) <= interval:
        return False
    editor, recurring = Editor(graph), {node for part in problem.recurrences for node in part}

    def takes_a_block(call: Node) -> bool:
        read = max(user.width if user.kind is Kind.WRAP else call.width for user in editor.users[call])
        return read >= family.least_product

    graph.forget()
    replaced: dict[Node, Node] = {}
    levels = _levels(problem, set(calls))
    groups: dict[tuple[Node, int], list[Node]] = defaultdict(list)
    for call in (call for call in calls if call not in recurring and takes_a_block(call)):
        for operand in dict.fromkeys(call.operands):
            groups[operand, levels[call]].append(call)
    for (common, _), group in groups.items():
        free = [call for call in group if call not in replaced]
        replaced.update(_pairs(common, free, unit.spans))
    if -(-(len(calls) - len(replaced) // 2) // interval) == -(-len(calls) // interval):
        return False
    for node in (*editor.nodes, *reachable(replaced.values())):
        node.operands = tuple(replaced.get(operand, operand) for operand in node.operands)
    return True


def _levels(problem: Problem, calls: set[Node]) -> Counter[Node]:
    """The most `calls` on a path to each node. Those of one level do not wait for each other."""
    levels: Counter[Node] = Counter()
    for node in problem.nodes:
        orders = ((order.before, order.distance) for order in problem.follows.get(node, ()))
        before = (levels[source] for source, distance in (*problem.sources[node], *orders) if not distance)
        levels[node] = max(before, default=0) + (node in calls)
    return levels


def _pairs(common: Node, calls: Sequence[Node], ports: Sequence[Span]) -> Iterator[tuple[Node, Node]]:
    """The new value of each call that finds a partner. Neighbours in width are partners."""
    others = {call: call.operands[call.operands[0] is common] for call in calls}
    waiting = sorted(calls, key=lambda call: -others[call].width)
    while len(waiting) > 1 and ports[1].holds(_any_value(common)):
        low, high = waiting.pop(), waiting.pop()
        a, b = others[low], others[high]
        product = monotone(mul, _any_value(a), _any_value(common))
        bits, bias = product.width, product.signed << (product.width - 1)
        if not ports[0].holds(linear_span(0, [(_any_value(a), 1), (_any_value(b), 1 << bits)])):
            return
        # The bias keeps a negative low product from borrowing. The block's own adder can add it.
        both = common.graph.call(low.parameter, (b << bits) + a, common) + bias
        yield low, (both.wrap(bits) ^ bias).wrap(bits, product.signed).named(low.name)
        yield high, (both >> bits).named(high.name)


def _any_value(node: Node) -> Span:
    """An operand that does not matter may leave its span, and must not spoil its partner's product."""
    return node.span if node.kind is Kind.CONST else Span.bits(node.width, node.span.signed)
