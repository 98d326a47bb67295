"""The attributes that give a memory a scheme of banks."""

from __future__ import annotations

from math import prod

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from ...hardware.schemes import Scheme, SchemeKind
from ...ir import marks
from ...ir.errors import TepalError
from .queries import dimensions_of, settings_of

_SCHEMES = {f"banking.{kind}": kind for kind in SchemeKind}


def origin_of(memory: SSAValue) -> Operation:
    """The op that makes a whole memory, or the function whose argument it is."""
    origin = memory.owner if isinstance(memory.owner, Operation) else memory.owner.parent_op()
    assert origin is not None
    return origin


def has_own_banks(memory: SSAValue) -> bool:
    return any(name in settings_of(memory) for name in (*_SCHEMES, marks.BANK_FACTORS))


def scheme_of(memory: SSAValue) -> Scheme | None:
    """That which an attribute such as `banking.xor` gives it."""
    settings, origin = settings_of(memory), origin_of(memory)
    given = [name for name in (*_SCHEMES, marks.BANK_FACTORS) if name in settings]
    if len(given) > 1:
        raise TepalError(f"a memory is banked in one way, but this has {' and '.join(given)}", origin)
    if not given or (name := given[0]) not in _SCHEMES:
        return None
    scheme = Scheme(_SCHEMES[name], tuple(marks.integers(settings[name], name, origin)))
    if fault := scheme.fault(prod(dimensions_of(memory))):
        raise TepalError(f"{name} must be {fault}, not {list(scheme.numbers)}", origin)
    return scheme


def set_scheme(memory: SSAValue, scheme: Scheme) -> None:
    setting = {f"banking.{scheme.kind}": ArrayAttr([IntegerAttr(number, i64) for number in scheme.numbers])}
    if not isinstance(origin := origin_of(memory), FuncOp):
        origin.attributes |= setting
        return
    assert isinstance(memory, BlockArgument)
    each = list(origin.arg_attrs or [DictionaryAttr({})] * len(origin.args))
    each[memory.index] = DictionaryAttr({**each[memory.index].data, **setting})
    origin.arg_attrs = ArrayAttr(each)
