"""A quick, fixed share of the long run, and every case that once failed."""

import subprocess
import sys
from pathlib import Path

import pytest

from . import icarus, llvm
from .campaign import Campaign
from .case import Case
from .generator import generate
from .trial import EACH_PASS

CASES = sorted(Path(__file__).with_name("cases").glob("*.mlir"))


@pytest.fixture(autouse=True)
def programs(tool):
    for name in (*llvm.TOOLS, *icarus.TOOLS):
        tool(name)


def counts_of(cases, checks_of):
    campaign = Campaign()
    campaign.run(cases, checks_of)
    assert not campaign.faults, "\n".join(f"{fault}\n{case}" for case, fault in campaign.faults)
    return campaign.counts


def test_every_pass_and_the_verilog_agree_with_llvm():
    counts = counts_of(
        [generate(seed) for seed in range(50)], lambda case: [EACH_PASS, *["verilog"] * (case.seed % 2)]
    )
    reached = {"lanes", "banks", "bank switches", "flattened nests", "forwarding", "turns"}
    assert reached <= set(counts)


def test_calyx_agrees_with_llvm(tool):
    tool("calyx")
    assert counts_of([generate(seed) for seed in range(50, 56)], lambda _: ["calyx"])["calyx"] == 6


def test_the_cases_that_once_failed_pass(tool):
    tool("calyx")
    counts = counts_of([Case.read(path) for path in CASES], lambda _: [EACH_PASS, "verilog", "calyx"])
    assert counts["verilog"] == counts["calyx"] == len(CASES)


def test_a_seed_always_gives_the_same_case():
    assert generate(7) == generate(7) != generate(8)


def test_the_long_run_counts_what_it_tried(root, tmp_path):
    options = ["--verilog", "50", "--calyx", "0", "--out", str(tmp_path)]
    command = [sys.executable, "-m", "tests.differential", "run", "4", "6", *options]
    done = subprocess.run(command, cwd=root, text=True, capture_output=True, check=True)
    assert "up to seed 6: kernels 2, calyx 0, each_pass 2, verilog 1, faults 0" in done.stdout
