"""What a source or its settings ask for that must be settled before any pass runs.

An array must have its storage before a pass can dissolve it, and the standards of `sim` read from the source
which ops may be reassociated.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, StringAttr, UnitAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Attribute, Operation

from ..ir import marks
from ..ir.dialects import memref, scf
from ..ir.errors import TepalError
from ..ir.functions import call_order, clone, top_function
from ..ir.types import is_array
from ..passes import pipeline
from ..passes.analysis.queries import Loop
from ..passes.normalise.inlining import InlineCalls, SelectTop
from .annotate import array_names, loop_names, resolve, set_on_array
from .settings import Settings, unknown

_LOOPS = Loop | scf.ParallelOp | scf.ForallOp

# The ops that each attribute may be on, and what to call them.
_PLACES = {
    marks.UNROLL: (_LOOPS, "a loop"),
    marks.PIPELINE: (_LOOPS, "a loop"),
    marks.REASSOCIATE: (_LOOPS | FuncOp, "a loop or a function"),
    marks.FLUSH: (ModuleOp, "the module"),
    marks.STORAGE: (
        memref.Allocation | memref.GlobalOp | memref.GetGlobalOp,
        "an array: an argument of the kernel, an allocation or a global",
    ),
}


def with_requests(source: ModuleOp, settings: Settings) -> ModuleOp:
    """`source` with its attributes checked; or a copy, if they or the settings call for a change."""
    _check(source, settings)
    is_asked = settings.storage or settings.reassociate or settings.flush_subnormals
    if not (is_asked or any(_PLACES.keys() & x.attributes for x in source.walk())):
        return source
    module = clone(source)
    _set_storage(module, settings)
    _reassociate(module, settings)
    if settings.flush_subnormals or _is_set(module, marks.FLUSH):
        module.attributes[marks.FLUSH] = UnitAttr()
    else:
        module.attributes.pop(marks.FLUSH, None)
    for op in module.walk():
        if marks.UNROLL in op.attributes:
            marks.mark(op, marks.UNROLL, int(_is_set(op, marks.UNROLL)))
    return module


def _check(module: ModuleOp, settings: Settings) -> None:
    for op in module.walk():
        for name in op.attributes.keys() & _PLACES:
            if not isinstance(op, _PLACES[name][0]):
                raise TepalError(f"{name} belongs on {_PLACES[name][1]}", op)
        _check_values(op.attributes, op)
        if isinstance(op, FuncOp):
            for type, attributes in zip(op.function_type.inputs, op.arg_attrs or (), strict=False):
                _check_values(attributes.data, op)
                for name in attributes.data.keys() & _PLACES:
                    if name != marks.STORAGE or not is_array(type) or _is_called(op, module, settings):
                        raise TepalError(f"{name} belongs on {_PLACES[name][1]}", op)


def _is_called(function: FuncOp, module: ModuleOp, settings: Settings) -> bool:
    top = top_function(module, settings.top)
    return function is not top and function in call_order(module, top)


def _check_values(attributes: Mapping[str, Attribute], op: Operation) -> None:
    for name, value in attributes.items():
        if name.lower().startswith("tepal.") and name not in marks.KNOWN:
            raise TepalError(unknown("attribute", name, marks.KNOWN), op)
        number = value.value.data if isinstance(value, IntegerAttr) else None
        if name in (marks.FACTOR, marks.NEST_FACTOR, marks.BANK_FACTORS):
            if (least := min(marks.integers(value, name, op), default=1)) < 1:
                raise TepalError(f"{name} must be at least 1, not {least}", op)
        elif name in (marks.UNROLL, marks.REASSOCIATE, marks.FLUSH) and _truth(value) is None:
            advice = f"; for lanes, use {marks.FACTOR}" * (name == marks.UNROLL)
            raise TepalError(f"{name} must be true or false, not {value}{advice}", op)
        elif name == marks.PIPELINE and (number is None or not 1 <= number <= marks.MAX_INTERVAL):
            raise TepalError(f"{name} must be an interval from 1 to {marks.MAX_INTERVAL:,}, not {value}", op)
        elif name == marks.STORAGE and not (isinstance(value, StringAttr) and value.data in marks.STORAGES):
            given = value.data if isinstance(value, StringAttr) else str(value)
            raise TepalError(unknown("storage", given, marks.STORAGES), op)


def _truth(value: Attribute) -> bool | None:
    """A name with no value is true."""
    if isinstance(value, IntegerAttr) and (value.value.data in (0, 1) or str(value) == "true"):
        return bool(value.value.data)
    return isinstance(value, UnitAttr) or None


def _is_set(op: Operation, name: str) -> bool:
    return name in op.attributes and bool(_truth(op.attributes[name]))


def _reached(module: ModuleOp, settings: Settings) -> Iterator[Operation]:
    return (op for each in call_order(module, top_function(module, settings.top)) for op in each.walk())


def _set_storage(module: ModuleOp, settings: Settings) -> None:
    """A global's storage goes to each `get_global` of it, wherever that was given."""
    uses = [op for op in module.walk() if isinstance(op, memref.GetGlobalOp)]
    given: dict[str, Attribute] = {}
    for op in module.walk():
        if isinstance(op, memref.GlobalOp | memref.GetGlobalOp) and marks.STORAGE in op.attributes:
            symbol = op.sym_name.data if isinstance(op, memref.GlobalOp) else op.name_.string_value()
            kind = op.attributes.pop(marks.STORAGE)
            if given.setdefault(symbol, kind) != kind:
                raise TepalError(f"'{symbol}' already has the storage {given[symbol]}", op)
    for op in uses:
        if (symbol := op.name_.string_value()) in given:
            op.attributes[marks.STORAGE] = given[symbol]
    function = top_function(module, settings.top)
    names = array_names(function, _reached(module, settings))
    for name, array in resolve(settings, "storage", "array", names):
        set_on_array(function, array, {marks.STORAGE: StringAttr(settings.storage[name])})


def _reassociate(module: ModuleOp, settings: Settings) -> None:
    """Gives `fastmath<reassoc>` to the float sums and products in each loop or function that allows it."""
    if settings.reassociate is True:
        marks.mark(top_function(module, settings.top), marks.REASSOCIATE, 1)
    elif settings.reassociate:
        loops = [op for op in _reached(module, settings) if isinstance(op, _LOOPS)]
        for _, loop in resolve(settings, "reassociate", "loop", loop_names(loops)):
            marks.mark(loop, marks.REASSOCIATE, 1)

    def allowed() -> list[Operation]:
        return [inner for op in module.walk() if _is_set(op, marks.REASSOCIATE) for inner in op.walk()]

    for op in allowed():
        marks.allow_reassociation(op)
    if any(isinstance(op, CallOp) for op in allowed()):  # the callee may have other callers
        pipeline.run(module, [SelectTop(settings.top), InlineCalls()])
        for op in allowed():
            marks.allow_reassociation(op)
    for op in module.walk():
        op.attributes.pop(marks.REASSOCIATE, None)
