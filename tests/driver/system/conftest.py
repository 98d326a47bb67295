"""Small kernels, and a way to run the cocotb benches of this folder on them."""

import pickle
from functools import cache
from pathlib import Path

import pytest
from cocotb_tools.runner import get_results, get_runner

import tepal
from tepal.driver.testbench import vectors

HERE = Path(__file__).resolve().parent
FACTORS = {"widths": 2, "module": 2, "matvec": 3, "centre": 2, "wild_floats": 2}


@pytest.fixture(scope="session")
def kernels():
    return HERE / "kernels.mlir"


@pytest.fixture(scope="session")
def system(kernels):
    """`system("gcd", "axi-lite")` is that function of kernels.mlir, with that interface."""

    @cache
    def design(top, interface="native", **settings):
        return tepal.compile(kernels, top=top, factor=FACTORS.get(top, 1), interface=interface, **settings)

    return design


@pytest.fixture
def bench(tool, tmp_path, monkeypatch):
    """Runs cocotb tests on Icarus. They get the interface, and the reference's run on each of `inputs`."""
    tool("iverilog")
    monkeypatch.syspath_prepend(HERE)
    monkeypatch.setenv(
        "COCOTB_REWRITE_ASSERTION_FILES", "bench_*.py"
    )  # and not every library, at each launch

    def run(design, module, tests, inputs=(None,), *, verilog=None, standard="2012"):
        top, job = design.interface.name, (design.interface, [vectors(design, data) for data in inputs])
        (tmp_path / "design.v").write_text(verilog or design.verilog)
        (tmp_path / "job.pickle").write_bytes(pickle.dumps(job))
        runner = get_runner("icarus")
        runner.build(
            sources=[tmp_path / "design.v"],
            hdl_toplevel=top,
            build_dir=tmp_path,
            build_args=[f"-g{standard}"],
            timescale=("1ns", "1ps"),
            always=True,
        )
        results = runner.test(test_module=module, hdl_toplevel=top, testcase=tests)
        assert get_results(results) == (len(tests), 0)

    return run


@pytest.fixture(scope="session")
def inputs():
    """Two sets of inputs for each kernel. The keys repeat at distances 1, 2 and 3."""
    return {
        "widths": [
            None,
            {
                "flags": [1, 0, 1],
                "small": [[1, 2, 3], [-64, 5, -1], [63, 0, 63]],
                "wide": [2**70, -1, 2**32 - 1],
                "cell": -(2**32),
                "flip": 1,
                "step": 2**38 + 1,
            },
        ],
        "gcd": [{"a": 21, "b": 13}, {"a": 12, "b": 18}],
        "nothing": [None],
        "module": [None],
        "histogram": [
            {"keys": [0, 0, 1, 0, 1, 1], "counts": [1, 2, 3, 4], "weight": 5},
            {"keys": [1, 0, 3, 1, 2, 2], "counts": [9, 8, 7, 6], "weight": -3},
        ],
        "scatter": [
            {"keys": [0, 0, 1, 0, 9, 1], "cells": range(2, 66), "by": 3},
            {"keys": [1, 0, 5, 1, 2, 2], "cells": range(70, 6, -1), "by": -7},
        ],
        "rounds": [{"x": [1, 2, 3], "seed": 5, "odd": 1}, {"x": [7, -8, 9], "seed": 3, "odd": 0}],
        "lookup": [{"x": [4, 0, 2]}, {"x": [1, 3, 3]}],
        "wild": [{"where": [4, 0, 2], "target": [7, 1, 23, 5, 15], "other": [1, 2, 3, 4, 5], "by": 2}],
        "matvec": [None, {"m": [[1, 2, 3, 4, 5], [9, -8, 7, -6, 5]], "x": range(5), "y": [3, 4], "scale": 2}],
        "centre": [{"x": [1.5, -2.25, 7], "offset": 0.333}, {"x": [100, 0.01, -3], "offset": 0.3}],
        "sort": [{"x": [9, 4, 7, -1]}, {"x": [1, 2, 5, 3]}],
        "deep": [
            {"where": [2499, 0, 2048], "other": [1, 2], "by": 5},
            {"where": [7, 2047, 7], "other": [3, 4], "by": -2},
        ],
        "wild_banks": [
            {
                "where": [[4, 6], [4, 6], [0, 1], [4, 6]],
                "target": [range(row, row + 7) for row in range(1, 6)],
                "other": [11, 12, 13, 14, 15],
                "by": 8,
            }
        ],
        "seen": [{"keys": [127, 5, 127], "before": [9, 9, 9]}],
        "wild_floats": [{"where": [9, 1, 5], "target": [0, 0, 0], "other": [1, 2, 3, 4, 5], "by": 2}],
    }
