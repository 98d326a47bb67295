"""The AXI interfaces against cocotbext-axi's masters and sinks, and the RAM ports against plain lists."""

import random
from itertools import count

import cocotb
from bench_common import FIRST, INTERFACE, RUNS, begin, call, check
from cocotb.triggers import FallingEdge, RisingEdge

from tepal import AxiLiteDriver, AxiStreamDriver, BanksDriver

OKAY, SLVERR = 0, 2
CONTROL, IRQ_ENABLE = 0, 4
REGIONS = {key: region for region in INTERFACE.regions for key in region.keys}


def stall(channels):
    for seed, channel in enumerate(channels):
        noise = random.Random(seed)
        channel.set_pause_generator(noise.random() < 0.5 for noise in [noise] for _ in count())


async def holds_until_ready(dut, prefix, *payload):
    """AXI's rule for a sender: once valid, nothing changes until the transfer."""
    signals, waiting = [dut[prefix + part] for part in ("valid", *payload)], None
    while True:
        await RisingEdge(dut.clk)
        now = [str(signal.value) for signal in signals]
        assert waiting in (None, now)
        waiting = now if now[0] == "1" and not dut[prefix + "ready"].value else None


async def stalling_master(dut):
    driver = await begin(dut, AxiLiteDriver)
    write, read = driver.master.write_if, driver.master.read_if
    stall([write.aw_channel, write.w_channel, write.b_channel, read.ar_channel, read.r_channel])
    cocotb.start_soon(holds_until_ready(dut, "s_axi_b", "resp"))
    cocotb.start_soon(holds_until_ready(dut, "s_axi_r", "resp", "data"))
    return driver, driver.master


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def lite_calls(dut):
    driver, _ = await stalling_master(dut)
    for run in RUNS:
        await call(driver, run)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def lite_bytes_in_any_order(dut):
    """Random spans of bytes are written while others are read, and compared with a model of each region."""
    _, master = await stalling_master(dut)
    noise = random.Random(3)

    async def exercise(region):
        size = region.words * region.stride
        mask = ((1 << region.width) - 1).to_bytes(region.stride, "little") * region.words
        model = bytearray((await master.read(region.offset, size)).data)
        for _ in range(4):
            at = noise.randrange(size)
            data = noise.randbytes(noise.randint(1, min(6, size - at)))
            assert (await master.write(region.offset + at, data)).resp == OKAY
            model[at : at + len(data)] = (byte & kept for byte, kept in zip(data, mask[at:], strict=False))
            assert (await master.read(region.offset, size)).data == model

    for task in [cocotb.start_soon(exercise(region)) for region in REGIONS.values() if region.writable]:
        await task


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def lite_refusals(dut):
    driver, master = await stalling_master(dut)
    await call(driver, FIRST)
    spans = [(range(r.offset, r.offset + r.words * r.stride), r) for r in INTERFACE.regions]
    for address in range(0, 1 << len(dut.s_axi_awaddr), 4):
        region = next((region for span, region in spans if address in span), None)
        assert (await master.read(address, 4)).resp == (OKAY if region else SLVERR)
        if not (region and region.writable):
            assert (await master.write(address, b"\xff" * 4)).resp == SLVERR
    await check(driver, FIRST)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def lite_status_and_interrupt(dut):
    """For a kernel whose run outlasts four transactions."""
    driver = await begin(dut, AxiLiteDriver)
    master, array = driver.master, REGIONS["arg0"].offset
    await call(driver, FIRST)
    await driver.write(FIRST["arrays"])
    await master.write_dword(IRQ_ENABLE, 0)
    assert await master.read_dword(CONTROL) == 0
    await master.write_dword(CONTROL, 1)
    assert (await master.write(array, b"\xff")).resp == SLVERR
    assert (await master.read(array, 4)).resp == SLVERR
    assert (await master.write(CONTROL, b"\x01")).resp == SLVERR
    assert await master.read_dword(CONTROL) == 1
    while (status := await master.read_dword(CONTROL)) == 1:
        pass
    assert status == 2 and not dut.irq.value
    await master.write_dword(IRQ_ENABLE, 1)
    await master.write(CONTROL + 1, b"\xff")  # the command bits are in another byte
    assert dut.irq.value
    await master.write_dword(CONTROL, 2)
    assert await master.read_dword(CONTROL) == 0 and not dut.irq.value
    await check(driver, FIRST)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def stream_calls(dut):
    driver = await begin(dut, AxiStreamDriver)
    stall([*driver.sources.values(), *driver.sinks.values()])
    for port in INTERFACE.readable:
        cocotb.start_soon(holds_until_ready(dut, f"{port.prefix}_t", "data", "last"))
    for run in RUNS * 3:
        await call(driver, run)
    assert all(source.idle() for source in driver.sources.values())
    assert all(sink.empty() for sink in driver.sinks.values())


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def stream_reset_at_every_cycle(dut):
    driver = await begin(dut, AxiStreamDriver)
    length = await call(driver, FIRST)
    for at in range(1, length):
        assert await driver.run(FIRST["scalars"], max_cycles=at) is None
        dut.rst.value = 1
        await FallingEdge(dut.clk)
        dut.rst.value = 0
        for end in [*driver.sources.values(), *driver.sinks.values()]:
            end.clear()
        await FallingEdge(dut.clk)
        assert await call(driver, FIRST) == length


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def banks_calls(dut):
    driver = await begin(dut, BanksDriver)
    for run in RUNS:
        await call(driver, run)
