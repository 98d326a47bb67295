"""A C kernel, built by the system's compiler, as a standard that owes nothing to tepal's front end."""

from __future__ import annotations

import ctypes
import ctypes.util
import io
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import f32
from xdsl.ir import Operation

from ...frontend.c.module import Translation
from ...frontend.c.ports import Port
from ...ir.errors import TepalError
from ...ir.functions import top_function
from ...ir.semantics import Scalar
from ...ir.semantics.scalars import ELEMENTARY
from .. import tools
from ..answers import Answer, first_fault
from ..comparison import mismatch
from ..data.arrays import Words, arguments, from_bits, output_words, results
from ..reference import executions
from . import compiler
from .images import Image

NAME = "native"
SECONDS = 60  # after which the program is given up; the reference run has ended, and is far slower

_PROGRAM = """
#define main tepal_kernel_main
#include KERNEL
#undef main
#include <stdio.h>

int main(int tepal_count, char **tepal_files) {{
  FILE *tepal_in = fopen(tepal_files[1], "rb"), *tepal_out = fopen(tepal_files[2], "wb");
  {buffers}
  for (int tepal_run = 0; tepal_run < {runs}; tepal_run++) {{
    rewind(tepal_in);
    {steps}
  }}
  return fclose(tepal_out);
}}
"""


def held_to_native(
    answer: Answer, translation: Translation, options: Sequence[str], *, flushes: bool
) -> Answer:
    """With this standard too, or with the reason that it cannot be used.

    It is the reference run that must equal the program. The other standards hold the hardware to that.
    """
    if (command := compiler.find()) is None:
        return answer.without(NAME, "there is no C compiler")
    if answer.reference.warnings:
        return answer.without(NAME, "the kernel reads what it never wrote")
    if translation.top.name == "main" and (answer.references[1:] or translation.arguments):
        return answer.without(NAME, "a program starts afresh in each run")
    with tools.scratch() as folder:
        try:
            native = _run(answer, translation, [*command, *options], Path(folder))
        except TepalError as error:
            cause = next((x for x in error.message.splitlines()[1:] if "error" in x or "undefined" in x), "")
            return answer.without(NAME, f"{Path(command[0]).name} cannot build it: {cause.strip()}")
        except subprocess.SubprocessError:
            return answer.meeting(NAME, "", "the natively compiled kernel crashed, or did not end")

    def differs(runs: Sequence[Words]) -> str | None:
        pairs = zip(runs, native, strict=True)
        return first_fault(mismatch(answer.outputs, *x, "the native program", "the reference") for x in pairs)

    if (fault := differs(answer.exact)) and answer.approximate:  # their last bits are the library's to choose
        function, shapes = top_function(translation.module), {x.field.key: x.shape for x in answer.outputs}
        inputs = {
            x.key: from_bits(answer.inputs[x.key], x.type, shapes.get(x.key, ())) for x in arguments(function)
        }
        runs = executions(translation.module, inputs, len(native), meanings=_by_library)
        fault = differs([output_words(run.outputs, function) for run in runs])
    if fault and flushes:
        return answer.without(NAME, "it keeps the subnormals that the kernel flushes")
    return answer.meeting(NAME, "the natively compiled function gives what the reference gives", fault)


def _by_library(scalar: Scalar, op: Operation) -> Callable[..., Any] | None:
    name = scalar.name.removeprefix("math.").replace("powf", "pow")
    if name not in (*ELEMENTARY.split(), "pow", "atan2", "cbrt"):
        return None
    is_single = scalar.results[0] == f32
    kind = ctypes.c_float if is_single else ctypes.c_double
    library = ctypes.CDLL(ctypes.util.find_library("m"))
    return ctypes.CFUNCTYPE(kind, *[kind] * len(scalar.operands))((name + "f" * is_single, library))


def _run(answer: Answer, translation: Translation, command: Sequence[str], folder: Path) -> list[Words]:
    function, shapes = top_function(translation.module), {x.field.key: x.shape for x in answer.outputs}
    ports = [*translation.arguments, *filter(None, [translation.result])]
    fields = iter([*arguments(function), *results(function)])
    keys = [[each.key for each in islice(fields, len(port.leaves))] for port in ports]
    images = [
        Image(port, [shapes.get(key, ()) for key in own]) for port, own in zip(ports, keys, strict=True)
    ]
    given = zip(translation.arguments, images, keys, strict=False)
    data = (image.updated(bytes(image.size), [answer.inputs[key] for key in own]) for _, image, own in given)
    (folder / "in").write_bytes(b"".join(data))
    is_main = translation.top.name == "main"
    program = "#include KERNEL\n" if is_main else _program(translation, ports, images, len(answer.references))
    (folder / "main.c").write_text(program)
    (folder / "kernel.c").symlink_to(source := os.path.abspath(translation.request.program.unit.file))
    unused = "-Wl,-dead_strip" if sys.platform == "darwin" else "-Wl,--gc-sections"  # they may call anything
    flags = ["-iquote", Path(source).parent, '-DKERNEL="kernel.c"', "-D__SYNTHESIS__", "-D__TEPAL__"]
    compiler.run(command, [*flags, "-ffunction-sections", unused, "main.c", "-o", "main", "-lm"], folder)
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    command = ["./main"] if is_main else ["./main", "in", "out"]
    status = subprocess.run(command, cwd=folder, timeout=SECONDS, check=False, **quiet).returncode  # pyright: ignore
    if status < 0 or (status and not is_main):
        raise subprocess.CalledProcessError(status, command)
    if is_main:  # of whose result only the low byte can be seen
        return [{key: [word & ~0xFF | status] for key, (word,) in answer.exact[0].items()}]
    output = io.BytesIO((folder / "out").read_bytes())
    return [
        {
            key: words
            for image, own in zip(images, keys, strict=True)
            for key, words in zip(own, image.words(output.read(image.size)), strict=True)
        }
        for _ in answer.references
    ]


def _program(translation: Translation, ports: Sequence[Port], images: Sequence[Image], runs: int) -> str:
    """Each run reads every argument's bytes, calls the kernel, and writes them and the result's."""
    top, buffers, before, passed, after = translation.top, list[str](), list[str](), list[str](), list[str]()
    spellings = dict(zip(top.parameters, top.spellings, strict=True))
    for at, (port, image) in enumerate(zip(ports, images, strict=True)):
        name = f"tepal_buffer{at}"
        if port.declaration.is_static:
            name = f"(void *)&{port.declaration.name}"
        elif port is translation.result:
            name = "(void *)&tepal_result"
        else:
            buffers.append(f"static _Alignas(64) char {name}[{image.size} + 1];")
            type = spellings[port.declaration]
            passed.append(f"(void *){name}" if port.is_reference else f"*(__typeof__({type}) *){name}")
        before += [f"fread({name}, 1, {image.size}, tepal_in);"] * (port is not translation.result)
        after.append(f"fwrite({name}, 1, {image.size}, tepal_out);")
    call = f"{top.name}({', '.join(passed)})"
    if translation.result:
        call = f"__typeof__({call}) tepal_result = {call}"
    steps = "\n    ".join([*before, f"{call};", *after])
    return _PROGRAM.format(buffers="\n  ".join(buffers), runs=runs, steps=steps)
