"""The cocotb test that `tepal sim` runs inside the simulator. It talks to tepal through two files."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

import cocotb

from .cocotb_driver import CocotbPins


def report(stage: str, done: int, total: int) -> None:
    print("progress", stage, done, total, sep="\t", flush=True)


@cocotb.test()
async def call(dut: Any) -> None:
    bench, job = pickle.loads(Path("job.pickle").read_bytes())
    observation = await bench.call(CocotbPins(dut, bench), job, report)
    Path("observation.pickle").write_bytes(pickle.dumps(observation))
