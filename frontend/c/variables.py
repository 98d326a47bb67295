"""Declaring variables, and giving them their first values."""

from __future__ import annotations

from dataclasses import replace

from xdsl.ir import Block, OpResult

from ...ir.limits import MAX_MEMORY_WORDS
from ...passes.analysis.linear import Linear
from ..names import give_name
from .builder import Known, known
from .context import Context, held_type
from .copies import BYTE, assign, clear, member
from .memory import address_of
from .objects import Lifetime, Variable
from .operators import advanced, convert, number
from .tree import Declaration, Node
from .types import Arithmetic, Array, Integer, Record, Type, innermost, scalars_in
from .values import Address, Number, Value

_CONSTANT_KINDS = ("number", "string", "cast", "unary", "binary", "conditional", "list")


def lookup(t: Context, node: Node) -> Address:
    declaration: Declaration = node.value
    if not declaration.is_static:
        return address_of(t.local(declaration, declaration.name, _sized(t, declaration)))
    if declaration in t.ports:
        return t.ports[declaration]
    if not declaration.is_defined:
        advice = "define it in this file, or list it under `globals` in the settings to make it an argument"
        raise t.b.error(f"'{declaration.name}' is declared extern, and has no definition; {advice}")
    with t.at(declaration.place):
        variable = t.variable(declaration, declaration.name, declaration.type, Lifetime.STATIC)
    if declaration.is_assigned:  # which spares a translation that would find it out
        t.storage.note_write(variable)
    return _with_contents(t, variable, declaration.initialiser)


def string(t: Context, node: Node) -> Address:
    return _with_contents(t, t.variable(node, "text", node.type, Lifetime.STATIC), node)


def literal(t: Context, node: Node) -> Address:
    if t.storage.is_initialising:
        return _with_contents(
            t, t.variable(node, "table", node.type, Lifetime.STATIC), node.value.initialiser
        )
    declare(t, node)
    return lookup(t, node)


def _with_contents(t: Context, variable: Variable, initialiser: Node | None) -> Address:
    if variable.contents is None:
        with t.storage.initialising(variable), t.b.inside(Block()):
            if initialiser and not _as_table(variable, initialiser):
                _initialise(t, address_of(variable), initialiser)
    return address_of(variable)


