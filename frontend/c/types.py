"""C's types, as on 64-bit Linux. Sizes and offsets are in bits."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from xdsl.dialects.builtin import IntegerType, Signedness, f32, f64
from xdsl.ir import Attribute


@dataclass(frozen=True)
class Integer:
    width: int
    is_signed: bool
    size: int  # with its padding
    is_bool: bool = False
    is_promoted: bool = True  # to `int`, if it is narrower; a `_BitInt` is not

    @cached_property
    def ir(self) -> Attribute:
        return IntegerType(self.width)

    @cached_property
    def port(self) -> Attribute:
        """As an argument or a result of the kernel, whose data must be read with the right sign."""
        return self.ir if self.is_signed or self.width == 1 else IntegerType(self.width, Signedness.UNSIGNED)

    def __str__(self) -> str:
        return "_Bool" if self.is_bool else f"{'u' * (not self.is_signed)}int{self.width}_t"


@dataclass(frozen=True)
class Float:
    size: int

    @property
    def ir(self) -> Attribute:
        return f32 if self.size == 32 else f64

    @property
    def port(self) -> Attribute:
        return self.ir

    def __str__(self) -> str:
        return "float" if self.size == 32 else "double"


@dataclass(frozen=True)
class Pointer:
    target: Type
    size: int = 64


@dataclass(frozen=True)
class Array:
    element: Type
    length: int | None  # None if it is not given, or not constant

    @cached_property
    def size(self) -> int:
        """0 if it is not known."""
        return (self.length or 0) * self.element.size


@dataclass(frozen=True)
class Field:
    name: str  # empty for an anonymous struct or union
    type: Type  # of a bit field, an integer of just its bits
    offset: int


@dataclass(eq=False)
class Record:
    is_union: bool
    size: int
    alignment: int
    fields: list[Field] = field(default_factory=list, repr=False)

    def path_to(self, name: str) -> list[Field]:
        """The member `name`, after the anonymous ones that it lies in."""
        for each in self.fields:
            if each.name == name:
                return [each]
            if not each.name and isinstance(each.type, Record) and (rest := each.type.path_to(name)):
                return [each, *rest]
        return []


@dataclass(frozen=True)
class Opaque:
    """A type of which the hardware holds no values."""

    name: str
    advice: str = ""
    size: int = 8  # gcc steps a `void *` by bytes

    @property
    def refusal(self) -> str:
        return f"tepal has no hardware for {self.name}" + f"; {self.advice}" * bool(self.advice)


Arithmetic = Integer | Float
Type = Integer | Float | Pointer | Array | Record | Opaque

VOID = Opaque("a value of type void")
FUNCTION = Opaque("function pointers", "call the function by its name, or choose among calls with a switch")
BOOL = Integer(1, False, 8, is_bool=True)
INT, LONG = Integer(32, True, 32), Integer(64, True, 64)


def unsigned(width: int) -> Integer:
    return Integer(width, False, width)


def promoted(type: Integer) -> Integer:
    return INT if type.is_promoted and type.width < INT.width else type


def innermost(type: Type) -> Type:
    """What an array of any rank holds. Any other type is itself."""
    return innermost(type.element) if isinstance(type, Array) else type


def words_of(type: Type) -> Type | None:
    """The plain words that hold a union, whose members share their bits."""
    if not isinstance(type, Record) or not type.is_union or not type.size:
        return None
    word = unsigned(min(type.alignment, 64))
    return word if word.size == type.size else Array(word, type.size // word.size)


def scalars_in(type: Type) -> int:
    type = words_of(type) or type
    if isinstance(type, Array):
        return (type.length or 0) * scalars_in(type.element)
    return sum(scalars_in(each.type) for each in type.fields) if isinstance(type, Record) else 1
