"""A quick, fixed share of the long run, and every case that once failed."""

import subprocess
import sys
from pathlib import Path

import pytest

from .case import Case
from .forms import FORMS, rewritten
from .generator import generate
from .trial import EACH_PASS

CASES = sorted(Path(__file__).with_name("cases").glob("*.mlir"))


def test_every_pass_and_the_verilog_agree_with_llvm(counts_of):
    counts = counts_of(
        [generate(seed) for seed in range(50)], lambda case: [EACH_PASS, *["verilog"] * (case.seed % 2)]
    )
    reached = {"lanes", "banks", "bank switches", "flattened nests", "forwarding"}
    assert reached <= set(counts)


def test_kernels_that_mlir_opt_has_rewritten_agree_with_llvm(counts_of):
    written = [generate(seed) for seed in range(2 * len(FORMS))]
    cases = list(map(rewritten, written))
    assert len(set(cases) - set(written)) > len(FORMS)
    assert counts_of(cases, lambda _: [])["kernels"] == len(cases)


def test_calyx_agrees_with_llvm(counts_of, tool):
    tool("calyx")
    assert counts_of([generate(seed) for seed in range(50, 56)], lambda _: ["calyx"])["calyx"] == 6


def test_verilator_finds_no_fault_and_agrees_with_llvm(counts_of, tool):
    tool("verilator")
    counts = counts_of([generate(seed) for seed in range(56, 58)], lambda _: ["verilator"])
    assert counts["verilator"] == 2


def test_a_task_that_is_stalled_at_random_agrees_with_llvm(counts_of):
    counts = counts_of([generate(seed) for seed in (*range(84, 90), 97)], lambda _: ["stalls"])
    assert {"forwarding", "replay", "C-slow", "lanes", "sequenced loops and branches"} <= set(counts)


def test_the_cases_that_once_failed_pass(counts_of, tool):
    tool("calyx")
    counts = counts_of([Case.read(path) for path in CASES], lambda _: [EACH_PASS, "verilog", "calyx"])
    assert counts["verilog"] == counts["calyx"] == len(CASES)


def test_a_seed_always_gives_the_same_case():
    assert generate(7) == generate(7) != generate(8)


@pytest.mark.usefixtures("counts_of")
def test_the_long_run_counts_what_it_tried(root, tmp_path):
    options = ["--verilog", "50", "--verilator", "0", "--stalls", "0", "--calyx", "0", "--out", str(tmp_path)]
    command = [sys.executable, "-m", "tests.differential", "run", "4", "6", *options]
    done = subprocess.run(command, cwd=root, text=True, capture_output=True, check=True)
    assert (
        "up to seed 6: kernels 2, calyx 0, each_pass 2, netlist 0, stalls 0, verilator 0, verilog 1, faults 0"
        in done.stdout
    )
