"""Lists that a function changes.

A list is a value here, so a change gives its variable a new one. That is what Python does only if nothing
else can reach the list, which `check_private` shows from the function's text.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from ...ir.spans import Span
from .builder import Builder
from .constants import fold
from .control.branches import choose
from .control.layouts import MAX_ITEMS
from .scalars.conversions import require_within
from .scalars.mixed import as_index
from .scalars.operators import compare, condition_of
from .values import Iteration, Value, Variables, alternatives, describe, is_constant, scalar_type

METHODS = ("append", "insert", "pop", "reverse")  # that change a list
CONSUMERS = (sum, min, max, tuple, list, sorted)  # these use up a generator at once

_ADVICE = "make it with numpy.zeros(...) instead"


def changes(node: ast.AST) -> Iterator[str]:
    """The variables that the code under `node` changes, if they are lists."""
    for each in ast.walk(node):
        match each:
            case ast.Subscript(ast.Name(name), _, ast.Store()):
                yield name
            case ast.Call(ast.Attribute(ast.Name(name), method)) if method in METHODS:
                yield name


def only_moves(body: Sequence[ast.stmt], variables: Variables) -> bool:
    """Whether each statement copies a variable, a constant or a list's item to a list's item."""

    def is_item(node: ast.expr) -> bool:
        match node:
            case ast.Subscript(ast.Name(name)):
                return type(variables.get(name)) is list
            case ast.Tuple(items):
                return all(map(is_item, items))
        return False

    return all(
        isinstance(each, ast.Assign)
        and all(map(is_item, each.targets))
        and (is_item(each.value) or isinstance(each.value, ast.Name | ast.Constant))
        for each in body
    )


def _is_new(node: ast.AST | None) -> bool:
    match node:
        case ast.List() | ast.ListComp() | ast.BinOp() | ast.Subscript(slice=ast.Slice()):
            return True
        case ast.Call(ast.Name("list" | "sorted") | ast.Attribute(attr="copy")):
            return True
    return False


@lru_cache(maxsize=64)
def _sharing(function: ast.AST, name: str) -> int | None:
    """The first line at which the list `name` may get, or may have, another name."""
    parents = {child: node for node in ast.walk(function) for child in ast.iter_child_nodes(node)}
    for node in parents:
        if isinstance(node, ast.arg) and node.arg == name:
            return node.lineno
        if isinstance(node, ast.Name) and node.id == name:
            around: list[ast.AST] = [node]
            while around[-1] is not function:
                around.append(parents[around[-1]])
            if not _is_safe(name, around):
                return node.lineno
    return None


def _callee(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def _is_safe(name: str, around: Sequence[ast.AST]) -> bool:
    """Of the use `around[0]`, inside the rest. What a call returns is checked by `check_result`."""
    use, parent = around[:2]
    is_read_at_once = _callee(parent) == "len" or isinstance(parent, ast.Subscript)
    for inner, outer in pairwise(around):
        is_late = isinstance(inner, ast.GeneratorExp) and _callee(outer) not in [
            x.__name__ for x in CONSUMERS
        ]
        is_walked = isinstance(outer, ast.For) and inner is outer.iter and not is_read_at_once
        if is_late or isinstance(inner, ast.Lambda) or (is_walked and name in changes(outer)):
            return False
    match parent:
        case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
            return _is_new(value) if use is target else not isinstance(target, ast.Name)
        case ast.For(iter=items) | ast.comprehension(iter=items):
            return use is items
        case ast.Tuple(names, ast.Store()):
            match around[2]:
                case ast.Assign([target], ast.Tuple(values)) if target is parent and len(values) == len(
                    names
                ):
                    return any(
                        name is use and _is_new(value) for name, value in zip(names, values, strict=True)
                    )
            return False
        case ast.Tuple():
            return isinstance(around[2], ast.Return)
    readers = ast.Subscript | ast.BinOp | ast.Compare | ast.Starred | ast.Return | ast.Call | ast.Attribute
    return isinstance(parent, readers)


def check_private(b: Builder, function: ast.AST, name: str, items: list[Value]) -> None:
    if line := _sharing(function, name):
        message = f"a list that is changed must have no other name, but '{name}' may get one on line {line}"
        raise b.error(f"{message}; copy it there with [:], or {_ADVICE}")
    _check_items(b, items)


def _check_items(b: Builder, items: list[Value]) -> None:
    if len(items) > MAX_ITEMS:
        raise b.error(f"a list that is changed has at most {MAX_ITEMS} items, each a register; {_ADVICE}")
    if others := [each for each in items if not scalar_type(alternatives(each)[0])]:
        raise b.error(f"a list that is changed holds only numbers, not {describe(others[0])}; {_ADVICE}")


def check_result(b: Builder, function: ast.AST, call: ast.Call, name: str, result: Value) -> None:
    """`call` was given the list `name`. It must not hand on a way to see that list change."""

    def holds_list(value: Value) -> bool:
        return isinstance(value, list) or (isinstance(value, tuple) and any(map(holds_list, value)))

    if name not in changes(function) or _is_new(call):
        return
    walked = (each.iter for each in ast.walk(function) if isinstance(each, ast.For | ast.comprehension))
    is_late = isinstance(result, Iteration) and not any(call in ast.walk(each) for each in walked)
    if is_late or holds_list(result):
        raise b.error(f"this may give another name to the list '{name}', which is changed; pass {name}[:]")


def with_item(b: Builder, items: list[Value], subscript: Value, value: Value) -> list[Value]:
    """The list after `items[subscript] = value`."""
    changed = list(items)
    if isinstance(subscript, slice) and not is_constant(subscript):
        raise b.error("a list takes only a constant slice; " + _ADVICE)
    if is_constant(subscript):
        fold(b, changed.__setitem__, subscript, value)
    else:
        at, size = as_index(b, subscript), len(items)
        require_within(b, at, Span(-size, size - 1), f"the index is out of bounds for {size} items")
        low, high = b.bounds(at)
        for position in range(max(low, -size), min(high + 1, size)):
            is_here, old = condition_of(b, compare(b, ast.Eq, at, position)), changed[position]
            changed[position] = choose(b, is_here, lambda: value, lambda old=old: old)
    _check_items(b, changed)
    return changed


def after_call(
    b: Builder, items: list[Value], method: str, given: Sequence[Value]
) -> tuple[list[Value], Value]:
    """The list after one of its `METHODS`, and what that returns."""
    if method != "append" and not is_constant(given[:1]):
        raise b.error(f"in a kernel, {method}() takes a constant position; assign to the items instead")
    changed = list(items)
    result = fold(b, getattr(changed, method), *given)
    _check_items(b, changed)
    return changed, result
