"""xDSL's errors, in the words of someone who writes MLIR."""

from __future__ import annotations

import re

from ..ir.constants import MAX_DENSE_WIDTH

_REWORDED = {
    r"Unexpected attribute (.+)": r"\1 is not allowed here",
    r" should be of base attribute ": " is not a kind of ",
    r"Format not implemented for (\w+)": rf"an array holds integers of up to {MAX_DENSE_WIDTH} bits, not \1",
    r"Operation \S+ terminates block .*": "its block ends here, with no terminator such as a yield",
}


def reason(error: Exception) -> str:
    """On one line."""
    text = " ".join(str(error).split())
    for pattern, words in _REWORDED.items():
        text = re.sub(pattern, words, text, count=1)
    return text or "this operation is malformed"
