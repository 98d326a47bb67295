"""From libclang's cursors to nodes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from ...ir.errors import Place, TepalError
from . import braces, clang, types
from .clang import Cursor, children, place_at
from .tree import LOOPS, LVALUES, Declaration, Loop, Node
from .types import Array, Pointer, Record, Type

if TYPE_CHECKING:
    from .unit import Unit

MAX_DEPTH = 1000  # of the tree: a sum has a level for each term

_PLAIN = {
    "COMPOUND_STMT": "block",
    "NULL_STMT": "block",
    "UNEXPOSED_STMT": "block",  # one with an attribute, such as `fallthrough`
    "IF_STMT": "if",
    "SWITCH_STMT": "switch",
    "RETURN_STMT": "return",
    "BREAK_STMT": "break",
    "CONTINUE_STMT": "continue",
    "DEFAULT_STMT": "case",
    "CONDITIONAL_OPERATOR": "conditional",
    "ARRAY_SUBSCRIPT_EXPR": "subscript",
    "StmtExpr": "statements",
}
_CONSTANTS = ("INTEGER_LITERAL", "FLOATING_LITERAL", "CHARACTER_LITERAL", "CXX_UNARY_EXPR")
_CONSTANT_BUILTINS = re.compile(r"__builtin_(inf|nan|huge_val|constant_p|classify_type)f?")
_REFUSALS = {
    "ASM_STMT": "tepal has no hardware for assembly code",
    "INDIRECT_GOTO_STMT": "tepal has no hardware for a computed goto; use a switch",
    "ADDR_LABEL_EXPR": "tepal has no hardware for the address of a label; use a switch",
    "CXX_UNARY_EXPR": "the size of a variable-length array is not known here; multiply its lengths",
}


class Reader:
    """Reads one function, whose `text` tells which clauses each `for` has: libclang does not."""

    def __init__(self, unit: Unit, text: str = "", *, is_constant: bool = False) -> None:
        self.unit, self._clauses, self._is_constant = unit, _clauses(text), is_constant
        self._depth = 0

    def node(self, cursor: Cursor) -> Node:
        kind, place = cursor.kind.name, place_at(cursor.location)
        type = self.unit.type(cursor.type) if cursor.kind.is_expression() else types.VOID
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise TepalError(
                f"operators and statements are nested more than {MAX_DEPTH:,} deep; split them up", place
            )
        if kind in _PLAIN:
            node = Node(_PLAIN[kind], place, type, self._nodes(cursor))
        elif read := getattr(self, f"_{kind.lower()}", None):
            node = read(cursor, place, type)
        else:
            node = self._constant(cursor, place, type)
        self._depth -= 1
        # libclang gives a parameter that is written as an array that type, and so all that comes from it.
        is_parameter = node.kind == "variable" and node.value.is_parameter
        if isinstance(node.type, Array) and (is_parameter or node.kind not in LVALUES):
            node.type = Pointer(node.type.element)
        return node

    def _nodes(self, cursor: Cursor) -> list[Node]:
        return [self.node(x) for x in children(cursor) if x.kind.is_expression() or x.kind.is_statement()]

    def _constant(self, cursor: Cursor, place: Place, type: Type) -> Node:
        value = clang.evaluate(cursor) if type.size <= 64 else None
        if value is not None:
            return Node("number", place, type, value=value)
        kind = cursor.kind.name
        if kind == "INTEGER_LITERAL":
            message = "this literal has more than 64 bits; build it from narrower ones with << and |"
        else:
            message = type.refusal if isinstance(type, types.Opaque) and kind in _CONSTANTS else None
        return _refused(place, message or _REFUSALS.get(kind, "tepal cannot read this construct"), type)

    def _string_literal(self, cursor: Cursor, place: Place, type: Type) -> Node:
        if not cursor.spelling.startswith(('"', 'u8"')):
            return _refused(place, "tepal has no wide strings; use an array of numbers", type)
        return Node("string", place, type, value=ast.literal_eval("b" + cursor.spelling.removeprefix("u8")))

    def _decl_ref_expr(self, cursor: Cursor, place: Place, type: Type) -> Node:
        target = cursor.referenced
        if target.kind.name == "ENUM_CONSTANT_DECL":
            return Node("number", place, type, value=target.enum_value)
        if target.kind.name == "FUNCTION_DECL":
            return Node("function", place, types.FUNCTION, value=target.spelling)
        variable = self.unit.variable(target)
        return Node("variable", place, variable.type, value=variable)

    def _paren_expr(self, cursor: Cursor, place: Place, type: Type) -> Node:
        return self.node(children(cursor)[0])

    def _unexposed_expr(self, cursor: Cursor, place: Place, type: Type) -> Node:
        inner = children(cursor)
        if len(inner) == 1 and inner[0].kind.is_expression():  # an implicit conversion
            operand = self.node(inner[0])
            is_same = operand.type == type or operand.kind == "function"
            return operand if is_same else Node("cast", place, type, [operand])
        if len(inner) == 4 and all(each.kind.is_expression() for each in inner):
            return Node("otherwise", place, type, [self.node(inner[0]), self.node(inner[3])])
        return self._constant(cursor, place, type)

    def _cstyle_cast_expr(self, cursor: Cursor, place: Place, type: Type) -> Node:
        return Node("cast", place, type, [self.node(children(cursor)[-1])])

    def _generic_selection_expr(self, cursor: Cursor, place: Place, type: Type) -> Node:
        """libclang does not tell which branch is taken, but the result has the type of that one."""
        branches = [each for each in self._nodes(cursor)[1:] if each.type == type]
        if type is types.FUNCTION:
            cursors = [each for each in children(cursor) if each.kind.is_expression()][1:]
            branches = [
                self.node(x) for x in cursors if x.type.get_canonical() == cursor.type.get_canonical()
            ]
        if len(branches) == 1:
            return branches[0]
        if (value := clang.evaluate(cursor)) is not None:
            return Node("number", place, type, value=value)
        return _refused(place, "tepal needs the branches of a _Generic to differ in type", type)

    def _member_ref_expr(self, cursor: Cursor, place: Place, type: Type) -> Node:
        (owner,) = self._nodes(cursor)
        if not cursor.spelling.isidentifier():  # an anonymous member, on the way to one that has a name
            return owner
        if isinstance(owner.type, Pointer):
            owner = Node("dereference", place, owner.type.target, [owner])
        assert isinstance(owner.type, Record)
        return Node("member", place, type, [owner], owner.type.path_to(cursor.spelling))

    def _unary_operator(self, cursor: Cursor, place: Place, type: Type) -> Node:
        operator, (operand,) = clang.unary_operator(cursor) or "", self._nodes(cursor)
        if operator == "__extension__" or (operand.kind == "function" and operator in "&*"):
            return operand
        if operator == "&":
            if operand.kind == "variable":
                operand.value.is_addressed = True
            return Node("address", place, Pointer(operand.type), [operand])
        if operator == "*":
            return Node("dereference", place, type, [operand])
        if operator[-2:] in ("++", "--"):
            return Node("step", place, type, [_assigned(operand)], operator)
        return Node("unary", place, type, [operand], operator)

    def _binary_operator(self, cursor: Cursor, place: Place, type: Type) -> Node:
        operator, (left, right) = clang.binary_operator(cursor), self._nodes(cursor)
        if operator == "=":
            return Node("assign", place, type, [_assigned(left), right], "")
        return Node("binary", place, type, [left, right], operator)

    def _compound_assignment_operator(self, cursor: Cursor, place: Place, type: Type) -> Node:
        left, right = self._nodes(cursor)
        return Node("assign", place, type, [_assigned(left), right], clang.binary_operator(cursor)[:-1])

    def _call_expr(self, cursor: Cursor, place: Place, type: Type) -> Node:
        callee, *arguments = self._nodes(cursor)
        if callee.kind != "function":
            return _refused(place, types.FUNCTION.refusal, type)
        if _CONSTANT_BUILTINS.fullmatch(callee.value):
            return self._constant(cursor, place, type)
        return Node("call", place, type, arguments, callee.value)

    def _compound_literal_expr(self, cursor: Cursor, place: Place, type: Type) -> Node:
        value = self.initialiser(children(cursor)[-1], type)
        unnamed = Declaration("", type, place, is_addressed=True, read_initialiser=lambda: value)
        return Node("literal", place, type, value=unnamed)

    def initialiser(self, cursor: Cursor, type: Type) -> Node:
        if cursor.kind.name != "INIT_LIST_EXPR":
            return self.node(cursor)
        return braces.flatten(type, self._items(cursor), place_at(cursor.location))

    def _items(self, cursor: Cursor) -> list[braces.Item]:
        items, place = [], place_at(cursor.location)
        for each in children(cursor):
            if number := self._is_constant and self._evaluated(each, place):
                items.append(braces.Item((), number))
                continue
            is_designated = each.kind.name == "UNEXPOSED_EXPR" and each.type.kind.name == "VOID"
            *designators, value = children(each) if is_designated else [each]
            inner = self._items(value) if value.kind.name == "INIT_LIST_EXPR" else self.node(value)
            items.append(braces.Item(_designators(designators), inner))
        return items

    def _evaluated(self, cursor: Cursor, place: Place) -> Node | None:
        """The quick way through a large table."""
        type = self.unit.type(cursor.type)
        value = clang.evaluate(cursor) if isinstance(type, types.Arithmetic) and type.size <= 64 else None
        return None if value is None else Node("number", place, type, value=value)

    def _decl_stmt(self, cursor: Cursor, place: Place, type: Type) -> Node:
        found = []
        for each in (each for each in children(cursor) if each.kind.name == "VAR_DECL"):
            variable, value = self.unit.variable(each), clang.initialiser(each)
            if value is not None and not variable.is_static:
                variable.initialiser = self.initialiser(value, variable.type)
            elif isinstance(variable.type, Array) and not variable.type.size:
                variable.lengths = self._nodes(each)[::-1]
            found.append(Node("declare", variable.place, value=variable))
        return Node("block", place, children=found)

    def _label_stmt(self, cursor: Cursor, place: Place, type: Type) -> Node:
        (statement,) = self._nodes(cursor)
        loop = statement.children[-1] if statement.value == "for" else statement
        if loop.kind in LOOPS:
            loop.value.label = cursor.spelling
        return Node("label", place, children=[statement], value=cursor.spelling)

    def _goto_stmt(self, cursor: Cursor, place: Place, type: Type) -> Node:
        return Node("goto", place, value=children(cursor)[0].spelling)

    def _case_stmt(self, cursor: Cursor, place: Place, type: Type) -> Node:
        *ends, statement = children(cursor)
        values = clang.evaluate(ends[0]), clang.evaluate(ends[-1])
        return Node("case", place, children=[self.node(statement)], value=values)

    def _while_stmt(self, cursor: Cursor, place: Place, type: Type) -> Node:
        return _loop("while", cursor, [*self._nodes(cursor), Node("block", place)])

    def _do_stmt(self, cursor: Cursor, place: Place, type: Type) -> Node:
        return _loop("do", cursor, [*self._nodes(cursor)[::-1], Node("block", place)])

    def _for_stmt(self, cursor: Cursor, place: Place, type: Type) -> Node:
        present, written = next(self._clauses), iter(self._nodes(cursor))
        blanks = Node("block", place), Node("number", place, types.INT, value=1), Node("block", place)
        start, test, step = (next(written) if has else x for has, x in zip(present, blanks, strict=True))
        return Node(
            "block", place, children=[start, _loop("while", cursor, [test, next(written), step])], value="for"
        )


def _refused(place: Place, message: str, type: Type) -> Node:
    """The error is raised only if the translation comes to it."""
    return Node("refused", place, type, value=message)


def _assigned(target: Node) -> Node:
    whole = target
    while whole.kind in ("member", "subscript") or (
        whole.kind == "cast" and isinstance(whole.children[0].type, Array)
    ):
        whole = whole.children[0]
    if whole.kind == "variable" and (whole is target or not isinstance(whole.type, Pointer)):
        whole.value.is_assigned = True
    return target


def _loop(kind: str, cursor: Cursor, parts: list[Node]) -> Node:
    return Node(kind, place_at(cursor.location), children=parts, value=Loop(place_at(cursor.extent.end)))


def _designators(cursors: list[Cursor]) -> list[braces.Designator]:
    found: list[braces.Designator] = []
    for before, each in zip([None, *cursors], cursors, strict=False):
        if each.kind.name == "MEMBER_REF":
            found += [each.spelling] * each.spelling.isidentifier()
            continue
        first = last = int(clang.evaluate(each) or 0)
        if before is not None and isinstance(earlier := found[-1], range) and _is_range(before, each):
            first, found = earlier.start, found[:-1]
        found.append(range(first, last + 1))
    return found


def _is_range(first: Cursor, last: Cursor) -> bool:
    """Whether they are written `[first ... last]`, and not `[first][last]`."""
    between = type(first.extent).from_locations(first.extent.end, last.extent.start)
    return any(token.spelling == "..." for token in first.translation_unit.get_tokens(extent=between))


def _clauses(text: str) -> Iterator[list[bool]]:
    """For each `for` in turn, whether it has each of its three."""
    for start in re.finditer(r"\bfor \(", text):
        depth, ends = 0, [start.end() - 1]
        for mark in re.compile(r"[;(){}]").finditer(text, start.end()):
            depth += (mark[0] in "({") - (mark[0] in ")}")
            if depth < 0 or (depth == 0 and mark[0] == ";"):
                ends.append(mark.start())
            if depth < 0:
                break
        yield [bool(text[after + 1 : end].strip()) for after, end in pairwise(ends)]
