"""MLIR's and LLVM's own tools as judges. They are slow to start, so each call serves many kernels."""

import ctypes
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tepal.ir.types import is_array
from tepal.sim.data.arrays import dtype_of

from .case import Fault

TOOLS = ("mlir-opt-22", "mlir-translate-22", "llc-22", "cc")
LOWERING = (
    "--convert-vector-to-scf", "--expand-strided-metadata", "--lower-affine", "--convert-scf-to-cf",
    "--convert-vector-to-llvm", "--arith-expand", "--convert-arith-to-llvm", "--convert-to-llvm",
    "--reconcile-unrealized-casts",
)  # fmt: skip
SPLIT = "// -----\n"
REFUSED = "refused by mlir-opt"


def check_accepted(stages):
    """Raises a Fault unless `mlir-opt` accepts each text of the (stage, text) pairs."""
    whole = SPLIT.join(text for _, text in stages)
    command = ["mlir-opt-22", "--split-input-file", "--mlir-disable-threading"]
    done = subprocess.run(command, input=whole, text=True, capture_output=True)
    if done.returncode:
        line = re.search(r"<stdin>:(\d+)", done.stderr)
        before = "".join(whole.splitlines(keepends=True)[: int(line[1]) if line else 0])
        raise Fault(stages[before.count(SPLIT)][0], REFUSED, done.stderr[:600])


def compile_all(cases):
    """For each case, a function from its inputs to its outputs."""
    text = "".join(
        re.sub(r"@(\w+)", rf"@\1_{at}", case.source + _entry(case)) for at, case in enumerate(cases)
    )
    for command in (
        ["mlir-opt-22", "--mlir-disable-threading", *LOWERING],
        ["mlir-translate-22", "--mlir-to-llvmir"],
    ):
        text = subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout
    with TemporaryDirectory() as folder:
        compiler = ["llc-22", "-O0", "--relocation-model=pic", "--filetype=obj", "-o", "all.o"]
        subprocess.run(compiler, input=text, text=True, cwd=folder, check=True)
        subprocess.run(["cc", "-shared", "all.o", "-lm", "-o", "all.so"], cwd=folder, check=True)
        library = ctypes.CDLL(str(Path(folder, "all.so")))
    return [_caller(case, library[f"_mlir_ciface_entry_{at}"]) for at, case in enumerate(cases)]


def _entry(case):
    """A function that takes every argument and result as a memref."""
    types = {key: str(field.type) for key, field in case.fields.items()}
    boxes = {
        key: type if is_array(case.fields[key].type) else f"memref<{type}>" for key, type in types.items()
    }
    given, returned = ([key for key in types if key.startswith(kind)] for kind in ("arg", "result"))
    operands = ", ".join(f"%{key}" if types[key] == boxes[key] else f"%{key}_value" for key in given)
    signature = " -> ".join(f"({', '.join(map(types.get, keys))})" for keys in (given, returned))
    parameters = ", ".join(f"%{key}: {box}" for key, box in boxes.items())
    lines = [
        f"func.func @entry({parameters}) attributes {{llvm.emit_c_interface}} {{",
        *(f"%{key}_value = memref.load %{key}[] : {boxes[key]}" for key in given if types[key] != boxes[key]),
        f"%all:{len(returned)} = " * bool(returned) + f"func.call @kernel({operands}) : {signature}",
        *(f"memref.store %all#{at}, %{key}[] : {boxes[key]}" for at, key in enumerate(returned)),
        "return\n}\n",
    ]
    return "\n".join(lines)


def _caller(case, function):
    def call(inputs):
        arrays = {
            key: np.array(inputs.get(key, 0), dtype_of(field.type), order="C")
            for key, field in case.fields.items()
        }
        function(*map(_descriptor, arrays.values()))
        return arrays

    return call


def _descriptor(array):
    fields = [*[array.ctypes.data] * 2, 0, *array.shape, *(step // array.itemsize for step in array.strides)]
    return (ctypes.c_int64 * len(fields))(*fields)
