"""Computing the elements of a temporary array where they are read, so that it needs no memory and no loop.

    t = alloc; for i { t[i] = a[i] * a[i] }
    for i { total += t[i] }                      ->      for i { total += a[i] * a[i] }

Definitions are taken from the last to the first, so each is copied once, to where its readers have ended up.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import cast

from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...ir import marks
from ...ir.constants import integer_of
from ...ir.dialects import affine, arith, cf, memref
from ...ir.spans import Span
from ...ir.types import bit_width, element_type
from ...passes.analysis.linear import Division, Linear
from ...passes.analysis.queries import (
    Access,
    Counted,
    access_of,
    accesses_in,
    ancestors,
    children,
    defined_in,
    holds_loop,
)
from ...passes.analysis.tracing import bounds_of, is_counter
from ...passes.rewriting.copying import Copier
from ...passes.rewriting.edits import replace
from ...passes.rewriting.emit import Emitter
from .copies import drop_copies
from .hazards import Order, loops_between
from .program import Definition, Program
from .views import Size, form_of

OnCopy = Callable[[Operation, Operation], None]  # is told of an op that computes, and of its copy

_UNKNOWN = 64  # stands for a size or a trip count that is known only at run time
_MAX_SITES = 64  # to which one definition is copied
_MAX_LOGIC = 4  # adders, comparators and multiplexers, in a definition that is computed again and again
_MAX_DEPTH = 12  # of a nest that a reduction moves into; deeper ones are not reordered
_MAX_CHAIN = 8  # of definitions that are looked through

_WIRING = """
constant extsi extui trunci index_cast index_castui bitcast negf absf unrealized_conversion_cast get_global
load apply yield assert
"""
_LOGIC = "addi subi andi ori xori cmpi select minsi maxsi minui maxui absi if"
_COSTS: dict[str, int] = {**dict.fromkeys(_WIRING.split(), 0), **dict.fromkeys(_LOGIC.split(), 1)}
_SHIFTS = ("shli", "shrsi", "shrui")
_SCALINGS = ("muli", "divui", "remui", "floordivsi")


def fuse(program: Program, function: Operation, on_copy: OnCopy = lambda old, new: None) -> None:
    if not program.definitions:
        return
    order = Order(function)
    drop_copies(program, order)
    present = [each for each in program.definitions.values() if each.nest in order]
    fuser = _Fuser(program, order, on_copy)
    for definition in sorted(present, key=lambda each: -order[each.nest]):
        fuser.visit(definition)


class _Copier(Copier):
    def __init__(self, on_copy: OnCopy) -> None:
        super().__init__()
        self._on_copy = on_copy

    def copy(self, op: Operation, emitter: Emitter) -> None:
        super().copy(op, emitter)
        for old in op.results:
            if (new := self.values.get(old)) and isinstance(new.owner, Operation):
                if new.owner.name == op.name:
                    self._on_copy(op, new.owner)
                new._name = new.name_hint or old.name_hint


@dataclass(frozen=True)
class _Fuser:
    program: Program
    order: Order
    on_copy: OnCopy

    def visit(self, definition: Definition) -> None:
        if (loads := _loads_of(definition)) is None:
            return
        sites = self._sites(loads)
        if not sites or (
            self._pays(definition, [*sites]) and all(self._may_move(definition, x) for x in sites)
        ):
            for site, others in sites.items():
                value = self._compute(definition, site)
                for load in (site, *others):
                    replace(load.op, [value])
            Rewriter.erase_op(definition.nest)
            Rewriter.erase_op(cast(Operation, definition.memory.owner))

    def _sites(self, loads: Sequence[Access]) -> dict[Access, list[Access]]:
        """The first load of each element in each block, and the later ones."""
        groups: dict[tuple[Block, tuple[Linear, ...]], list[Access]] = {}
        for load in loads:
            groups.setdefault((cast(Block, load.op.parent), load.indices), []).append(load)
        sites: dict[Access, list[Access]] = {}
        for (block, _), group in groups.items():
            own = {load.op: load for load in group}
            first = next(own[op] for op in block.ops if op in own) if group[1:] else group[0]
            sites[first] = [load for load in group if load is not first]
        return sites

    def _pays(self, definition: Definition, sites: Sequence[Access]) -> bool:
        if len(sites) == 1 and _is_read_once(definition, sites[0]):
            return not _has_loop(definition) or _continues_nest(definition, sites[0].op)
        return len(sites) <= _MAX_SITES and self._is_light(definition)

    def _is_light(self, definition: Definition) -> bool:
        """Whether it is better computed at every read than kept.

        That takes little logic, and at most one load: of a memory that stays anyway, or of a smaller one.
        """
        logic, own = 0, _bits(definition)
        for _ in range(_MAX_CHAIN):
            ops = [inner for op in _body(definition) for inner in op.walk()]
            loads = {(load.memory, load.indices): load for load in accesses_in(*_body(definition))}.values()
            logic += sum(map(_logic, ops))
            values = (value for load in loads for index in load.indices for value in index.values())
            is_regular = all(is_counter(x) or not defined_in(x, definition.nest) for x in values)
            if logic > _MAX_LOGIC or len(loads) > 1 or not is_regular:
                return False
            source = next((self.program.definitions.get(load.memory) for load in loads), None)
            if source is None or _bits(source) < own or (readers := _loads_of(source)) is None:
                return True
            if not all(definition.nest.is_ancestor(each.op) for each in readers):
                return True
            definition = source
        return False

    def _may_move(self, definition: Definition, site: Access) -> bool:
        if not cast(Block, definition.nest.parent).is_ancestor(site.op):
            return False
        given = _counters(definition, site)
        return all(
            self.order.is_unchanged(
                x.memory, [at.given(given) for at in x.indices], definition.store, site.op
            )
            for x in accesses_in(*_body(definition))
        )

    def _compute(self, definition: Definition, site: Access) -> SSAValue:
        """The element that `site` loads, by ops in front of it."""
        e, copier, before = Emitter.before(site.op), _Copier(self.on_copy), site.op.prev_op
        if isinstance(site.op, memref.LoadOp):
            _check_bounds(e, site, definition.shape)
        copier.forms |= _counters(definition, site)
        for op in _body(definition):
            copier.copy(op, e)
        value, new = copier.value(definition.store.operands[0], e), site.op.prev_op
        while new is not None and new is not before:
            self.order.place(new, site.op)
            new = new.prev_op
        if isinstance(value.owner, Operation) and not isinstance(value.owner, arith.ConstantOp):
            value._name = value.name_hint or definition.memory.name_hint
        return value


def _loads_of(definition: Definition) -> list[Access] | None:
    """None if it must stay a memory: it is changed or passed on, or the source asks something of it."""
    users = [
        access_of(use.operation) for use in definition.memory.uses if use.operation is not definition.store
    ]
    loads = [each for each in users if each and not each.writes]
    is_kept = len(loads) < len(users) or marks.settings_of(cast(Operation, definition.memory.owner))
    return None if is_kept else loads


def _body(definition: Definition) -> list[Operation]:
    """The ops that give one element."""
    return list(cast(Block, definition.store.parent).ops)[:-2]


def _counters(definition: Definition, site: Access) -> dict[SSAValue, Linear]:
    pairs = zip(definition.indices, site.indices, strict=True)
    return {counter: index for own, index in pairs for counter in own.values()}


def _has_loop(definition: Definition) -> bool:
    return any(map(holds_loop, _body(definition)))


def _nominal(size: Size | None) -> int:
    return size if isinstance(size, int) else _UNKNOWN


def _bits(definition: Definition) -> int:
    return prod(map(_nominal, definition.shape)) * bit_width(element_type(definition.memory.type))


def _logic(op: Operation) -> int:
    name = op.name.partition(".")[2]
    by = integer_of(op.operands[1]) if name in _SHIFTS + _SCALINGS else None
    if by is not None and (name in _SHIFTS or (by > 0 and by.bit_count() == 1)):
        return 0
    return _COSTS.get(name, _MAX_LOGIC + 1)


def _is_read_once(definition: Definition, site: Access) -> bool:
    """Whether the loops around a load run it about once for each element that it can reach."""
    loops, trips = loops_between(definition.nest, site.op), dict[SSAValue, int]()
    for loop in loops:
        if not isinstance(loop, Counted):
            return False
        trips[loop.body.block.args[0]] = _nominal(bounds_of(loop.body.block.args[0]).trips)
    varying = {x for index in site.indices for x in index.values() if loops and defined_in(x, loops[0])}
    runs = prod(trips.values())
    if not varying <= trips.keys():
        return runs <= prod(map(_nominal, definition.shape))

    def extent(form: Linear) -> int:
        reach = 1
        for atom, by in form.terms.items():
            if not isinstance(atom, Division):
                count = trips.get(atom, 1)
            elif atom.remainder:
                count = min(extent(atom.dividend), atom.divisor)
            else:
                count = -(-extent(atom.dividend) // atom.divisor)
            reach += abs(by) * max(count - 1, 0)
        return reach

    is_repeated = any(count > 1 and counter not in varying for counter, count in trips.items())
    return not is_repeated and runs <= prod(map(extent, site.indices))


def _continues_nest(definition: Definition, site: Operation) -> bool:
    """Whether a loop in place of `site` would leave one chain of loops, which is one pipeline."""
    loops = loops_between(definition.nest, site)
    if not loops:
        return True
    around = [op for op in ancestors(site) if loops[0].is_ancestor(op)]
    inner = [op for loop in loops for op in children(loop) if holds_loop(op)]
    depth = len(loops) + sum(isinstance(x, affine.ForOp) for op in _body(definition) for x in op.walk())
    is_chain = len(around) == len(loops) == len(inner) + 1
    return is_chain and depth <= _MAX_DEPTH and not any(map(marks.settings_of, loops))


def _check_bounds(e: Emitter, site: Access, shape: Sequence[Size]) -> None:
    """With no memory, nothing else would stop the reference run at an index that is out of bounds."""
    for index, size in zip(site.indices, shape, strict=True):
        if not (isinstance(size, int) and Span(0, size - 1).holds(index.span())):
            is_inside = e.compare("ult", e.value(index), e.value(form_of(size)))
            e.insert(cf.AssertOp(is_inside, "the index is out of bounds"))
