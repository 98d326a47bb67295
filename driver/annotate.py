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
from ..ir.dialects import memref, scf
from ..ir.errors import TepalError, place_of
from ..ir.functions import top_function
from ..ir.types import is_array, shape_of
from ..passes.analysis.queries import Loop, ancestors, counters_of
from ..passes.analysis.tracing import bounds_of
from ..passes.loops.ordering import factor_at
from .settings import Settings, unknown

T = TypeVar("T")


@dataclass(frozen=True)
class ApplySettings(ModulePass):
    """Put the settings `nests`, `loops`, `banks`, `unroll` and `pipeline` on the loops and arrays they name.

    A name that several loops or arrays have stands for all of them. The loops inside one that is to be
    pipelined are marked to be unrolled.
    """

    name = "apply-settings"

    settings: Settings = field(default_factory=Settings)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        settings = self.settings
        function = top_function(op, settings.top)
        loops = [inner for inner in function.walk() if isinstance(inner, Loop)]
        counted = [loop for loop in loops if counters_of(loop)]
        nests = [loop for loop in counted if not any(map(counters_of, ancestors(loop)))]
        for name, counter in resolve(settings, "nests", "outermost loop", _counter_names(nests)):
            marks.mark(_loop_of(counter), marks.NEST_FACTOR, settings.nests[name])
        for name, counter in resolve(settings, "loops", "loop", _counter_names(counted)):
            _set_factor(counter, settings.loops[name])
        for name, array in resolve(settings, "banks", "array", array_names(function, function.walk())):
            banks, shape = settings.banks[name], shape_of(array.type)
            if len(banks) != len(shape):
                message = f"'{name}' has {len(shape)} dimensions; expected a number of banks for each"
                raise settings.error(f"{message}, got {list(banks)}", "banks", name)
            dimensions = _integers(range(len(banks)))
            set_on_array(
                function, array, {marks.BANK_FACTORS: _integers(banks), marks.BANK_DIMENSIONS: dimensions}
            )
        for name, loop in resolve(settings, "unroll", "loop", loop_names(loops)):
            marks.mark(loop, marks.UNROLL, int(settings.unroll[name]))
        for name, loop in resolve(settings, "pipeline", "loop", loop_names(loops)):
            marks.mark(loop, marks.PIPELINE, settings.pipeline[name])
        for loop in loops:
            if marks.PIPELINE in loop.attributes:
                _prepare_pipeline(loop, settings.factor)


def _prepare_pipeline(loop: Operation, factor: int) -> None:
    """Unrolls all inside the loop, and has its nest built as it was written, as a factor on a loop does."""
    if marks.number(loop, marks.UNROLL):
        raise TepalError("this loop cannot be both unrolled and pipelined; ask for one of them", loop)
    marks.mark(loop, marks.UNROLL, 0)
    for inner in [each for each in loop.walk() if each is not loop and isinstance(each, Loop)]:
        if isinstance(inner, scf.WhileOp):
            obstacle = "its number of iterations depends on the data; pipeline this loop instead"
        elif marks.PIPELINE in inner.attributes:
            obstacle = "it is to be pipelined too; ask that of only one of them"
        elif marks.number(inner, marks.UNROLL) == 0:
            obstacle = "it is to stay rolled; drop one of the two requests"
        elif marks.FACTOR in inner.attributes:
            obstacle = "it is given lanes; drop its factor"
        elif not (_has_constant_trips(inner) or any(marks.number(x, marks.UNROLL) for x in ancestors(inner))):
            obstacle = "its bounds vary; loop to the largest count with an `if` inside, or pipeline this loop"
        else:
            marks.mark(inner, marks.UNROLL, 1)
            continue
        raise TepalError(
            f"to pipeline the loop on {_line(loop)}, this one must be unrolled, but {obstacle}", inner
        )
    if marks.FACTOR not in loop.attributes:
        marks.mark(loop, marks.FACTOR, 1)
        if factor_at(loop, factor) > 1:
            marks.remark(
                loop, "a nest with a pipelined loop gets only the lanes that are asked of its own loops"
            )


def _has_constant_trips(loop: Operation) -> bool:
    return all(bounds_of(counter).trips is not None for counter in counters_of(loop))


def resolve(
    settings: Settings, key: str, what: str, names: Iterable[tuple[str | None, T]]
) -> Iterator[tuple[str, T]]:
    """Each name that the setting `key` has, with each thing that goes by it."""
    given = getattr(settings, key)
    table: Mapping[str, object] = given if isinstance(given, Mapping) else dict.fromkeys(given)
    known: dict[str, list[T]] = {}
    for name, thing in names if table else ():
        if name:
            known.setdefault(name, []).append(thing)
    seen: dict[T, str] = {}
    for name in table:
        if name not in known:
            raise settings.error(unknown(what, str(name), known), key, name)
        for thing in known[name]:
            if table[earlier := seen.setdefault(thing, name)] != table[name]:
                raise settings.error(f"'{name}' and '{earlier}' are the same {what}", key, name)
            yield name, thing


def _line(op: Operation) -> str | None:
    return f"line {place.line}" if (place := place_of(op)) else None


def _counter_names(loops: Sequence[Operation]) -> Iterator[tuple[str | None, SSAValue]]:
    for loop in loops:
        yield from ((counter.name_hint, counter) for counter in counters_of(loop))
        yield from ((name, counters_of(loop)[-1]) for name in _other_names(loop))


def _other_names(loop: Operation) -> tuple[str | None, ...]:
    return *marks.labels_of(loop), _line(loop)


def loop_names(loops: Sequence[Operation]) -> Iterator[tuple[str | None, Operation]]:
    for loop in loops:
        is_parallel = isinstance(loop, scf.ParallelOp | scf.ForallOp)
        counters = loop.regions[0].block.args if is_parallel else counters_of(loop)
        yield from (
            (name, loop) for name in (*(counter.name_hint for counter in counters), *_other_names(loop))
        )


def array_names(function: FuncOp, ops: Iterable[Operation]) -> Iterator[tuple[str | None, SSAValue]]:
    """Of the function's arguments, and of the arrays among `ops`."""
    for argument in function.args:
        if is_array(argument.type):
            yield from ((name, argument) for name in (argument.name_hint, f"arg{argument.index}"))
    for op in ops:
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


def set_on_array(function: FuncOp, array: SSAValue, attributes: dict[str, Attribute]) -> None:
    if isinstance(array.owner, Operation):
        array.owner.attributes |= attributes
        return
    assert isinstance(array, BlockArgument)
    each = list(function.arg_attrs or [DictionaryAttr({})] * len(function.args))
    each[array.index] = DictionaryAttr({**each[array.index].data, **attributes})
    function.arg_attrs = ArrayAttr(each)
