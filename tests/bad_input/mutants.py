"""From a seed to a set of valid files, of which one is then damaged."""

import json
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
import yaml

import tepal
from tepal.sim.data import calyx_data
from tepal.sim.data.arrays import words_of

from . import mutations

ROOT = Path(__file__).resolve().parents[2]
KERNELS = ("examples/*.mlir", "examples/*.py", "benchmarks/kernels/*.mlir", "tests/**/*.mlir")
SLOW = {"gemm_medium.mlir", "network.py"}  # to build, even undamaged

# The kernel that the settings and the data are for.
SCALE = """\
func.func @scale(%a: memref<?x2xi8>, %b: memref<4xf32>, %k: i8, %z: complex<f32>, %wide: i70) -> i8 {
  affine.for %i = 0 to 3 {
    affine.for %j = 0 to 2 {
      %x = affine.load %a[%i, %j] : memref<?x2xi8>
      %y = arith.muli %x, %k : i8
      affine.store %y, %a[%i, %j] : memref<?x2xi8>
    }
  }
  return %k : i8
}
"""
DATA = {"a": [[1, -2], [3, 4], [5, 255]], "b": [0.5, -1, 1e10, 2], "k": 3, "z": [1, 2], "arg4": 2**65}
SETTINGS = """\
top: scale
factor: 2
clock: 80.5
sizes:
  a: [3, 2]
nests:
  line 2: 2
loops:
  j: 2
banks:
  a: [1, 2]
  arg1: 2
explore:
  factors: [1, 2]
  banks: {a: [[1, 1], [1, 2]]}
  points: 8
  fit: dsp=48
"""


@dataclass(frozen=True)
class Mutant:
    kind: str
    change: str
    files: dict[str, bytes]  # the kernel first
    arguments: tuple[str, ...]  # that name the files
    original: bytes  # of the file that was damaged


@cache
def kernels(folders=()):
    """Each valid kernel, by suffix; a file of several cases gives each."""
    paths = [path for folder in folders for path in folder.rglob("*.mlir")]
    paths = paths or [path for pattern in KERNELS for path in ROOT.glob(pattern) if path.name not in SLOW]
    found = {".mlir": [], ".py": []}
    for path in sorted(paths):
        for case in path.read_text("utf-8").split("// -----\n"):
            if "expected-error" not in case:
                found[path.suffix].append(re.sub(r"(?m)^ *//.*\n|^\"\"\".*\"\"\"\n", "", case))
    return found


def mlir_opt(text, *options):
    command = ["mlir-opt-22", "--mlir-disable-threading", "--allow-unregistered-dialect", *options]
    return subprocess.run(command, input=text, capture_output=True)


@cache
def _generic(text):
    return mlir_opt(text, "--mlir-print-op-generic").stdout or text


@cache
def _npz():
    arrays = DATA | {"z": 1 + 2j, "arg4": str(DATA["arg4"])}
    return mutations.archive({f"{key}.npy": mutations.npy(np.array(x)) for key, x in arrays.items()})


@cache
def _calyx():
    design = tepal.compile(SCALE, factor=2, sizes={"a": (3, 2)})
    words = words_of(design.kernel.inputs(DATA | {"z": 1 + 2j}), design.kernel.function)
    return calyx_data.dumps(design.calyx.memories, words).encode()


# For each kind of file: its share of the mutants, its name, and how to get a valid one.
KINDS = {
    "mlir": (9, "k.mlir", lambda rng, known: rng.choice(known[".mlir"]).encode()),
    "generic mlir": (3, "k.mlir", lambda rng, known: _generic(rng.choice(known[".mlir"]).encode())),
    "python": (3, "k.py", lambda rng, known: rng.choice(kernels()[".py"]).encode()),
    "settings": (1, "settings.yaml", lambda *_: SETTINGS.encode()),
    "json data": (1, "in.json", lambda *_: json.dumps(DATA, indent=1).encode()),
    "calyx data": (1, "in.json", lambda *_: _calyx()),
    "yaml data": (1, "in.yaml", lambda *_: yaml.safe_dump(DATA, default_flow_style=None).encode()),
    "npz data": (1, "in.npz", lambda *_: _npz()),
}
_TURNS = [kind for kind, (share, _, _) in KINDS.items() for _ in range(share)]


def kind_of(seed):
    return _TURNS[seed % len(_TURNS)]


def generate(seed, folders=()):
    rng, kind = Random(seed), kind_of(seed)
    _, name, valid = KINDS[kind]
    original = valid(rng, kernels(folders))
    change = rng.choice(mutations.BY_SUFFIX[Path(name).suffix])
    files, arguments = {name: change(rng, original)}, (name,)
    if not name.startswith("k."):
        files = {"k.mlir": SCALE.encode()} | files
        arguments = ("k.mlir", "--config" if kind == "settings" else "--data", name)
    elif functions := re.findall(rb"(?m)^func.func @(\w+)", original)[1:]:
        arguments += ("--top", rng.choice(functions).decode())
    return Mutant(kind, change.__name__, files, arguments, original)
