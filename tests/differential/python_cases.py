"""Cases that are easier to write in Python than in MLIR."""

from pathlib import Path
from tempfile import TemporaryDirectory

import tepal
from tepal.ir.printing import to_text

from .case import Case

HEAD = ["import numpy as np", "import tepal", "from tepal import f32, i8, i16, i32"]


def indented(lines):
    return [f"    {line}" for line in lines]


def python_case(function, factor, clock, seed, constants=()):
    with TemporaryDirectory() as folder:
        (path := Path(folder, "kernel.py")).write_text(
            "\n".join([*HEAD, *constants, "@tepal.kernel", *function, ""])
        )
        _, *inside, _ = to_text(tepal.load(path).module).splitlines(keepends=True)
    return Case("".join(inside), factor, clock, seed)