def _as_table(variable: Variable, initialiser: Node) -> bool:
    """The quick way for an array of plain numbers. Says whether it is one."""
    element, items = innermost(variable.type), initialiser.children
    if (
        not isinstance(element, Arithmetic)
        or initialiser.kind != "list"
        or scalars_in(variable.type) > MAX_MEMORY_WORDS
    ):
        return False
    if not all(each.kind == "number" and each.type == element for each in items):
        return False
    words = [known(0, element.ir).number] * scalars_in(variable.type)
    for (offset, _), item in zip(initialiser.value, items, strict=True):
        words[offset // element.size] = known(item.value, element.ir).number
    variable.contents = {(next(variable.root.leaves()), ""): words}
    return True


def _sized(t: Context, declaration: Declaration) -> Type:
    """A variable-length array has the lengths that its declaration found."""
    return t.frame.types.get(declaration) or held_type(declaration)


def _with_lengths(t: Context, type: Type, lengths: list[Node]) -> Type:
    if not isinstance(type, Array) or not lengths:
        return type
    length = number(t.b, t.value(lengths[0])).term
    if not isinstance(length, Known) or length.number < 1:
        raise t.b.error(
            "the length of this array is only known at run time; give it the largest that it needs"
        )
    return Array(_with_lengths(t, type.element, lengths[1:]), int(length.number))


def declare(t: Context, node: Node) -> None:
    declaration: Declaration = node.value
    t.frame.declared.append(declaration)
    if declaration.is_static:
        return
    if declaration.lengths:
        t.frame.types[declaration] = _with_lengths(t, declaration.type, declaration.lengths)
    type, initialiser = _sized(t, declaration), declaration.initialiser if t.flow.is_live else None
    is_scalar = not isinstance(type, Array | Record)
    if is_scalar and initialiser and initialiser.kind != "list":
        return bind(t, declaration, t.converted(initialiser, type))
    variable = t.local(declaration, declaration.name, type)
    if declaration.is_assigned:
        t.storage.note_write(variable)
    if initialiser is None:
        if is_scalar and not declaration.is_addressed:
            t.note_unset(variable)
    elif any(leaf.shape for leaf in variable.root.leaves()) and _is_constant(initialiser):
        _declare_table(t, variable, initialiser)
    else:
        if initialiser.kind in ("list", "string") and not _is_complete(initialiser, type):
            clear(t, address_of(variable))
        _initialise(t, address_of(variable), initialiser)


def bind(t: Context, declaration: Declaration, value: Value) -> None:
    """Gives a variable its first value. A scalar that keeps it needs no memory."""
    type = held_type(declaration)
    may_be_skipped = t.frame.function.has_labels and not declaration.is_parameter
    if declaration.is_assigned or declaration.is_addressed or may_be_skipped or isinstance(type, Record):
        with t.at(declaration.place):
            variable = t.local(declaration, declaration.name, type)
        return assign(t, address_of(variable), value)
    t.frame.bound[declaration] = value
    if isinstance(value, Number) and isinstance(value.term, OpResult):
        give_name(value.term, declaration.name)


def _declare_table(t: Context, variable: Variable, initialiser: Node) -> None:
    """An array that is never written is its initialiser. Any other starts as a copy of that."""
    t.storage.assume(variable)
    if not variable.is_written:
        _with_contents(t, variable, initialiser)
        return
    table = t.variable(initialiser, f"{variable.name}_start", variable.type, Lifetime.STATIC)
    source = _with_contents(t, table, initialiser)
    items = [x for words in (table.contents or {}).values() for x in words if x or str(x) == "-0.0"]
    if 4 * len(items) > scalars_in(variable.type) or len(items) > 8:
        return assign(t, address_of(variable), source)
    clear(t, address_of(variable))
    if items:
        _initialise(t, address_of(variable), initialiser)


def _is_constant(initialiser: Node) -> bool:
    def is_fixed(node: Node) -> bool:
        is_table = node.kind == "variable" and node.value.is_static and node.value.is_constant
        return node.kind in _CONSTANT_KINDS or (is_table and node.value.is_defined)

    return all(map(is_fixed, initialiser.walk()))


def _is_complete(initialiser: Node, type: Type) -> bool:
    if initialiser.kind == "string":
        return False
    parts = zip(initialiser.value, initialiser.children, strict=True)
    return sum(kind.size for (_, kind), item in parts if item.kind != "string") == type.size


def _initialise(t: Context, target: Address, initialiser: Node) -> None:
    """Writes what the initialiser mentions."""
    type = target.type
    if initialiser.kind == "list":
        for (offset, kind), item in zip(initialiser.value, initialiser.children, strict=True):
            _initialise(t, _part_at(target, offset, kind), item)
    elif initialiser.kind == "string" and isinstance(type, Array):
        element = type.element if isinstance(type.element, Integer) else BYTE
        first = target.first_element(element)
        for index, byte in enumerate(initialiser.value[: type.length]):
            assign(t, advanced(first, Linear(index)), Number(element, known(byte, element.ir)))
    else:
        with t.at(initialiser.place):
            assign(t, target, convert(t.b, t.value(initialiser), type))


def _part_at(whole: Address, offset: int, type: Type) -> Address:
    """The member or element, at any depth, of the object `whole`."""
    (at,) = whole.positions
    while at.part.declared != type and at.offset.constant == 0:
        if (element := at.part.element) and type.size <= element.size - offset % element.size:
            index, offset = divmod(offset, element.size)
            at = at.first_element(element.type).advanced(Linear(index), element.type)
        elif inner := next((x for x in at.part.members if x.holds(offset - x.offset, type.size)), None):
            at, offset = replace(at, part=inner), offset - inner.offset
        else:
            break
    return member(whole.moved(type, lambda _: at), offset, type)
