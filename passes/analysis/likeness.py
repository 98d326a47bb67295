"""Telling whether two pieces of code do the same, once their indices are restated."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator

from ...ir import marks
from ...ir.dialects import affine
from ...ir.types import INDEX
from .effects import is_pure
from .linear import Atom, Linear
from .queries import access_of, blocks_of, constraints_of, counters_of
from .tracing import bounds_of, linear

Restate = Callable[[Linear], Linear]


class Likeness:
    """Numbers values by what they compute. Codes from one `Likeness` can be compared."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def code(
        self,
        ops: Iterable[Operation],
        restate: Restate,
        inputs: Sequence[SSAValue] = (),
        outputs: Sequence[SSAValue] = (),
    ) -> Hashable:
        """The same for ops that have the same effects in order, and make the same outputs of their inputs."""
        reading = _Reading(self._number, restate, {value: ("input", at) for at, value in enumerate(inputs)})
        return reading.effects(ops), *map(reading.value, outputs)

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))


class _Reading:
    def __init__(
        self, number: Callable[[Hashable], int], restate: Restate, inputs: Mapping[SSAValue, Hashable]
    ) -> None:
        self._number, self._restate = number, restate
        self._local: dict[Atom, Hashable] = {**inputs}
        self._stores: Counter[SSAValue | None] = Counter()  # so far; None counts the blocks

    def effects(self, ops: Iterable[Operation]) -> tuple[int, ...]:
        found = []
        for op in ops:
            if isinstance(op, affine.ApplyOp) and linear(op.result) != Linear.of(op.result):
                continue
            number = self._number((op.name, *op.result_types, *self._key(op)))
            self._local |= {result: (number, at) for at, result in enumerate(op.results)}
            if (
                op.regions
                or op.has_trait(IsTerminator)
                or not (is_pure(op) or (access_of(op) and op.results))
            ):
                found.append(number)
        return tuple(found)

    def value(self, value: SSAValue) -> Hashable:
        if value.type == INDEX and (value not in self._local or linear(value) != Linear.of(value)):
            return self._form(linear(value))
        return self._local.get(value, value)

    def _form(self, form: Linear) -> Hashable:
        form = self._restate(form)
        if not any(value in self._local for value in form.values()):
            return form
        return form.offset, frozenset((self._local.get(atom, atom), by) for atom, by in form.terms.items())

    def _key(self, op: Operation) -> tuple[Hashable, ...]:
        if access := access_of(op):
            self._stores[access.memory] += access.writes
            version = self._stores[access.memory], self._stores[None]
            stored = access.stored and self.value(access.stored)
            return self.value(access.memory), version, stored, *map(self._form, access.indices)
        if isinstance(op, affine.IfOp):
            own = [(c.equality, self._form(c.form)) for c in constraints_of(op)]
        elif isinstance(op, affine.ForOp):
            bounds = bounds_of(counters_of(op)[0])
            own = [len(bounds.lowers), *map(self._form, bounds.forms()), *map(self.value, op.inits)]
        else:
            own = [*op.properties.items(), *op.attributes.items(), *map(self.value, op.operands)]
        blocks = []
        for block in blocks_of(op):
            self._stores[None] += 1
            self._local |= {arg: ("block", self._stores[None], arg.index) for arg in block.args}
            blocks.append(self.effects(block.ops))
            self._stores[None] += 1
        return *marks.settings_of(op).items(), *own, *blocks
