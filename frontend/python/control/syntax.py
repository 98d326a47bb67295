"""What the text of a function shows of its branches and jumps."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

JUMPS = ast.Break | ast.Continue | ast.Return
NESTED_ARMS = 8  # a longer `elif` chain is not nested as it is written


def arms_of(node: ast.If) -> list[ast.If]:
    """The `if` and each `elif`."""
    arms = [node]
    while len(rest := arms[-1].orelse) == 1 and isinstance(rest[0], ast.If):
        arms.append(rest[0])
    return arms


def has_jumping_side(node: ast.If) -> bool:
    return len(arms_of(node)) <= NESTED_ARMS and any(map(ends_in_jump, (node.body, node.orelse)))


def ends_in_jump(statements: Sequence[ast.stmt]) -> bool:
    return bool(statements) and isinstance(statements[-1], JUMPS)


def exits_of(statements: Sequence[ast.stmt]) -> Iterator[ast.Break | ast.Return]:
    """The statements that leave the loop whose body this is."""
    for statement in statements:
        match statement:
            case ast.Break() | ast.Return():
                yield statement
            case ast.If():
                arms = arms_of(statement)
                yield from exits_of([*(each for arm in arms for each in arm.body), *arms[-1].orelse])
            case ast.With(body=body):
                yield from exits_of(body)
            case ast.For(body=body, orelse=otherwise) | ast.While(body=body, orelse=otherwise):
                yield from (each for each in exits_of(body) if isinstance(each, ast.Return))
                yield from exits_of(otherwise)
