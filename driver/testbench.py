"""A cocotb bench that runs on its own, and the inputs and right answers that go with it."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from math import isnan
from pprint import pformat
from typing import TYPE_CHECKING, Any

from ..sim.answers import cycle_estimates
from ..sim.comparison import Output
from .kernel import Data

if TYPE_CHECKING:
    from .design import Design

_BENCH = '''\
"""A cocotb bench for {top}. Run it with `python {top}_bench.py`; set SIM=verilator for Verilator."""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cocotb
from cocotb.clock import Clock
from cocotb_tools.runner import get_results, get_runner

from tepal import {driver}
from tepal.backend.interface import {classes}

HERE = Path(__file__).resolve().parent
INTERFACE = {interface}


@cocotb.test()
async def matches_the_reference(dut):
    vectors = json.loads((HERE / "{top}_vectors.json").read_text())
    Clock(dut["clk"], 10, "ns").start(start_high=False)
    driver = {driver}(dut, INTERFACE)
    await driver.reset()
    await driver.write(vectors["arrays"])
    cycles = await driver.run(vectors["scalars"], max_cycles=vectors["max_cycles"])
    assert cycles is not None, "the design did not finish"
    outputs = await driver.read(*(port.keys[0] for port in INTERFACE.readable))
    outputs |= {{port.key: [driver.result(port.key)] for port in INTERFACE.results}}
    for key, words in outputs.items():
        for at, (got, want) in enumerate(zip(words, vectors["expected"][key], strict=True)):
            # None stands for a NaN, whose bits may be any.
            assert want is None or got == want, f"{{key}}[{{at}}] is {{got}}, not {{want}}"
    cocotb.log.info("%d cycles", cycles)


if __name__ == "__main__":
    simulator = os.environ.get("SIM", "icarus")
    runner = get_runner(simulator)
    os.environ.setdefault("COCOTB_REWRITE_ASSERTION_FILES", "*_bench.py")
    with TemporaryDirectory() as folder:
        runner.build(
            sources=[HERE / "{top}.v"],
            hdl_toplevel="{top}",
            build_dir=folder,
            build_args=["-Wno-fatal"] if simulator == "verilator" else [],
            timescale=("1ns", "1ps"),
        )
        tests, failures = get_results(runner.test(test_module=Path(__file__).stem, hdl_toplevel="{top}"))
    sys.exit(bool(failures or not tests))
'''


def bench_files(design: Design, data: Data) -> dict[str, str]:
    """All that the bench needs, by name."""
    driver = design.connection.driver
    top, interface = design.interface.name, pformat(design.interface, width=110)
    classes = ", ".join(sorted(set(re.findall(r"(\w+)\(", interface))))
    return {
        f"{top}.v": design.verilog,
        f"{top}_bench.py": _BENCH.format(top=top, driver=driver, classes=classes, interface=interface),
        f"{top}_vectors.json": json.dumps(vectors(design, data)) + "\n",
    }


def vectors(design: Design, data: Data = None) -> dict[str, Any]:
    """The bit patterns of one run in software, keyed "arg0" and "result0"."""
    answer = design.answer(data)
    scalars = {port.key: answer.inputs[port.key][0] for port in design.interface.scalars}
    return {
        "scalars": scalars,
        "arrays": {key: words for key, words in answer.inputs.items() if words and key not in scalars},
        "expected": {x.field.key: _without_nans(x, answer.wanted[x.field.key]) for x in answer.outputs},
        "max_cycles": cycle_estimates(design.summary, answer.reference)[1],
    }


def _without_nans(output: Output, words: Sequence[int]) -> list[int | None]:
    format = output.format
    return [None if format and isnan(format.from_bits(word)) else word for word in words]
