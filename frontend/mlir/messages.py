"""xDSL's errors, in the words of someone who writes MLIR."""

from __future__ import annotations

import re

from xdsl.utils.exceptions import DiagnosticException, ParseError

_REWORDED = {
    r"Unexpected attribute (.+)": r"\1 is not allowed here",
    r" should be of base attribute ": " is not a kind of ",
    r"Operation \S+ terminates block .*": "its block ends here, with no terminator such as a yield",
    r"Operation using value defined out of its IsolatedFromAbove.*": "it uses a value from outside",
    r"Expected 'x' in shape delimiter.*": "expected 'x' after a size, as in memref<4x8xi32>",
    r"Expected shape type": "expected sizes and an element type, as in memref<4x8xi32>",
    r"Expected ':'function type signature expected": "expected ':' and the type of the operation",
    r" at positions? \d+( to \d+)? does not verify": "",
    r"^('.'|(?:\w+ ){0,2}\w+) expected($| in .*)": r"expected \1\2",
    r"^[A-Z](?=[a-z])": lambda capital: capital[0].lower(),
    r"(?<=[a-z`])[.!]$": "",
}


def reason(error: Exception) -> str:
    """On one line. Only a diagnostic is about the user's text; any other exception is about xDSL's code."""
    if not isinstance(error, ParseError | DiagnosticException):
        return "this operation is malformed; check it with mlir-opt, and give tepal what that prints"
    text = " ".join((error.msg if isinstance(error, ParseError) else str(error)).split())
    for pattern, words in _REWORDED.items():
        text = re.sub(pattern, words, text, count=1)
    return text
