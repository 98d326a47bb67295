"""The statements that hold no others: assignments, imports, and calls for their effects."""

from __future__ import annotations

import ast
from collections.abc import MutableMapping, MutableSequence, MutableSet

import numpy as np
from xdsl.ir import SSAValue

from ...ir.errors import TepalError
from ..names import give_name
from . import arrays, lists, slices
from .builder import Builder
from .constants import MADE_HERE, fold
from .control.iteration import items_of, unpack
from .directives import reassociate
from .expressions import Expressions
from .ndarrays import indexing, ufuncs
from .scalars import mixed
from .scalars.conversions import require_within, type_of
from .scalars.operators import binary
from .source import Source
from .types import INT, Kind, Type, named_by
from .values import Array, Channel, Number, Value, alternatives, scalar_type


class Assignments(Expressions):
    def __init__(self, b: Builder, source: Source) -> None:
        super().__init__(b, source)
        self._declared: dict[str, Type] = {}

    def simple_statement(self, node: ast.stmt) -> None:
        b = self.b
        match node:
            case ast.Expr(value):
                if isinstance(self._whole_value(value), reassociate):
                    raise b.error("this does nothing by itself; write `with tepal.reassociate():`")
            case ast.Assign(targets, value):
                assigned = self._whole_value(value)
                for target in targets:
                    self.assign(target, assigned)
            case ast.AnnAssign(target, annotation, value):
                if isinstance(target, ast.Name) and (declared := self._declared_type(annotation)):
                    self._declared[target.id] = declared
                if value:
                    self.assign(target, self.value(value))
            case ast.AugAssign(ast.Subscript(base, subscript), op, value):
                items, at = self.value(base), self.value(subscript)
                if type(items) is list:
                    new = binary(b, op.__class__, arrays.item(b, items, at), self.value(value))
                    self._set_item(base, items, at, new)
                else:
                    indexing.update(b, items, at, op.__class__, lambda: self.value(value))
            case ast.AugAssign(ast.Attribute() as target, op, value):
                slices.update(b, self.state_of(target), op.__class__, lambda: self.value(value))
            case ast.AugAssign(ast.Name() as target, op, value):
                if isinstance(old := self.value(target), MutableSequence | MutableSet | MutableMapping):
                    raise b.error(
                        "a table is constant; pass the array as an argument, and change it in a loop"
                    )
                if isinstance(old, Array | np.ndarray):
                    slices.update(b, arrays.as_array(b, old), op.__class__, lambda: self.value(value))
                else:
                    self.assign(target, ufuncs.binary(b, op.__class__, old, self.value(value)))
            case ast.Import() | ast.ImportFrom():
                names: dict[str, Value] = {}
                code = compile(ast.Module([node], []), MADE_HERE, "exec", dont_inherit=True)
                fold(b, exec, code, self.source.function.__globals__, names)
                self.variables |= names
            case _:
                raise self.refuse(node)

    def _whole_value(self, node: ast.expr) -> Value:
        """Only a whole statement may change a list, since a part of an expression may not run."""
        match node:
            case ast.Call(ast.Attribute(ast.Name() as base, method), arguments, []) if (
                method in lists.METHODS
            ):
                if name := self.own_list(base, items := self.value(base)):
                    self.variables[name], result = lists.after_call(
                        self.b, items, method, self.values(arguments)
                    )
                    return result
        return self.value(node)

    def _set_item(self, node: ast.expr, base: Value, subscript: Value, value: Value) -> None:
        if name := self.own_list(node, base):
            items = items_of(self.b, value) if isinstance(subscript, slice) else value
            self.variables[name] = lists.with_item(self.b, base, subscript, items)
        else:
            indexing.assign(self.b, base, subscript, value)

    def _declared_type(self, annotation: ast.expr) -> Type | None:
        """Python does not evaluate the annotation of a local variable, so it need not be a type."""
        try:
            return named_by(self.value(annotation))
        except TepalError:
            return None

    def _check_declared(self, name: str, value: Value) -> None:
        """Python casts nothing to a variable's annotation, so the value must have that type already."""
        b, declared = self.b, self._declared[name]
        for each in alternatives(value):
            type = type_of(b, each)
            if type != declared and not (type.weak and type.kind <= declared.kind):
                message = f"'{name}' is declared {declared}, but this is {type}, and Python does not cast it"
                raise b.error(f"{message}; write {declared}(...) around each value that it is given")
        if declared.kind is Kind.INTEGER and not declared.weak and scalar_type(value) != declared:
            message = (
                f"'{name}' is declared {declared}, which cannot hold this; {declared}(...) would wrap it"
            )
            require_within(b, mixed.cast(b, value, INT), declared.ends, message)

    def assign(self, target: ast.expr, value: Value) -> None:
        b = self.b
        match target:
            case ast.Name(name):
                if name in self._declared:
                    self._check_declared(name, value)
                if isinstance(main := alternatives(value)[0], Number):
                    give_name(main.value, name)
                elif isinstance(value, Array) and isinstance(value.memory, SSAValue):
                    give_name(value.memory, name)
                elif isinstance(value, Channel):
                    give_name(value.fifo, name)
                self.variables[name] = value
            case ast.Subscript(base, subscript):
                with b.at(self.source.place(target)):
                    self._set_item(base, self.value(base), self.value(subscript), value)
            case ast.Attribute():
                slices.assign(b, self.state_of(target), value)
            case ast.Tuple(targets) | ast.List(targets):
                for each, item in zip(targets, unpack(b, value, len(targets)), strict=True):
                    self.assign(each, item)
            case _:
                raise self.refuse(target)

    def state_of(self, node: ast.Attribute) -> Array:
        """The memory that an assignment to this attribute changes."""
        if not (self.is_state(base := self.value(node.value)) and node.attr == "value"):
            raise self.b.error("a kernel can set no attribute but the .value of a tepal.state(...)")
        return base

    def own_list(self, node: ast.expr, value: Value) -> str | None:
        """The variable to change, if `node` is a local one whose `value` is a list."""
        if not (isinstance(node, ast.Name) and type(value) is list and self.is_local(node.id)):
            return None
        lists.check_private(self.b, self.source.node, node.id, value)
        return node.id
