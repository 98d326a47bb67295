"""What a mutant must do: work, or be refused at a place in one of its files."""

import re
from dataclasses import dataclass

from . import capped
from .mutants import mlir_opt

STEPS = 20_000  # a mutant may well be a valid kernel that runs for minutes

# What `mlir-opt` refuses and tepal takes, since it has only one possible meaning.
HARMLESS = (
    "unexpected decimal integer literal for a floating point value",
    "may only have dialect attributes",
    "does not support properties",
    "non-affine expression",
    "mismatch of result layout",
    "expected valid keyword or string",  # `overflow<>`
    "Arith_IntegerOverflowAttr",  # the same
    "cannot be used as a dimension id",
    "cannot be used as a symbol",
    "cannot have public visibility",
    "dialect-prefixed names",
    "dlti",
    "expected result type with stride",
    "expected result type with offset",
    "failed to satisfy constraint: index attribute",
    "failed to satisfy constraint: 32-bit",
)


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


def judge(mutant, folder, *, simulate=False):
    for name, contents in mutant.files.items():
        (folder / name).write_bytes(contents)
    commands = {"opt": (), "run": ("--max-steps", STEPS), "build": ("-o", "out"), "sim": ()}
    reached, refusal = (), None
    for command, options in commands.items():
        if (command != "opt" and not reached) or (command == "sim" and (refusal or not simulate)):
            break
        outcome = capped.run(folder, command, *mutant.arguments, *options)
        if outcome.crash:
            return Verdict(reached, f"{command}: {outcome.crash}")
        if outcome.message is None:
            reached += (command,)
        elif not _is_located(refusal := outcome.message, mutant.files):
            return Verdict(reached, f"{command}: not located: {refusal[:300]}")
    if mutant.kind.endswith("mlir") and len(reached) > 1:
        theirs = mlir_opt(mutant.files["k.mlir"]).stderr.decode(errors="replace").partition("\n")[0]
        if (
            "error:" in theirs
            and not any(each in theirs for each in HARMLESS)
            and not mlir_opt(mutant.original).returncode
        ):
            return Verdict(reached, f"accepted, but mlir-opt says {theirs[:300]}")
    return Verdict(reached, refusal=refusal)
