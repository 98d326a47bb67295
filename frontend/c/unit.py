"""A parsed file: its types, variables and functions, each read when it is first asked for."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ...ir.errors import Place
from ...ir.limits import MAX_INTEGER_WIDTH
from . import clang, types
from .clang import Cursor, children, place_at
from .reading import Reader
from .tree import Declaration, Function
from .types import Array, Field, Float, Integer, Opaque, Pointer, Record, Type

_SIGNED = ("CHAR_S", "SCHAR", "SHORT", "INT", "LONG", "LONGLONG", "INT128")
_UNSIGNED = ("CHAR_U", "UCHAR", "USHORT", "UINT", "ULONG", "ULONGLONG", "UINT128")
_FIXED = {"BOOL": types.BOOL, "VOID": types.VOID, "FLOAT": Float(32), "DOUBLE": Float(64)}
_ADVICE = {"LONGDOUBLE": "use double", "COMPLEX": "use a struct of two floats"}


class Unit:
    def __init__(self, file: str, text: str, flags: Sequence[str], *, is_library: bool = False) -> None:
        self.file, self.text, self.flags, self.is_library = file, text, flags, is_library
        self.parsed = clang.parse(file, text, flags)
        self.definitions: dict[str, Cursor] = {}  # of the functions
        self._globals: dict[str, list[Cursor]] = {}  # the declarations of each
        self._types: dict[int, Type] = {}
        self._records: dict[int, Record] = {}
        self._variables: dict[int, Declaration] = {}
        self._functions: dict[str, Function] = {}
        for each in children(self.parsed.cursor):
            if each.kind.name == "FUNCTION_DECL" and each.is_definition():
                self.definitions[each.spelling] = each
            elif each.kind.name == "VAR_DECL":
                self._globals.setdefault(each.spelling, []).append(each)

    @cached_property
    def extents(self) -> list[tuple[Place, Place]]:
        """Of the functions."""
        return [(place_at(each.location), place_at(each.extent.end)) for each in self.definitions.values()]

    def mentions(self, function: str) -> set[str]:
        """The words of a function's body, which need not be one that tepal can read."""
        return set(
            re.findall(r"\w+", without_strings(clang.printed(self.definitions[function])).partition("{")[2])
        )

    def function(self, name: str) -> Function | None:
        if name in self.definitions and name not in self._functions:
            cursor = self.definitions[name]
            parameters = list(cursor.get_arguments())
            self._functions[name] = Function(
                name,
                place_at(cursor.location),
                place_at(cursor.extent.end),
                [self.variable(each) for each in parameters],
                self.type(cursor.result_type),
                Reader(self, without_strings(clang.printed(cursor))).node(children(cursor)[-1]),
                cursor.type.kind.name == "FUNCTIONPROTO" and cursor.type.is_function_variadic(),
                self.is_library,
                [each.type.spelling for each in parameters],
            )
        return self._functions.get(name)

    @property
    def global_names(self) -> list[str]:
        return list(self._globals)

    def global_variable(self, name: str) -> Declaration | None:
        return self.variable(self._globals[name][0]) if name in self._globals else None

    def variable(self, cursor: Cursor) -> Declaration:
        if (key := clang.identity(cursor)) not in self._variables:
            self._variables[key] = self._declaration(cursor)
        return self._variables[key]

    def _declaration(self, cursor: Cursor) -> Declaration:
        if cursor.kind.name == "PARM_DECL":
            return Declaration(
                cursor.spelling, self.type(cursor.type), place_at(cursor.location), is_parameter=True
            )
        linkage = cursor.linkage.name
        if linkage != "NO_LINKAGE":
            cursor = max([cursor, *self._globals.get(cursor.spelling, ())], key=_completeness)
        value, element = clang.initialiser(cursor), cursor.type.get_canonical()
        found = Declaration(
            cursor.spelling,
            self.type(element),
            place_at(cursor.location),
            is_static=clang.is_static(cursor),
            is_constant=element.is_const_qualified(),
            is_defined=value is not None or cursor.storage_class.name != "EXTERN",
            is_exported=linkage == "EXTERNAL",
        )
        if value is not None:
            found.read_initialiser = partial(
                Reader(self, is_constant=found.is_static).initialiser, value, found.type
            )
        return found

    def type(self, given: Any) -> Type:
        if (key := given.data[0]) not in self._types:
            self._types[key] = self._type(given.get_canonical())
        return self._types[key]

    def _type(self, given: Any) -> Type:
        try:
            kind = given.kind.name
        except ValueError:  # one that the binding does not know
            kind = ""
        if kind.startswith("FUNCTION") or given.spelling.startswith("<"):  # a builtin's size crashes libclang
            return types.FUNCTION
        size = 8 * max(given.get_size(), 0)
        if kind in _FIXED:
            return _FIXED[kind]
        if kind in _SIGNED or kind in _UNSIGNED:
            return Integer(size, kind in _SIGNED, size)
        if kind == "ENUM":
            return self.type(given.get_declaration().enum_type)
        if kind == "POINTER":
            return Pointer(self.type(given.get_pointee()))
        if kind.endswith("ARRAY"):
            length = given.get_array_size() if kind == "CONSTANTARRAY" else None
            return Array(self.type(given.get_array_element_type()), length)
        if kind == "RECORD":
            return self._record(given, size)
        if exact := re.fullmatch(r"(?:const |volatile )*(unsigned )?_BitInt\((\d+)\)", given.spelling):
            if int(exact[2]) > MAX_INTEGER_WIDTH:
                return Opaque(given.spelling, f"the limit is {MAX_INTEGER_WIDTH:,} bits", size)
            return Integer(int(exact[2]), not exact[1], size, is_promoted=False)
        return Opaque(f"the type {given.spelling}", _ADVICE.get(kind, ""), size)

    def _record(self, given: Any, size: int) -> Record:
        declaration = given.get_declaration()
        if (key := clang.identity(declaration)) in self._records:
            return self._records[key]
        is_union = declaration.kind.name == "UNION_DECL"
        record = self._records[key] = Record(is_union, size, 8 * max(given.get_align(), 1))
        for each in given.get_fields():
            type, name = self.type(each.type), each.spelling if each.spelling.isidentifier() else ""
            if each.is_bitfield() and isinstance(type, Integer):
                type = replace(type, width=each.get_bitfield_width(), size=each.get_bitfield_width())
            if name or isinstance(type, Record):
                record.fields.append(Field(name, type, each.get_field_offsetof()))
        return record

    def place_of(self, function: str) -> Place:
        return place_at(self.definitions[function].location)


def _completeness(variable: Cursor) -> tuple[bool, bool, int]:
    is_extern = variable.storage_class.name == "EXTERN"
    return clang.initialiser(variable) is not None, not is_extern, variable.type.get_size()


def without_strings(text: str) -> str:
    """For text with no comments. Each literal becomes blanks of its length."""
    return re.sub(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'""", lambda found: " " * len(found[0]), text)
