"""From the settings that name loops and arrays to the attributes that the passes read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, ModuleOp, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue
from xdsl.passes import ModulePass

from ..ir import marks
from ..ir.dialects import memref
from ..ir.errors import place_of
from ..ir.functions import top_function
from ..ir.types import is_array, shape_of
from ..passes.analysis.queries import ancestors, counters_of
from .settings import Settings, unknown

T = TypeVar("T")


@dataclass(frozen=True)
class ApplySettings(ModulePass):
    """Put the settings `nests`, `loops` and `banks` on the loops and arrays that they name.

    A name that several loops or arrays have stands for all of them.
    """

    name = "apply-settings"

    settings: Settings = field(default_factory=Settings)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not (self.settings.nests or self.settings.loops or self.settings.banks):
            return
        function = top_function(op, self.settings.top)
        loops = [inner for inner in function.walk() if counters_of(inner)]
        nests = [loop for loop in loops if not any(map(counters_of, ancestors(loop)))]
        for name, counter in self._resolve("nests", "outermost loop", _loop_names(nests)):
            marks.mark(_loop_of(counter), marks.NEST_FACTOR, self.settings.nests[name])
        for name, counter in self._resolve("loops", "loop", _loop_names(loops)):
            _set_factor(counter, self.settings.loops[name])
        for name, array in self._resolve("banks", "array", _array_names(function)):
            banks, shape = self.settings.banks[name], shape_of(array.type)
            if len(banks) != len(shape):
                message = f"'{name}' has {len(shape)} dimensions; expected a number of banks for each"
                raise self.settings.error(f"{message}, got {list(banks)}", "banks", name)
            _set_banks(function, array, banks)

    def _resolve(self, key: str, what: str, names: Iterable[tuple[str | None, T]]) -> Iterator[tuple[str, T]]:
        """Each name that the setting `key` has, with each thing that goes by it."""
        known: dict[str, list[T]] = {}
        for name, thing in names:
            if name:
                known.setdefault(name, []).append(thing)
        table: Mapping[str, object] = getattr(self.settings, key)
        seen: dict[T, str] = {}
        for name in table:
            if name not in known:
                raise self.settings.error(unknown(what, name, known), key, name)
            for thing in known[name]:
                if table[earlier := seen.setdefault(thing, name)] != table[name]:
                    raise self.settings.error(f"'{name}' and '{earlier}' are the same {what}", key, name)
                yield name, thing


def _line(op: Operation) -> str | None:
    return f"line {place.line}" if (place := place_of(op)) else None


def _loop_names(loops: Sequence[Operation]) -> Iterator[tuple[str | None, SSAValue]]:
    for loop in loops:
        yield from ((counter.name_hint, counter) for counter in counters_of(loop))
        yield _line(loop), counters_of(loop)[-1]


def _array_names(function: FuncOp) -> Iterator[tuple[str | None, SSAValue]]:
    for argument in function.args:
        if is_array(argument.type):
            yield from ((name, argument) for name in (argument.name_hint, f"arg{argument.index}"))
    for op in function.walk():
        if isinstance(op, memref.Allocation):
            yield from ((op.memref.name_hint, op.memref), (_line(op), op.memref))
        elif isinstance(op, memref.GetGlobalOp):
            yield op.name_.string_value(), op.memref


def _loop_of(counter: SSAValue) -> Operation:
    loop = counter.owner.parent_op()
    assert loop is not None
    return loop


def _integers(values: Iterable[int]) -> Attribute:
    return ArrayAttr(IntegerAttr(value, i64) for value in values)


def _set_factor(counter: SSAValue, factor: int) -> None:
    loop = _loop_of(counter)
    counters = list(counters_of(loop))
    earlier = marks.integers(loop.attributes.get(marks.FACTOR), marks.FACTOR, loop)
    factors = [1] * (len(counters) - len(earlier)) + earlier
    factors[counters.index(counter)] = factor
    loop.attributes[marks.FACTOR] = _integers(factors) if len(counters) > 1 else IntegerAttr(factor, i64)


def _set_banks(function: FuncOp, array: SSAValue, banks: Sequence[int]) -> None:
    attributes = {marks.BANK_FACTORS: _integers(banks), marks.BANK_DIMENSIONS: _integers(range(len(banks)))}
    if isinstance(array.owner, Operation):
        array.owner.attributes |= attributes
        return
    assert isinstance(array, BlockArgument)
    each = list(function.arg_attrs or [DictionaryAttr({})] * len(function.args))
    each[array.index] = DictionaryAttr({**each[array.index].data, **attributes})
    function.arg_attrs = ArrayAttr(each)
