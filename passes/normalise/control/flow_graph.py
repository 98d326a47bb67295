"""The loops of a control-flow graph, as nested strongly connected components."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from xdsl.ir import Block

from ....hardware.components import components
from ....ir.dialects import cf


def successors(block: Block) -> Sequence[Block]:
    return block.last_op.successors if block.last_op else ()


def post_order(
    starts: Iterable[Block], following: Callable[[Block], Iterable[Block]], seen: set[Block]
) -> list[Block]:
    """The blocks reached from `starts` without passing one in `seen`, to which they are added."""
    order: list[Block] = []
    stack: list[tuple[Block | None, Iterator[Block]]] = [(None, iter(starts))]
    while stack:
        block, rest = stack[-1]
        if (child := next((each for each in rest if each not in seen), None)) is not None:
            seen.add(child)
            stack.append((child, iter(following(child))))
        else:
            stack.pop()
            order += [block] if block else []
    return order


@dataclass(frozen=True, eq=False)
class Cluster:
    """One block, or a loop of blocks, of a `FlowGraph`."""

    blocks: tuple[Block, ...]
    entries: tuple[Block, ...]
    is_loop: bool
    arrivals: int  # edges from the graph's other nodes


class FlowGraph:
    """A function's or a loop's blocks, without the edges back to its `entries`. Its nodes form no cycle."""

    def __init__(self, entries: Sequence[Block], blocks: Collection[Block]) -> None:
        self.entries = entries
        self._inner = set(blocks).difference(entries)
        order = post_order(entries, self.following, set())
        sources: dict[Block, list[Block]] = {block: [] for block in order}
        for block in order:
            for successor in self.following(block):
                sources[successor].append(block)
        self.nodes: dict[Block, Cluster] = {}
        for members in components({block: sources[block] for block in reversed(order)}):
            inside, block = set(members), members[0]
            arriving = Counter(each for each in members for source in sources[each] if source not in inside)
            is_loop = len(members) > 1 or block in sources[block]
            node = Cluster(tuple(members), tuple(arriving) or (block,), is_loop, arriving.total())
            self.nodes |= dict.fromkeys(members, node)

    def following(self, block: Block) -> list[Block]:
        return [successor for successor in successors(block) if successor in self._inner]

    def node_at(self, target: Block) -> Cluster | None:
        """Where an edge to `target` leads, unless it goes back or leaves the graph."""
        return self.nodes[target] if target in self._inner else None

    def test_block(self) -> Block | None:
        """The block whose two-way branch is a loop's only way out, if every trip passes it exactly once."""
        ways_out = [block for block in self.nodes for target in successors(block) if target not in self.nodes]
        if len(self.entries) > 1 or len(ways_out) != 1:
            return None
        (test,) = ways_out
        before = post_order(self.entries, self.following, {test})
        bypassed = any(self.entries[0] in successors(block) for block in before)
        two_way = isinstance(test.last_op, cf.ConditionalBranchOp)
        return test if two_way and not bypassed and not self.nodes[test].is_loop else None
