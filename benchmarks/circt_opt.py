"""A small circt-opt over the CIRCT in the pycde wheel: `circt_opt.py IN OUT PIPELINE...`.

The end of OUT's name picks what is written. It is a process of its own because CIRCT may abort.
"""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

from pycde import circt
from pycde.circt import ir, passmanager

LOWERING = (
    "disallowLocalVariables,disallowPackedStructAssignments,disallowPackedArrays,locationInfoStyle=none"
)
DIALECT_LOADERS = ("flatten-memref", "lower-scf-to-calyx")


def run(module, pipeline: str) -> None:
    passmanager.PassManager.parse(f"builtin.module({pipeline})").run(module.operation)


def write_verilog(module, path: Path) -> None:
    module.operation.attributes["circt.loweringOptions"] = ir.StringAttr.get(LOWERING)
    with path.open("w") as file:
        circt.export_verilog(module, file)


def write_calyx(module, path: Path) -> None:
    """There is no binding for `exportCalyx(ModuleOp, raw_ostream &)`, but the wheel exports the symbol."""
    library = ctypes.CDLL(str(Path(circt.__file__).parent / "_mlir_libs" / "libPyCDE_CIRCTPythonCAPI.so"))
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    standard_output = ctypes.CFUNCTYPE(ctypes.c_void_p)(("_ZN4llvm4outsEv", library))
    export = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_void_p)(
        ("_ZN5circt5calyx11exportCalyxEN4mlir8ModuleOpERN4llvm11raw_ostreamE", library)
    )
    with path.open("w") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())  # LLVM flushes it at exit
    capsule = module.operation._CAPIPtr
    if not export(pointer_of(capsule, name_of(capsule)), standard_output()):
        sys.exit("CIRCT could not export the Calyx program")


WRITERS = {
    ".mlir": lambda module, path: path.write_text(str(module)),
    ".sv": write_verilog,
    ".futil": write_calyx,
}


def main(source: str, target: str, *pipelines: str) -> None:
    with ir.Context() as context, ir.Location.unknown():
        circt.register_dialects(context)
        context.enable_multithreading(False)
        for pipeline in DIALECT_LOADERS:
            with suppress(ir.MLIRError):  # It fails on an empty module, but loads what it depends on first.
                run(ir.Module.create(), pipeline)
        module = ir.Module.parse(Path(source).read_text())
        for pipeline in pipelines:
            run(module, pipeline)
        WRITERS[Path(target).suffix](module, Path(target))


if __name__ == "__main__":
    main(*sys.argv[1:])
