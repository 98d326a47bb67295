"""What the cocotb benches share. The `bench` fixture leaves their job in the simulator's folder."""

import pickle
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ReadOnly, ValueChange

INTERFACE, RUNS = pickle.loads(Path("job.pickle").read_bytes())
FIRST, LAST = RUNS[0], RUNS[-1]


async def never_unknown(signal):
    while True:
        await ReadOnly()
        assert signal.value.is_resolvable, f"{signal._name} is {signal.value}"
        await ValueChange(signal)


async def begin(dut, kind):
    """A driver of a design that has been reset. From time 0 on, an X on any output fails the test."""
    Clock(dut.clk, 10, "ns").start(start_high=False)
    for wire in INTERFACE.wires():
        if wire.output:
            cocotb.start_soon(never_unknown(dut[wire.name]))
    driver = kind(dut, INTERFACE)
    await driver.reset()
    return driver


async def outputs(driver):
    results = {port.key: [driver.result(port.key)] for port in INTERFACE.results}
    return results | await driver.read(*(key for port in INTERFACE.readable for key in port.keys))


async def check(driver, run):
    got = await outputs(driver)
    assert got == {key: run["expected"][key] for key in got}


async def call(driver, run):
    await driver.write(run["arrays"])
    cycles = await driver.run(run["scalars"], max_cycles=run["max_cycles"])
    assert cycles is not None
    await check(driver, run)
    return cycles
