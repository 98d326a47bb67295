"""What a mutant must do: work, or be refused at a place in one of its files."""

import re
from dataclasses import dataclass
from math import prod

from . import capped
from .mutants import mlir_opt

STEPS = 20_000  # a mutant may well be a valid kernel that runs for minutes
WORDS = 1 << 18  # or one whose arrays, though within the limit, need more than the caps allow

# What `mlir-opt` refuses and tepal takes, since it has only one meaning: parts of the message or of its line.
HARMLESS = {
    "spellings": (
        "decimal integer literal for a floating point value",
        "overflow<>",
        "fastmath<>",
        "= -0 :",
        "(-9223372036854775808)",
        "failed to satisfy constraint: index attribute",
        "failed to satisfy constraint: 32-bit",
    ),
    "white space": ("\v", "\f", "\x1c", "\x1d", "\x1e", "\x1f"),
    "attributes that are ignored": (
        "may only have dialect attributes",
        "dialect-prefixed names",
        "does not support properties",
        "visibility",
        "#dlti",
    ),
    "a reduction of index values": ("cannot match reduction attribute",),
    "any index in an affine map": ("non-affine expression", "as a dimension id", "as a symbol"),
    "the layout of a view": ("mismatch of result layout", "type with stride", "type with offset"),
}


@dataclass(frozen=True)
class Verdict:
    reached: tuple[str, ...]  # the commands that succeeded
    fault: str | None = None
    refusal: str | None = None


def _is_located(message, files):
    """At a line that the file has. A binary file has only its name."""
    if place := re.match(r"(.+?):(\d+):(\d+): error: \S", message):
        return place[1] in files and 1 <= int(place[2]) <= len(files[place[1]].splitlines()) + 1
    return re.match(r"tepal: error: in\.npz\b", message) is not None


def _is_large(mutant):
    shapes = re.findall(rb"memref<((?:\d{1,9}x)+)", mutant.files.get("k.mlir", b""))
    return any(prod(map(int, shape.split(b"x")[:-1])) > WORDS for shape in shapes)


def judge(mutant, folder, *, simulate=False):
    for name, contents in mutant.files.items():
        (folder / name).write_bytes(contents)
    commands = {"opt": (), "run": ("--max-steps", STEPS), "build": ("-o", "out"), "sim": ()}
    reached, refusal = (), None
    for command, options in commands.items():
        if (command != "opt" and (not reached or _is_large(mutant))) or (
            command == "sim" and (refusal or not simulate)
        ):
            break
        outcome = capped.run(folder, command, *mutant.arguments, *options)
        if outcome.crash:
            return Verdict(reached, f"{command}: {outcome.crash}")
        if outcome.message is None:
            reached += (command,)
        elif not _is_located(refusal := outcome.message, mutant.files):
            return Verdict(reached, f"{command}: not located: {refusal[:300]}")
    if mutant.kind.endswith("mlir") and len(reached) > 1 and (objection := _objection(mutant)):
        return Verdict(reached, f"accepted, but mlir-opt says {objection[:300]}")
    return Verdict(reached, refusal=refusal)


def _objection(mutant):
    done = mlir_opt(mutant.files["k.mlir"])
    said = " ".join(done.stderr.decode(errors="replace").split("\n")[:2])
    harmless = any(part in said for parts in HARMLESS.values() for part in parts)
    return said if done.returncode and not harmless and not mlir_opt(mutant.original).returncode else None
