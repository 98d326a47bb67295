"""An AXI4 master against cocotbext-axi's AxiRam, which also refuses a burst that crosses 4 KB."""

import random

import cocotb
import numpy as np
from bench_buses import holds_until_ready, stall
from bench_common import FIRST, INTERFACE, RUNS, begin, call
from cocotb.task import bridge, resume

import tepal

PAGE = 4096


async def stalling(dut):
    driver = await begin(dut, tepal.AxiMasterDriver)
    write, read = driver.ram.write_if, driver.ram.read_if
    stall([write.aw_channel, write.w_channel, write.b_channel, read.ar_channel, read.r_channel])
    for part in (write, read, driver.master.write_if, driver.master.read_if):
        part.log.setLevel("ERROR")
    for channel, payload in {
        "ar": ("addr", "len"),
        "aw": ("addr", "len"),
        "w": ("data", "strb", "last"),
    }.items():
        cocotb.start_soon(holds_until_ready(dut, f"m_axi_{channel}", *payload))
    return driver


@cocotb.test(timeout_time=10, timeout_unit="ms")
async def arrays_at_odd_addresses_between_guards(dut):
    """Each array begins shortly before the end of a page."""
    driver, noise = await stalling(dut), random.Random(0)
    for run in RUNS:
        image = bytearray(noise.randbytes(2 * PAGE * (len(INTERFACE.externals) + 1)))
        driver.ram.write(0, image)
        for at, port in enumerate(INTERFACE.externals):
            driver.addresses[port.name] = (2 * at + 1) * PAGE - noise.randint(
                0, min(port.words, 40)
            ) * port.size
        await call(driver, run | {"max_cycles": 100_000})
        for port in INTERFACE.externals:
            words = (run["expected"] if port.writes else run["arrays"])[port.keys[0]]
            at = driver.addresses[port.name]
            image[at : at + port.bytes] = b"".join(word.to_bytes(port.size, "little") for word in words)
        assert driver.ram.read(0, len(image)) == image


@cocotb.test(timeout_time=10, timeout_unit="ms")
async def an_error_ends_the_run_and_the_next_is_right(dut):
    """After a read fails, nothing is written."""
    driver = await stalling(dut)

    async def fail(*_):
        raise OSError

    for side, method in ((driver.ram.read_if, "_read"), (driver.ram.write_if, "_write")):
        await driver.write(FIRST["arrays"])
        before = driver.ram.read(0, PAGE)
        setattr(side, method, fail)
        try:
            await driver.run(FIRST["scalars"], max_cycles=100_000)
            raise AssertionError("the error was lost")
        except tepal.TepalError as error:
            assert "answered the design with an error" in error.message
        assert driver.ram.read(0, PAGE) == before
        delattr(side, method)
        await call(driver, FIRST | {"max_cycles": 100_000})


@cocotb.test(timeout_time=10, timeout_unit="ms")
async def numpy_arrays_through_the_accelerator(dut):
    """For @widths. The plain methods of the bus wait for the simulation."""
    driver = await stalling(dut)

    class Bus:
        def __getattr__(self, name):
            return resume(getattr(driver, name))

    design = tepal.compile(
        __file__.replace("bench_master.py", "kernels.mlir"), top="widths", interface="axi-master", bus_bits=32
    )
    data = design.inputs()
    outputs, wanted = (
        await bridge(tepal.Accelerator(design, Bus(), 0xC000_0010).__call__)(data),
        design.kernel.run(data),
    )
    assert outputs.keys() == wanted.outputs.keys() - {"arg1"}
    for key, array in outputs.items():
        np.testing.assert_array_equal(array, wanted.outputs[key], strict=True)
