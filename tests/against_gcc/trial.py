"""One generated kernel, called twice in gcc's build and in tepal's."""

import ctypes
import subprocess
from dataclasses import replace

import numpy as np

import tepal
from tepal.driver import flow
from tepal.driver.c import kernel_of
from tepal.driver.design import Design
from tepal.frontend.c.module import translate
from tepal.passes import pipeline
from tepal.sim.reference import executions

from .generator import generate

RUNS = 2  # the second starts from the statics that the first left
GCC = [
    "gcc",
    "-w",
    "-O0",
    "-fwrapv",
    "-fsigned-char",
    "-ffp-contract=off",
    "-fno-builtin",
    "-shared",
    "-fPIC",
]


def inputs_for(seed):
    random = np.random.default_rng(seed)
    small = random.integers(-4, 9, 8, np.int32)
    values = [
        np.where(random.random(8) < 0.5, small, random.integers(-(2**31), 2**31, 8, np.int32)),
        random.integers(0, 256, 16, np.uint8),
        random.normal(0, 50, 4).astype(np.float32),
        np.zeros(16, np.int64),
        np.array(random.integers(-3, 40), np.int32),
        np.array(random.normal(0, 10)),
    ]
    return {f"arg{at}": each for at, each in enumerate(values)}


def by_gcc(path, inputs):
    library = path.with_suffix(".so")
    subprocess.run([*GCC, "-o", library, path, "-lm"], check=True)
    kernel = ctypes.CDLL(str(library)).kernel
    library.unlink()
    *_, n, x = inputs.values()
    for _ in range(RUNS):
        arrays = {key: value.copy() for key, value in inputs.items() if value.ndim}
        result = kernel(*(each.ctypes for each in arrays.values()), int(n), ctypes.c_double(x))
        yield {**arrays, "result0": result}


def agree(got, wanted, what):
    for key, value in wanted.items():
        signed_alike = got[key].astype(np.asarray(value).dtype)  # optimised IR has no unsigned types
        np.testing.assert_array_equal(signed_alike, value, err_msg=f"{key} of {what}")


def trial(seed, folder, *, passes=False, hardware=False):
    """The reference run; for every other seed, with the helper function built once."""
    path, inputs = folder / f"kernel_{seed}.c", inputs_for(seed)
    path.write_text(generate(seed))
    wanted, kernel = list(by_gcc(path, inputs)), tepal.load(path)
    if seed % 2 and (shared := {name for name in kernel.c.copies if name.startswith("helper")}):
        kernel = kernel_of(translate(replace(kernel.c.request, shared=frozenset(shared))), kernel.settings)
    modules = {"the source": kernel.module}
    if passes:
        kernel.module.verify()
        modules["the optimised IR"] = module = flow.normalised(kernel)
        pipeline.run(module, flow.back(kernel))
    for what, module in modules.items():
        for execution, run in zip(executions(module, inputs, RUNS), wanted, strict=True):
            agree(execution.outputs, run, what)
    if hardware:
        agree(Design.of(kernel).simulate(inputs, runs=RUNS).outputs, wanted[-1], "the hardware")
