"""Variables whose array is chosen at run time, by a loop or a branch.

Such a variable gets a memory of its own, and each array that it may name is copied there. Python makes no
copy, so `settle` refuses a kernel that could tell the difference.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...hardware.components import closure
from ...ir.dialects import affine, memref
from ...ir.errors import TepalError, place_of
from ...passes.analysis.queries import ancestors
from ..arrays.hazards import Order, stores_to
from ..names import give_name
from . import arrays, tables
from .builder import Builder, LessonError, Link
from .values import UNREAD, Array, Table, Value, Variables


def is_array(value: Value) -> bool:
    return isinstance(value, Array | np.ndarray)


def _array(b: Builder, value: Value) -> Array | None:
    array = tables.of(b, value) if isinstance(value, np.ndarray) else value
    return array if isinstance(array, Array) and array.is_numpy else None


def _are_alike(first: Array, second: Array | None) -> bool:
    return second is not None and (first.element, first.shape) == (second.element, second.shape)


def linked(b: Builder, source: Array, made: Array, name: str) -> Array:
    """`made`, which was just defined from `source`, and which in NumPy may share its memory."""
    assert isinstance(made.memory, SSAValue)
    b.findings.links[b.findings.program.definitions[made.memory].nest] = Link(
        source.memory, made.memory, name
    )
    b.findings.unordered.add(made.memory)
    return made


def _move(b: Builder, target: Array, source: Array, name: str) -> None:
    assert isinstance(target.memory, SSAValue)
    nest = b.findings.program.assign(b.emitter, arrays.tensor(b, target), arrays.tensor(b, source))
    b.findings.links[nest] = Link(source.memory, target.memory, name)
    b.findings.unordered.add(target.memory)


def either(b: Builder, name: str, sides: Mapping[Block, Value]) -> Array | None:
    """The array that comes out of a branch, each side of which ends with one; None if they are not alike."""
    given = {block: _array(b, value) for block, value in sides.items()}
    first = next(iter(given.values()))
    if first is None or first.sizes is None or not all(_are_alike(first, each) for each in given.values()):
        return None
    target = arrays.allocate(b, first.element, first.shape)
    for block, array in given.items():
        with b.inside(block):
            _move(b, target, array or first, f"'{name}'" if name else "this choice")
    return target


def carried(b: Builder, names: Iterable[str], variables: Variables) -> dict[str, Array]:
    """A memory for each array among the variables that the loop about to start assigns."""
    buffers: dict[str, Array] = {}
    for name in dict.fromkeys(names):
        if (b.site, name) not in b.lessons.unsteady and (array := _array(b, variables.get(name))):
            buffers[name] = linked(b, array, arrays.snapshot(b, array), f"'{name}'")
            give_name(arrays.writable(b, buffers[name]), name)
    return buffers


def hand_on(b: Builder, buffers: Mapping[str, Array], variables: Variables) -> None:
    """At the end of an iteration. All are read before any is written, since they may be swapped."""
    values = {name: variables[name] for name, own in buffers.items() if variables[name] is not own}
    ends: dict[str, Array] = {}
    for name, value in values.items():
        if (array := _array(b, value)) and _are_alike(buffers[name], array):
            ends[name] = linked(b, array, arrays.snapshot(b, array), f"'{name}'")
        elif value is not UNREAD:
            b.lessons.unsteady.add((b.site, name))
            raise LessonError
    for name, array in ends.items():
        _move(b, buffers[name], array, f"'{name}'")


def settle(b: Builder) -> None:
    """Drops the copies that nothing reads, and checks that the others change no result."""
    links = {nest: link for nest, link in b.findings.links.items() if b.function.is_ancestor(nest)}
    if not links:
        return
    inside = {op for nest in links for op in nest.walk()}
    sources: dict[SSAValue | Table, list[SSAValue | Table]] = {}
    for link in links.values():
        sources.setdefault(link.target, []).append(link.source)
    used: list[SSAValue | Table] = [
        x.target for x in links.values() if any(use.operation not in inside for use in x.target.uses)
    ]
    live = set(closure(used, lambda memory: sources.get(memory, ())))
    dead = {nest: links.pop(nest).target for nest in list(links) if links[nest].target not in live}
    for op in (*dead, *{memory.owner for memory in dead.values()}):
        Rewriter.erase_op(op)  # pyright: ignore[reportArgumentType]
    made = inside | {each.store for each in b.findings.program.definitions.values()}
    _check(links, Order(b.function), made)


def _is_local(memory: SSAValue | Table) -> bool:
    return isinstance(memory, SSAValue) and isinstance(memory.owner, memref.AllocOp)


def _users(memory: SSAValue | Table) -> list[Operation]:
    return [use.operation for use in memory.uses] if isinstance(memory, SSAValue) else []


def _statement(op: Operation) -> Operation:
    """The nest of the operation on whole arrays that `op` is a part of, if there is one."""
    return [op, *(each for each in ancestors(op) if isinstance(each, affine.ForOp))][-1]


def _check(links: Mapping[Operation, Link], order: Order, made: set[Operation]) -> None:
    """`made` has the stores that only make arrays. Any other must reach no array that has another name."""

    def is_seen_after(memory: SSAValue | Table, op: Operation) -> bool:
        if not (isinstance(memory, SSAValue) and _is_local(memory)):
            return True
        return any(order.may_follow(x, op, memory) for x in _users(memory) if _statement(x) is not op)

    # A copy gives an array a second name if its source is used again, or has a second name itself.
    shared = {nest: link for nest, link in links.items() if is_seen_after(link.source, nest)}
    while more := {
        nest: link
        for nest, link in links.items()
        if nest not in shared and any(link.source in (x.source, x.target) for x in shared.values())
    }:
        shared |= more
    names: dict[SSAValue | Table, list[SSAValue | Table]] = {}
    for link in shared.values():
        names.setdefault(link.source, []).append(link.target)
        names.setdefault(link.target, []).append(link.source)
    for nest, link in shared.items():
        others = list(closure([link.target], names.__getitem__))
        for memory in (each for each in (link.source, link.target) if isinstance(each, SSAValue)):
            for store in (each.op for each in stores_to(memory) if each.op not in made):
                is_seen = any(is_seen_after(x, _statement(store)) for x in others if x is not memory)
                if is_seen and order.may_follow(store, nest, memory):
                    line = place.line if (place := place_of(nest)) else "?"
                    raise TepalError(
                        f"this changes an array that {link.name}, on line {line}, may give another name; "
                        "assign a .copy() there, or fill one array with [:] =",
                        store,
                    )
