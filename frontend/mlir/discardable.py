"""Passes over attributes that tepal has no use for and cannot read, such as those of other tools."""

from __future__ import annotations

import re

from xdsl.context import Context
from xdsl.dialects.builtin import IntAttr, StringAttr, UnitAttr, UnregisteredAttr
from xdsl.ir import Attribute, ParametrizedAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.exceptions import ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind as Token

from .attributes import AttributeParser, LimitError, end_of
from .messages import reason

_SETTINGS = ("tepal.", "unparallelize.", "banking.")  # what the names of tepal's own attributes start with


@irdl_attr_definition
class Unread(ParametrizedAttribute):
    """Stands for an attribute, with the error to give if it is needed after all."""

    name = "tepal.unread"

    message: StringAttr
    position: IntAttr


class TolerantParser(AttributeParser):
    def __init__(self, context: Context, text: str, name: str) -> None:
        super().__init__(context, text, name)
        self._within = False  # another entry's value, or an alias's

    def need(self, attribute: Attribute | None) -> None:
        if isinstance(attribute, Unread):
            self.raise_error(attribute.message.data, attribute.position.data)

    def _parse_alias_def(self) -> None:
        name = self._current_token.text
        if name in self.attribute_aliases:
            self.raise_error(f"the alias {name} is already defined")
        with self.alias(name):
            self._consume_token()
            self.parse_punctuation("=", f" after {name}")
            self.attribute_aliases[name] = self._or_unread("\n")

    def use_alias(self) -> None:
        self.need(self.attribute_aliases.get(self._current_token.text))
        super().use_alias()

    def _parse_attribute_entry(self) -> tuple[str, Attribute]:
        name = self._current_token.text.strip('"')
        if name.startswith(_SETTINGS) or (self._within and "." not in name):
            return super()._parse_attribute_entry()
        if self._current_token.kind not in (Token.BARE_IDENT, Token.STRING_LIT):
            self.raise_error("expected the name of an attribute")
        name = self.parse_optional_identifier_or_str_literal() or ""
        if not self.parse_optional_punctuation("="):
            return name, UnitAttr()
        return name, self._or_unread(",}")

    def parse_optional_dictionary_attr_dict(self) -> dict[str, Attribute]:
        """A name with a dot is no op's own, so it can go at once."""
        entries = super().parse_optional_dictionary_attr_dict()
        return {key: x for key, x in entries.items() if "." not in key or self._can_be_printed(x)}

    def _can_be_printed(self, attribute: Attribute) -> bool:
        """An unknown dialect's attribute is kept as text, in which an alias would lose its meaning."""
        if isinstance(attribute, UnregisteredAttr):
            return self.attribute_aliases.keys().isdisjoint(re.findall(r"[#!][\w$.-]+", attribute.value.data))
        return not isinstance(attribute, Unread)

    def _or_unread(self, ends: str) -> Attribute:
        """An attribute, which runs up to one of `ends`."""
        start, depth, within = self.pos, self._depth, self._within
        self._within = True
        try:
            value = self.parse_attribute()
            if self._current_token.kind in (Token.COLON, Token.LESS):
                self.raise_error("expected the end of this attribute")
            return value
        except LimitError:
            raise
        except Exception as error:  # xDSL's constructors raise all kinds of exception
            message, at = reason(error), error.span.start if isinstance(error, ParseError) else start
            if (end := end_of(self.lexer.input.content, start, ends)) is None or end == start:
                self.raise_error(message, at)
            self._resume_from(end)
            return Unread(StringAttr(message), IntAttr(at))
        finally:
            self._depth, self._within = depth, within
