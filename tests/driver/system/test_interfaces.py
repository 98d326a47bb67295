"""The AXI and RAM-port interfaces, and the files that come with them."""

import json
import subprocess
import sys

import pytest

import tepal
from tepal.driver.settings import INTERFACES

CALLS = {"axi-lite": "lite_calls", "axi-stream": "stream_calls", "banks": "banks_calls"}


@pytest.mark.parametrize("top", ["widths", "gcd", "nothing", "module"])
@pytest.mark.parametrize("interface", CALLS)
def test_calls_give_the_references_outputs_under_stalls(top, interface, system, inputs, bench):
    bench(system(top, interface), "bench_buses", [CALLS[interface]], inputs[top])


@pytest.mark.parametrize("top", ["scatter", "lookup"])
def test_outside_banks_work_with_replay_and_with_memories_inside(top, system, inputs, bench):
    bench(system(top, "banks"), "bench_buses", ["banks_calls"], inputs[top])


def test_axi_lite_takes_any_bytes_and_refuses_what_is_not_there(system, bench):
    bench(system("widths", "axi-lite"), "bench_buses", ["lite_bytes_in_any_order", "lite_refusals"])


def test_axi_lite_shows_a_run_and_interrupts_at_its_end(gemm, bench):
    bench(
        tepal.connect(tepal.compile(gemm, factor=4), "axi-lite"), "bench_buses", ["lite_status_and_interrupt"]
    )


def test_streams_recover_from_a_reset_at_any_cycle(system, inputs, bench):
    bench(
        system("histogram", "axi-stream"), "bench_buses", ["stream_reset_at_every_cycle"], inputs["histogram"]
    )


def test_only_what_is_written_or_returned_is_streamed_back(system):
    streams = system("widths", "axi-stream").interface.streams
    assert [port.keys[0] for port in streams if not port.output] == ["arg0", "arg1", "arg2", "arg3"]
    assert [port.keys[0] for port in streams if port.output] == ["arg0", "arg2", "arg3", "result1"]


def test_outside_banks_leave_no_memory_in_the_design(system):
    assert "words [" in system("histogram").verilog
    assert "words [" not in system("histogram", "banks").verilog


def test_the_c_headers_give_the_address_maps(system, tool, tmp_path):
    for top in ("widths", "module"):
        system(top, "axi-lite").write(tmp_path)
    regions = {region.name: region for region in system("module", "axi-lite").interface.regions}
    facts = [
        "WIDTHS_CONTROL_OFFSET == 0 && WIDTHS_IRQ_ENABLE_OFFSET == 4",
        "WIDTHS_START == 1 && WIDTHS_ACKNOWLEDGE == 2 && WIDTHS_BUSY == 1 && WIDTHS_DONE == 2",
        "WIDTHS_WIDE_COUNT == 3 && WIDTHS_WIDE_STRIDE == 16 && WIDTHS_WIDE_BITS == 72",
        f"MODULE_1_A_OFFSET == {regions['a'].offset} && MODULE_1_A_COUNT == 4",
        f"MODULE_1_A_0_OFFSET == {regions['a_0'].offset}",
    ]
    program = '#include "widths.h"\n#include "module_1.h"\n' + "".join(f"static_assert({f});" for f in facts)
    command = [tool("c++"), "-std=c++17", "-Werror", "-fsyntax-only", "-x", "c++", "-"]
    subprocess.run(command, input=program, text=True, cwd=tmp_path, check=True)


def run_bench(path):
    return subprocess.run([sys.executable, path], capture_output=True, text=True)


@pytest.mark.parametrize("interface", INTERFACES)
def test_the_written_bench_runs_on_its_own(interface, kernels, cli, tool, tmp_path):
    tool("iverilog")
    cli("build", kernels, "--top", "widths", "-o", "my out", "--interface", interface, "--testbench")
    done = run_bench(tmp_path / "my out" / "widths_bench.py")
    assert done.returncode == 0 and "PASS=1" in done.stdout, done.stdout


def test_the_written_bench_fails_on_a_wrong_word(system, inputs, tool, tmp_path):
    tool("iverilog")
    system("gcd").write(tmp_path, testbench=True, data=inputs["gcd"][1])
    vectors = json.loads((tmp_path / "gcd_vectors.json").read_text())
    assert vectors["expected"] == {"result0": [6]}
    (tmp_path / "gcd_vectors.json").write_text(json.dumps(vectors | {"expected": {"result0": [7]}}))
    done = run_bench(tmp_path / "gcd_bench.py")
    assert done.returncode == 1 and "result0[0] is 6, not 7" in done.stdout


def test_an_unknown_interface_is_refused(system):
    with pytest.raises(tepal.TepalError, match="did you mean 'axi-lite'"):
        tepal.connect(system("gcd"), "axilite")
