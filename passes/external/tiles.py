"""Tiling a nest, so that it works on small copies of its large arrays."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import product
from math import prod

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from ...ir import marks
from ...ir.dialects import affine
from ...ir.spans import Span, hull
from ...ir.types import bit_width, element_type
from ..analysis.dependence import conflicts_in
from ..analysis.linear import Bounds, Linear
from ..analysis.queries import Access, access_of, ancestors, body_of, dimensions_of
from ..analysis.tracing import bounds_of
from ..dataflow.arrays import allocation_of
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter

Arrays = Mapping[SSAValue, Sequence[Access]]
Sizes = Mapping[SSAValue, int]  # the iterations in a tile, by the counter of each loop that is tiled

_MOST_LOOPS = 4  # that are tiled
_MOST_SIZES = 12  # that are tried for each
_ROW = 4  # what a row of a tile costs beside its words, in words


def bytes_of(memory: SSAValue, shape: Sequence[int]) -> int:
    return prod(shape) * -(-bit_width(element_type(memory.type)) // 8)


def counter_of(op: Operation) -> SSAValue | None:
    """That of a loop which counts by 1 between constants."""
    if not isinstance(op, affine.ForOp):
        return None
    bounds = bounds_of(counter := op.body.block.args[0])
    is_plain = (
        bounds.trips and bounds.step.constant == 1 and all(x.constant is not None for x in bounds.forms())
    )
    return counter if is_plain else None


def _range(counter: SSAValue) -> range:
    low, high = Linear.of(counter).span()
    return range(low, high + 1)


@dataclass(frozen=True)
class Side:
    """One dimension of the box that a tile touches. It begins at `low` plus the tile's first counters times
    their `weights`."""

    weights: Sizes
    low: int
    extent: int


def box_of(accesses: Sequence[Access], sizes: Sizes) -> list[Side]:
    sides = []
    for axis, size in enumerate(dimensions_of(accesses[0].memory)):
        forms = [access.indices[axis] for access in accesses]
        shared = (x for x in sizes if len({form.terms.get(x, 0) for form in forms}) == 1)
        weights = {x: by for x in shared if (by := forms[0].terms.get(x)) and sizes[x] < len(_range(x))}
        low, high = hull((form - Linear(0, {**weights})).span() for form in forms)
        reach = [by * (sizes[x] - 1) for x, by in weights.items()]
        low, high = low + sum(min(n, 0) for n in reach), high + sum(max(n, 0) for n in reach)
        if not weights:
            low, high = max(low, 0), min(high, size - 1)
        sides.append(Side(weights, low, high - low + 1) if 0 <= high - low < size else Side({}, 0, size))
    return sides


def _band(root: Operation) -> list[SSAValue]:
    """The counters of the outer loops that may be tiled: all but the last of them carry no dependence."""
    band, loop = list[SSAValue](), root
    while len(band) < _MOST_LOOPS and not loop.results and (counter := counter_of(loop)):
        band.append(counter)
        inner = body_of(loop.regions[0].block)
        if len(inner) != 1 or any(conflicts_in(loop)):
            break
        loop = inner[0]
    return band


def _around(box: Sequence[Side], sizes: Sizes) -> list[SSAValue]:
    """The loops over tiles in which the box is copied: up to the last that moves it."""
    counters = [x for x in sizes if sizes[x] < len(_range(x))]
    moving = [at for at, x in enumerate(counters, 1) if any(x in side.weights for side in box)]
    return counters[: max(moving, default=0)]


def _is_apart(box: Sequence[Side], sizes: Sizes) -> bool:
    """Whether no two copies of it meet, so that no tile reads from memory what another has written."""
    return all(
        any([*side.weights] == [x] and abs(side.weights[x]) * sizes[x] >= side.extent for side in box)
        for x in _around(box, sizes)
    )


def _is_overwritten(accesses: Sequence[Access], root: Operation) -> bool:
    """Whether its one access is a store to each element in turn."""
    store, *others = accesses
    loops = [counter_of(op) for op in ancestors(store.op) if root.is_ancestor(op)]
    wholes = {Linear.of(x): Span(0, len(_range(x)) - 1) for x in loops if x and not _range(x).start}
    sizes = [Span(0, size - 1) for size in dimensions_of(store.memory)]
    is_whole = [wholes.get(index) for index in store.indices] == sizes and len({*store.indices}) == len(sizes)
    return store.writes and not others and all(loops) and is_whole


def choose_tiles(root: Operation, arrays: Arrays, budget: int) -> Sizes | None:
    """The tiles that move the fewest words, of those whose boxes fit in `budget` bytes together."""
    band, best = _band(root), None
    writes = {memory: any(x.writes for x in accesses) for memory, accesses in arrays.items()}
    ways = {x: writes[x] + (not _is_overwritten(accesses, root)) for x, accesses in arrays.items()}
    for choice in product(*(_choices(len(_range(x)), len(band)) for x in band)):
        sizes, moved, room = dict(zip(band, choice, strict=True)), 0, 0
        for memory, accesses in arrays.items():
            box = box_of(accesses, sizes)
            *outer, row = shape = [side.extent for side in box]
            room += bytes_of(memory, shape)
            if room > budget or (writes[memory] and not _is_apart(box, sizes)):
                break
            copies = prod(-(-len(_range(x)) // sizes[x]) for x in _around(box, sizes))
            moved += ways[memory] * copies * prod(outer) * (row + _ROW)
        else:
            best = min(best or (moved, room, choice), (moved, room, choice))
    return dict(zip(band, best[2], strict=True)) if best and band else None


def _choices(trips: int, loops: int) -> list[int]:
    powers = [1 << n for n in range((trips - 1).bit_length())]
    return [*powers[: _MOST_SIZES if loops > 2 else None : 1 + (loops > 3)], trips]


def tile(root: Operation, arrays: Arrays, sizes: Sizes) -> None:
    """Afterwards only the nests that copy the boxes access the `arrays`."""
    top = Emitter.before(root)
    boxes = {memory: box_of(accesses, sizes) for memory, accesses in arrays.items()}
    around = {memory: _around(box, sizes) for memory, box in boxes.items()}
    fills = {memory: not _is_overwritten(accesses, root) for memory, accesses in arrays.items()}
    shapes = {memory: [side.extent for side in box] for memory, box in boxes.items()}
    copies = {memory: top.allocate(element_type(memory.type), shape) for memory, shape in shapes.items()}
    for memory, copy in copies.items():
        copy.name_hint = f"{memory.name_hint or 'array'}_tile"
        shape = " x ".join(map(str, shapes[memory]))
        marks.remark(root, f"{memory.name_hint or 'an array'} stays in memory, and moves in tiles of {shape}")
        allocation_of(copy).attributes[marks.CLEARED] = UnitAttr()
    ranges, origins = {x: _range(x) for x in sizes}, dict[SSAValue, list[Linear]]()
    firsts = {x: Linear(ranges[x].start) for x in sizes}

    @contextmanager
    def copied(emitter: Emitter, loops: Sequence[SSAValue]) -> Iterator[None]:
        here = [memory for memory in arrays if around[memory] == loops]
        for x in here:
            origins[x] = [
                sum((firsts[c] * by for c, by in side.weights.items()), Linear(side.low)) for side in boxes[x]
            ]
            if fills[x]:
                _copy(emitter, x, copies[x], origins[x], inward=True)
        yield
        for x in (x for x in here if any(access.writes for access in arrays[x])):
            _copy(emitter, x, copies[x], origins[x], inward=False)

    with ExitStack() as stack:
        emitter, outer = top, list[SSAValue]()
        stack.enter_context(copied(emitter, []))
        for x in (x for x in sizes if sizes[x] < len(ranges[x])):
            emitter, [number] = stack.enter_context(emitter.nest([Linear(-(-len(ranges[x]) // sizes[x]))]))
            emitter.arguments[0].name_hint = f"{x.name_hint or 'i'}_tile"
            firsts[x] += number * sizes[x]
            stack.enter_context(copied(emitter, outer := [*outer, x]))
        counters = dict[SSAValue, Linear]()
        for x, size in sizes.items():
            ends = (Linear(size), *[-firsts[x] + ranges[x].stop] * bool(len(ranges[x]) % size))
            loop = emitter.loop(Bounds((Linear(),), ends, Linear(1)))
            loop.attributes |= marks.settings_of(x.owner.parent_op() or root)
            emitter = emitter.inside(loop.body.block)
            emitter.arguments[0].name_hint, counters[x] = (
                x.name_hint,
                firsts[x] + Linear.of(emitter.arguments[0]),
            )
            stack.callback(emitter.finish)
        values = {x: emitter.value(form) for x, form in counters.items()}
        for x, value in values.items():
            x.replace_all_uses_with(value)
        emitter.move(*body_of(next(reversed([*sizes])).owner))  # pyright: ignore[reportArgumentType]
    replace(root)
    for memory, accesses in arrays.items():
        for access in filter(None, (access_of(each.op) for each in accesses)):
            indices = [index - origin for index, origin in zip(access.indices, origins[memory], strict=True)]
            replace(access.op, Emitter.before(access.op).access(copies[memory], indices, access.stored))


def _copy(
    emitter: Emitter, memory: SSAValue, copy: SSAValue, origin: Sequence[Linear], *, inward: bool
) -> None:
    """Of the part of the box that lies in the array."""
    bodies = [emitter]
    for start, extent, size in zip(origin, dimensions_of(copy), dimensions_of(memory), strict=True):
        low, high = start.span()
        lowers, uppers = (
            (Linear(), *[-start] * (low < 0)),
            (Linear(extent), *[-start + size] * (high + extent > size)),
        )
        bodies.append(emitter.inside(bodies[-1].loop(Bounds(lowers, uppers, Linear(1))).body.block))
    body, near = bodies[-1], [Linear.of(each.arguments[0]) for each in bodies[1:]]
    far = [start + index for start, index in zip(origin, near, strict=True)]
    source, target = ((memory, far), (copy, near))[:: 1 if inward else -1]
    body.store(body.load(*source), *target)
    for each in bodies[1:]:
        each.finish()
