"""Designs whose arrays stay in memory."""

import subprocess

import numpy as np
import pytest

import tepal
from tepal import TepalError, i16, i64, u8
from tepal.backend.buses import axi_master


@tepal.kernel
def mix(gain: i16, x: u8[301], y: i16[301], wide: i64[1]) -> i16:
    total = i16(0)
    for i in range(301):
        y[i] += gain * x[i]
        total += y[i]
    wide[0] = total
    return total


@pytest.fixture(scope="module")
def design():
    return tepal.compile(mix, interface="axi-master")


def test_arrays_are_right_under_stalls_and_their_neighbours_stay(design, bench):
    noise = np.random.default_rng(0)
    given = [
        {"gain": n, "x": noise.integers(0, 256, 301), "y": np.arange(301) * n, "wide": [n]} for n in (3, -7)
    ]
    bench(design, "bench_master", ["arrays_at_odd_addresses_between_guards"], given)


def test_elements_of_any_width_on_a_narrow_bus_and_errors(system, inputs, bench):
    tests = ["arrays_at_odd_addresses_between_guards", "an_error_ends_the_run_and_the_next_is_right"]
    tests.append("numpy_arrays_through_the_accelerator")
    bench(system("widths", "axi-master", bus_bits=32), "bench_master", tests, inputs["widths"])


def test_sim_hides_the_memorys_latency_in_a_run(design):
    near, far = (design.simulate(memory_latency=latency) for latency in (10, 110))
    assert near.match and far.match and 200 <= far.cycles - near.cycles <= 210


def test_sim_finds_a_write_past_the_end(monkeypatch):
    top = axi_master.Mover._build

    def careless(self, module):
        top(self, module)
        module.d.comb += self.bus_["m_axi_wstrb"].eq(-1)

    monkeypatch.setattr(axi_master.Mover, "_build", careless)
    assert "wrote outside" in tepal.compile(mix, interface="axi-master").simulate().mismatch


@pytest.mark.parametrize(
    ("addresses", "message"),
    [
        ({"x": 0, "y": 300, "wide": 2048}, "x and y overlap"),
        ({"x": 0, "y": 303, "wide": 2048}, "y must be at a multiple of 2"),
        ({"x": 2**32 - 300, "y": 0, "wide": 2048}, "in the first 4 GiB"),
        ({"x": 0, "y": 302}, "no address for wide"),
    ],
)
def test_the_python_driver_refuses_bad_addresses(addresses, message, design):
    with pytest.raises(TepalError, match=message):
        tepal.Accelerator(design, None, addresses)


def test_the_c_driver_sets_the_registers_and_refuses_bad_addresses(design, system, tool, tmp_path):
    for each in (design, system("widths", "axi-master"), system("module", "axi-master")):
        each.write(tmp_path)
    facts = [
        "mix_start(r, 5, 0, 300, 2048) == MIX_OVERLAP && mix_start(r, 5, 0, 303, 2048) == MIX_BAD_ADDRESS",
        "mix_start(r, 5, -300u, 0, 2048) == MIX_BAD_ADDRESS && r[0] == 0",
        "mix_start(r, 5, 1, 302, 2048) == MIX_OK && r[0] == MIX_START && r[MIX_GAIN_OFFSET / 4] == 5",
        "r[MIX_X_ADDRESS_OFFSET / 4] == 1 && r[MIX_Y_ADDRESS_OFFSET / 4] == 302",
        "mix_start(r, 5, 1, 302, 2048) == MIX_IS_BUSY",
        "(r[0] = MIX_DONE | MIX_FAILED, mix_wait(r) == MIX_BUS_ERROR) && mix_wait(r) == MIX_OK",
        "(r[MIX_RESULT0_OFFSET / 4] = 9, mix_result0(r, 0) == 9)",
    ]
    headers = "".join(f'#include "{name}_driver.h"\n' for name in ("mix", "widths", "module_1"))
    body = "".join(f"assert({fact});" for fact in facts)
    (tmp_path / "main.c").write_text(
        f"#include <assert.h>\n{headers}int main(void) {{ uint32_t r[64] = {{0}}; {body} }}"
    )
    subprocess.run([tool("cc"), "-std=c99", "-Wall", "-Werror", "main.c"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)
