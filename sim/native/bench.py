"""The user's test bench as a process, in which the kernel's body is a call to tepal."""

from __future__ import annotations

import os
import re
import struct
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from ...frontend.c.module import Translation
from ...frontend.c.unit import without_strings
from ...ir.errors import TepalError
from . import compiler

_RESUME, _READ, _WRITE = range(3)  # as in hook.c
_CXX = (".cc", ".cpp", ".cxx")


def build(translation: Translation, sources: Sequence[Path], options: Sequence[str], folder: Path) -> Path:
    """The kernel's file is part of the program, unless the bench includes it."""
    if (command := compiler.find()) is None:
        raise TepalError("a test bench needs a C compiler; install gcc or clang, or name one in $CC")
    parts, is_hooked = [Path(__file__).with_name("hook.c")], False
    kernel = Path(translation.request.program.unit.file)
    for at, source in enumerate([*(each for each in sources if not each.samefile(kernel)), kernel]):
        if source is kernel and is_hooked:
            break
        if source.suffix.lower() != ".c":
            parts.append(source.absolute())
            continue
        parts.append(expanded := folder / f"part{at}.i")
        compiler.run(command, [*options, "-E", "-xc", source.absolute(), "-o", expanded], folder)
        text = expanded.read_text(errors="surrogateescape")
        if (start := _body_of(translation.top.name, text)) is not None:
            expanded.write_text(_hooked(translation, text, start), errors="surrogateescape")
            is_hooked = True
    if not is_hooked:
        raise TepalError(f"{command[0]} finds no body for {translation.top.name}; is it under an #if?")
    libraries = ["-lm", *["-lstdc++"] * any(each.suffix in _CXX for each in parts)]
    compiler.run(command, [*options, "-O1", *parts, "-o", "bench", *libraries], folder)
    return folder / "bench"


def _body_of(name: str, text: str) -> int | None:
    """Where the body of a function starts, after its brace, in preprocessed text."""
    code = re.sub(r"(?m)^#.*", lambda line: " " * len(line[0]), without_strings(text))
    depth, is_named = 0, False
    marks = rf"[(){{}}]|\b{re.escape(name)}(?=\s*\()"
    for mark in re.finditer(marks, code):
        depth += (mark[0] in "({") - (mark[0] in ")}")
        if mark[0] == name:
            is_named |= depth == 0
        elif is_named and depth == 0 and mark[0] == ")":
            # Old C declares the parameters between their list and the body.
            if rest := re.compile(r"\s*(?:\w[^{}()]*;\s*)?\{").match(code, mark.end()):
                return rest.end()
            is_named = False
    return None


def _hooked(translation: Translation, text: str, start: int) -> str:
    """The body begins by handing the address of each argument, and of the result, to `tepal_call`."""
    top, steps, places, ending = translation.top, list[str](), list[str](), ""
    for at, port in enumerate(translation.arguments):
        name = port.declaration.name
        if port.declaration.is_static:  # which may be declared further down
            steps.append(f"extern void *tepal_global{at};")
            ending += f"\nvoid *tepal_global{at} = (void *)&{name};"
            places.append(f"tepal_global{at}")
        else:
            steps += [f"__typeof__({name}) tepal_copy{at} = {name};"] * (not port.is_reference)
            places.append(f"(void *){name}" if port.is_reference else f"(void *)&tepal_copy{at}")
    if translation.result:
        steps.append(
            f"__typeof__({top.name}({', '.join(each.name for each in top.parameters)})) tepal_result;"
        )
        places.append("(void *)&tepal_result")
    steps.append("extern void tepal_call(void **, int);")
    steps.append(f"tepal_call((void *[]){{{', '.join([*places, '0'])}}}, {len(places)});")
    steps.append("return tepal_result;" if translation.result else "return;")
    return f"{text[:start]} {{ {' '.join(steps)} }} {text[start:]}{ending}\n"


class Bench:
    """Between `next_call` and `resume`, the program waits in the kernel."""

    def __init__(self, process: subprocess.Popen[bytes], requests: BinaryIO, replies: BinaryIO) -> None:
        self._process, self._requests, self._replies = process, requests, replies

    def next_call(self) -> tuple[int, ...] | None:
        """The address of each argument, and of the result. None if the program has ended."""
        if len(head := self._replies.read(8)) < 8:
            return None
        (count,) = struct.unpack("Q", head)
        return struct.unpack(f"{count}Q", self._receive(8 * count))

    def read(self, address: int, size: int) -> bytes:
        """With zeros where the program has no memory."""
        self._send(_READ, address, size)
        return self._receive(size)

    def write(self, address: int, data: bytes) -> None:
        self._send(_WRITE, address, len(data), data)

    def resume(self) -> None:
        self._send(_RESUME, 0, 0)

    def status(self) -> int:
        """As a shell gives it."""
        status = self._process.wait()
        return status if status >= 0 else 128 - status

    def _send(self, kind: int, address: int, size: int, data: bytes = b"") -> None:
        try:
            self._requests.write(struct.pack("3Q", kind, address, size) + data)
            self._requests.flush()
        except BrokenPipeError:
            raise TepalError(_ENDED) from None

    def _receive(self, size: int) -> bytes:
        if len(data := self._replies.read(size)) < size:
            raise TepalError(_ENDED)
        return data


_ENDED = "the test bench ended within a call of the kernel; does the kernel write to memory that is constant?"


@contextmanager
def running(program: Path, arguments: Sequence[str], stdout: int | None = None) -> Iterator[Bench]:
    """In the user's folder, with the user's standard input and output."""
    with ExitStack() as stack:
        (its_requests, requests), (replies, its_replies) = os.pipe(), os.pipe()
        ends = stack.enter_context(open(requests, "wb")), stack.enter_context(open(replies, "rb"))
        try:
            env = {**os.environ, "TEPAL_PIPES": f"{its_requests} {its_replies}"}
            process = subprocess.Popen(
                [program, *arguments], env=env, stdout=stdout, pass_fds=(its_requests, its_replies)
            )
        finally:
            os.close(its_requests)
            os.close(its_replies)
        stack.callback(process.wait)
        stack.callback(process.kill)
        yield Bench(process, *ends)
