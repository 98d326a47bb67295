"""Rewriting the accesses to a task's arrays, so that less of them need be stored."""

from __future__ import annotations

from itertools import takewhile

from xdsl.ir import Operation, SSAValue

from ...hardware.channels import power_of_two
from ...ir import marks
from ...ir.dialects import channel
from ...ir.types import element_type
from ..analysis.claims import has_claims
from ..analysis.enumeration import Enumeration, Unknown
from ..analysis.memories import has_own_banks
from ..analysis.queries import (
    Access,
    Loop,
    accesses_in,
    always_in_bounds,
    ancestors,
    blocks_of,
    defined_in,
    dimensions_of,
    terminator,
)
from ..analysis.reaches import reach_of
from ..analysis.traces import LongEnumeration
from ..rewriting import bundles
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from ..simplify.promote_scalars import MAX_WORDS
from .arrays import allocation_of, like, step_of, words_in


def accesses_to(memory: SSAValue) -> list[Access]:
    """In program order."""
    function, users = memory.owner.parent_op(), {use.operation for use in memory.uses}
    assert function is not None
    return accesses_in(*(op for op in function.walk() if op in users))


def _is_outside(access: Access, op: Operation) -> bool:
    """Whether its indices are known before `op`."""
    return not any(defined_in(value, op) for index in access.indices for value in index.values())


def _is_foreseen(branch: Operation, enumeration: Enumeration) -> bool:
    return enumeration.around(branch).reach(terminator(blocks_of(branch)[0]))[1]


def read_once(memory: SSAValue) -> None:
    """Loads leave the loops and the conditions on data that their words do not depend on, and repeats go."""
    enumeration, places = LongEnumeration(), list[tuple[Access, Operation]]()
    for load in (access for access in accesses_to(memory) if not access.writes):
        inner = takewhile(lambda op: not isinstance(op, channel.TaskOp), ancestors(load.op))
        path = [load.op, *takewhile(lambda op, x=load: always_in_bounds(x) and _is_outside(x, op), inner)]
        while len(path) > 1 and not isinstance(path[-1], Loop) and _is_foreseen(path[-1], enumeration):
            path.pop()
        places.append((load, path[-1]))
    known: dict[object, SSAValue] = {}
    for load, place in places:
        keys = ((op.parent, load.indices) for op in (place, *ancestors(place)))
        if (word := next((known[key] for key in keys if key in known), None)) is None:
            word = known[place.parent, load.indices] = Emitter.before(place).load(memory, load.indices)
        replace(load.op, [word])


def write_once(memory: SSAValue) -> None:
    """The stores to one word in the arms of a branch, and any just before it, become one store after it."""
    users = (use.operation for use in memory.uses if not use.operation.results)
    around = {op: None for user in users for op in ancestors(user) if isinstance(op, bundles.Branch)}
    for branch in sorted(around, key=lambda op: -len([*ancestors(op)])):
        stores = [access for access in accesses_in(branch) if access.memory is memory]
        if len({x.indices for x in stores}) > 1 or any(x.op.parent_op() is not branch for x in stores):
            continue
        given = {store.op.parent: store.op.operands[0] for store in stores}
        earlier = _store_before(branch, stores[0])
        has_all = len(given) == len(branch.regions)
        if not _is_outside(stores[0], branch) or not (earlier or has_all):
            continue
        bundles.complete(branch)
        (bundle,) = bundles.bundles(branch)
        (word,) = bundle.receive(element_type(memory.type))
        for block in blocks_of(branch):
            bundles.send(
                terminator(block), [given[block] if block in given or not earlier else earlier.operands[0]]
            )
        Emitter.after(branch).standing_for(stores[0].op).store(word, memory, stores[0].indices)
        for op in (*(store.op for store in stores), *filter(None, [earlier])):
            replace(op)


def _store_before(branch: Operation, store: Access) -> Operation | None:
    """The last access to the array before the branch, if that is to the same word, and in its block."""
    op = branch
    while (op := op.prev_op) is not None:
        if own := [access for access in accesses_in(op) if access.memory is store.memory]:
            return op if own[0].op is op and own[0].indices == store.indices else None
    return None


def keep_rows(memory: SSAValue) -> None:
    """An array that one nest alone goes through keeps only the rows that are in use, if those are few."""
    accesses, shape = accesses_to(memory), dimensions_of(memory)
    axis = next((at for at, size in enumerate(shape) if size > 1), 0)
    if len(accesses) < len([*memory.uses]) or not accesses or words_in(memory) <= MAX_WORDS:
        return
    loop = step_of(accesses[0].op)
    try:
        lows, highs = reach_of(loop, accesses, shape[: axis + 1])
    except Unknown:
        return
    rows = power_of_two(max(int((highs - lows).max(initial=0)) + 1, 2))
    if 2 * rows > shape[axis] or marks.FACTOR in loop.attributes or has_own_banks(memory) or has_claims(loop):
        return
    ring = like(memory, Emitter.before(allocation_of(memory)), (*shape[:axis], rows, *shape[axis + 1 :]))
    for access in reversed(accesses):
        indices = [index % rows if at == axis else index for at, index in enumerate(access.indices)]
        stored = access.op.operands[0] if access.writes else None
        replace(access.op, Emitter.before(access.op).access(ring, indices, stored))
