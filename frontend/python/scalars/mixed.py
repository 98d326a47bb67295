"""Operations on numbers whose type depends on the path: once for each case, or once if that is the same."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import permutations, product

from ....ir.errors import TepalError
from ....ir.spans import hull, signed_width
from ..builder import Builder
from ..control.branches import choose
from ..control.layouts import all_of, cases_of, negation
from ..types import BOOL, INT, Kind, Type, boolean, f64, integer_for, promote
from ..values import UNREAD, Mixed, Number, Value, alternatives, describe, is_constant, is_same
from . import conversions
from .conversions import cast_constant, fits, type_of
from .ranges import is_truth

Working = Callable[..., Type]  # given the operands' types, the type that an operation converts them to


def common_type(*types: Type) -> Type:
    return reduce(promote, types)


def distribute(
    b: Builder,
    function: Callable[..., Value],
    operands: Sequence[Value],
    working: Working = common_type,
    *,
    rounds_once: bool = False,
    is_exact: bool = False,
) -> Value:
    """`function`, which takes scalars, of operands that may be `Mixed`.

    `rounds_once` says that, in any type, its result is the true one rounded or wrapped to that type.
    With `is_exact`, no case is taken to agree with another.
    """
    if not any(isinstance(each, Mixed) for each in operands):
        return function(*operands)
    mains = [alternatives(each)[0] for each in operands]
    # Where NumPy makes of a case just what it makes of the main value, the case needs nothing of its own.
    is_moot = [
        not is_exact and _is_moot(b, values, mains, working)
        for values in product(*map(alternatives, operands))
    ]
    if all(is_moot[1:]):
        return function(*mains)
    agreeing: list[tuple[bool | Number, list[Value]]] = []
    differing: list[tuple[bool | Number, list[Value]]] = []
    all_cases = {id(each): cases_of(b, each).values() for each in operands}
    for cases, moot in list(zip(product(*(all_cases[id(x)] for x in operands)), is_moot, strict=True))[1:]:
        guards, values = [case.guard for case in cases], [case.value for case in cases]
        if not moot and _may_all_hold(b, guards):
            agrees = not is_exact and (
                _agrees(b, values, mains, working, rounds_once)
                or _agrees_on_constants(b, function, values, mains)
            )
            (agreeing if agrees else differing).append((all_of(b, guards), values))
    is_used = all_of(b, [negation(b, guard) for guard, _ in differing])
    result = main = choose(b, is_used is False or is_used, partial(function, *mains), lambda: UNREAD)

    def adding(guard: bool | Number, values: Sequence[Value], first: Type | None) -> Value:
        return choose(b, guard, partial(_or_stop, b, function, values), lambda: result, main=first)

    for each in agreeing:
        result = with_main(b, adding(*each, type_of(b, main)), main)
    for each in differing:
        result = adding(*each, None)
    return result


def _may_all_hold(b: Builder, guards: Sequence[bool | Number]) -> bool:
    forms = [guard.form for guard in guards if isinstance(guard, Number)]
    return all(b.facts.assuming(is_truth(x, 1)).bounds(y).high for x, y in permutations(forms, 2))


def with_main(b: Builder, value: Value, main: Value) -> Value:
    """`value`, given a cheaper way to its main part."""
    if not isinstance(value, Mixed):
        return main if type_of(b, value) == type_of(b, main) else value
    return Mixed(main, value.cases) if type_of(b, value.main) == type_of(b, main) else value


def _or_stop(b: Builder, function: Callable[..., Value], values: Sequence[Value]) -> Value:
    """A case in which Python raises may never come up, so it only stops the run that meets it."""
    try:
        return function(*values)
    except TepalError as error:
        b.require(conversions.cast(b, False, BOOL).value, error.message)
        return UNREAD


def _is_moot(b: Builder, values: Sequence[Value], mains: Sequence[Value], working: Working) -> bool:
    if working(*(type_of(b, each) for each in values)).weak or not _agrees(b, values, mains, working, False):
        return False
    pairs = (
        (value, type_of(b, main)) for value, main in zip(values, mains, strict=True) if value is not main
    )
    return all(
        type.kind is Kind.FLOAT or fits(b, value, type) for value, type in pairs
    )  # else it must be checked


def _agrees(
    b: Builder, values: Sequence[Value], mains: Sequence[Value], working: Working, rounds_once: bool
) -> bool:
    """Whether, in the case where the operands are `values`, the result for `mains` is the true one cast."""
    true, used = (working(*(type_of(b, each) for each in operands)) for operands in (values, mains))
    held = [(value, type_of(b, main)) for value, main in zip(values, mains, strict=True) if value is not main]

    def is_held(value: Value, type: Type) -> bool:
        return fits(b, value, type) and (used.kind is not Kind.FLOAT or fits(b, value, f64))

    if not true.weak and not (true.kind is used.kind is Kind.FLOAT and true.width > used.width):
        return true == used and all(type == used or is_held(value, type) for value, type in held)
    # A float of twice the precision, rounded again, is the narrower one's own result.
    is_alike = true == used or (rounds_once and true.kind is used.kind is not Kind.BOOL)
    return is_alike and all(fits(b, *each) for each in held) and all(fits(b, value, used) for value in values)


def _agrees_on_constants(
    b: Builder, function: Callable[..., Value], values: Sequence[Value], mains: Sequence[Value]
) -> bool:
    types = [type_of(b, main) for main in mains]
    if any(type.subclass for type in types):
        return False
    if not is_constant(values) or not all(
        type.kind is Kind.FLOAT or fits(b, value, type) for value, type in zip(values, types, strict=True)
    ):
        return False
    try:
        true = function(*values)
    except TepalError:
        return True
    try:
        used = function(*map(partial(cast_constant, b), values, types))
        return is_constant((true, used)) and is_same(cast_constant(b, true, type_of(b, used)), used)
    except TepalError:
        return False


def cast(b: Builder, value: Value, to: Type) -> Number:
    return _to(b, conversions.cast, value, to)


def convert(b: Builder, value: Value, to: Type) -> Number:
    return _to(b, conversions.convert, value, to)


def _to(b: Builder, change: Callable[[Builder, Value, Type], Number], value: Value, to: Type) -> Number:
    return conversions.cast(b, distribute(b, lambda x: change(b, x, to), [value], lambda _: to), to)


def truth(b: Builder, value: Value) -> Number:
    return conversions.truth(b, distribute(b, partial(conversions.truth, b), [value], lambda _: boolean))


def as_index(b: Builder, value: Value) -> int | Number:
    """A subscript, a size or a loop bound."""
    if any(type_of(b, each).kind is not Kind.INTEGER for each in alternatives(value)):
        raise b.error(f"expected an integer, got {describe(value)}")
    return int(value) if is_constant(value) else conversions.to_index(b, cast(b, value, INT))


def holding_type(b: Builder, value: Value) -> Type:
    """The type that a number has where it must have one: the main one, or else a wider."""
    scalars = alternatives(value)
    main = type_of(b, scalars[0])
    if all(fits(b, each, main) for each in scalars):
        return main
    if any(type_of(b, each).kind is Kind.FLOAT for each in scalars):
        return f64
    least = integer_for(*hull(map(b.bounds, scalars)))
    return (
        INT
        if least.width > INT.width
        else Type(Kind.INTEGER, max(8, 1 << (least.width - 1).bit_length()), least.is_signed)
    )


def keep(b: Builder, value: Value, to: Type, what: str) -> Number:
    """The cast of an argument or a result, which must not change it. A float may round to another."""
    message = f"{what} does not fit {to}; write {to}(...) if it may be changed"

    def check(x: Value) -> None:
        source = type_of(b, x)
        if fits(b, x, to) or source.kind is to.kind is Kind.FLOAT:
            return
        if Kind.FLOAT not in (source.kind, to.kind):
            return conversions.require_within(b, x, to.ends, message)
        wide = f64 if source.kind is Kind.FLOAT else Type(Kind.INTEGER, signed_width(*b.bounds(x)) + 1)
        before, after = (conversions.cast(b, each, wide).value for each in (x, conversions.cast(b, x, to)))
        b.require(b.test("oeq" if wide == f64 else "eq", before, after), message)

    for case in cases_of(b, value).values():
        choose(b, case.guard, partial(check, case.value), lambda: None)
    return cast(b, value, to)
