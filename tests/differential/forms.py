"""A kernel as MLIR's own passes leave it: forms that the generator does not write, and real front ends do."""

import re
import subprocess
from dataclasses import replace

from tepal.ir.errors import TepalError

FORMS = (
    "lower-affine,convert-scf-to-cf",
    "lower-affine,scf-for-to-while",
    "affine-loop-tile{tile-size=3}",
    "affine-loop-unroll{unroll-factor=2}",
    "affine-loop-coalescing",
    "affine-parallelize",
    "affine-super-vectorize{virtual-vector-size=4}",
    "lower-affine,flatten-memref",
    "loop-invariant-code-motion,affine-scalrep,canonicalize,cse",
)


def rewritten(case):
    """In the form that its seed picks; as it is, if `mlir-opt` cannot make that."""
    named = re.sub(  # inputs follow from the names of arguments
        r"(?m)^func.func @kernel.*$",
        lambda head: re.sub(r"%(\w+): ([^,){]+(?:\{[^}]*\})?)", r'%\1: \2 loc("\1")', head[0]),
        case.source,
    )
    passes = f"--pass-pipeline=builtin.module(func.func({FORMS[case.seed % len(FORMS)]}))"
    options = ["--mlir-use-nameloc-as-prefix", "--mlir-print-local-scope", "--mlir-disable-threading"]
    done = subprocess.run(["mlir-opt-22", passes, *options], input=named, text=True, capture_output=True)
    inside = "\n".join(done.stdout.strip().splitlines()[1:-1])
    inside = inside.replace("ub.poison : i", "arith.constant 0 : i")  # the padding of vectors may be stored
    inside = inside.replace("ub.poison : f", "arith.constant 0.0 : f")
    new = replace(case, source=inside + "\n")
    return case if done.returncode or _is_spoilt(new) else new


def _is_spoilt(case):
    """MLIR's unrolling can make a loop with no iterations run one, out of bounds."""
    try:
        return not case.references
    except TepalError as error:
        return "out of bounds" in error.message
