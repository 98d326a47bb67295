"""The native ports, used in every way that their description allows."""

import random

import cocotb
from bench_common import FIRST, INTERFACE, LAST, RUNS, begin, call, check, outputs
from cocotb.triggers import FallingEdge

from tepal import Driver


def give(dut, run):
    for port in INTERFACE.scalars:
        dut[port.name].value = run["scalars"][port.key]


def access(dut, port, *, en=1, we=0, addr=0, wdata=0):
    for part, value in {"en": en, "we": we, "addr": addr, "wdata": wdata}.items():
        dut[f"{port.name}_{part}"].value = value


async def cycles(dut, count=1):
    for _ in range(count):
        await FallingEdge(dut.clk)


def scramble(dut, noise):
    for wire in INTERFACE.wires():
        if not wire.output:
            dut[wire.name].value = noise.getrandbits(wire.width)


def release(dut):
    dut.start.value = 0
    for port in INTERFACE.arrays:
        access(dut, port, en=0)


async def stays_idle(dut, count):
    """Now, and after each of `count` more cycles."""
    flags = ["busy", "done", *(f"{port.name}_rvalid" for port in INTERFACE.arrays)]
    for wait in (0, *[1] * count):
        await cycles(dut, wait)
        assert not [flag for flag in flags if dut[flag].value]


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def first_run(dut):
    await call(await begin(dut, Driver), FIRST)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def again_without_a_reset(dut):
    driver = await begin(dut, Driver)
    took = [await call(driver, run) for run in RUNS * 2]
    assert took[: len(RUNS)] == took[len(RUNS) :]


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def reset_at_every_cycle(dut):
    """The first run after the reset is right, and does the same whether it starts at once or after a rest."""
    driver = await begin(dut, Driver)
    length, right = await call(driver, FIRST), await call(driver, LAST)

    async def interrupt(at):
        await driver.write(FIRST["arrays"])
        give(dut, FIRST)
        dut.start.value = 1
        await cycles(dut)
        dut.start.value = 0
        await cycles(dut, at)
        dut.rst.value = 1
        await cycles(dut)
        dut.rst.value = 0

    async def interrupted(at, rest):
        await interrupt(at)
        await stays_idle(dut, rest)
        return await driver.run(LAST["scalars"], max_cycles=LAST["max_cycles"]), await outputs(driver)

    for at in range(length + 1):
        assert await interrupted(at, 0) == await interrupted(at, length)
        await interrupt(at)
        assert await call(driver, LAST) == right


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def reset_among_accesses(dut):
    """A reset drops the reads on their way, a `start` that waits for them, and one that comes with it."""
    driver, noise = await begin(dut, Driver), random.Random(4)
    length = await call(driver, FIRST)
    for before in (0, 1, 2, 3) * 3:
        for at in range(before + 1):
            scramble(dut, noise)
            dut.start.value, dut.rst.value = at >= before - 1, at == before
            await cycles(dut)
        dut.rst.value = 0
        release(dut)
        await stays_idle(dut, length)
    assert await call(driver, FIRST) == length


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def start_held_high(dut):
    """The runs follow each other with no gap, and do what separate runs do."""
    driver = await begin(dut, Driver)
    await driver.write(FIRST["arrays"])
    took = [await driver.run(FIRST["scalars"], max_cycles=FIRST["max_cycles"]) for _ in range(3)]
    apart = await outputs(driver)
    await driver.write(FIRST["arrays"])
    dut.start.value = 1
    for length in took:
        for at in range(1, length + 1):
            await cycles(dut)
            assert (dut.busy.value, dut.done.value) == (at < length, at == length)
    dut.start.value = 0
    assert await outputs(driver) == apart


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def noise_while_busy(dut):
    """Scalars, `start` and host accesses change in every cycle. Results hold afterwards."""
    driver, noise = await begin(dut, Driver), random.Random(1)
    for run in RUNS * 2:
        await driver.write(run["arrays"])
        give(dut, run)
        dut.start.value = 1
        await cycles(dut)
        while not dut.done.value:
            assert not any(dut[f"{port.name}_rvalid"].value for port in INTERFACE.arrays)
            scramble(dut, noise)
            await cycles(dut)
        release(dut)
        await cycles(dut, 3)
        await check(driver, run)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def accesses_just_before_start(dut):
    """A write is seen by the run; a read gives the word from before it."""
    driver = await begin(dut, Driver)
    for port in (port for port in INTERFACE.arrays if port.is_argument and port.words):
        words = FIRST["arrays"][port.keys[0]]
        for gap, we in ((gap, we) for gap in range(port.latency + 1) for we in (0, 1)):
            await driver.write(FIRST["arrays"] | {port.keys[0]: [words[0] ^ we, *words[1:]]})
            give(dut, FIRST)
            for at in range(port.latency + 1):
                access(dut, port, en=at == 0, we=we, wdata=words[0])
                dut.start.value = at == gap
                assert dut[f"{port.name}_rvalid"].value == (at == port.latency and not we)
                assert dut[f"{port.name}_rdata"].value == (words[0] if at == port.latency and not we else 0)
                await cycles(dut)
            dut.start.value = 0
            while dut.busy.value:
                await cycles(dut)
            await check(driver, FIRST)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def accesses_past_the_end(dut):
    driver = await begin(dut, Driver)
    await call(driver, FIRST)
    for port in INTERFACE.arrays:
        for address in range(port.words, 1 << port.address_width):
            for we in (0, 1, *[None] * port.latency):
                access(dut, port, en=we is not None, we=we or 0, addr=address, wdata=1)
                await cycles(dut)
                assert not dut[f"{port.name}_rvalid"].value
    await check(driver, FIRST)


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def wild_addresses_and_divisors(dut):
    """For a kernel that writes only `target`, and has one scalar, `by`. Every array holds noise."""
    driver, noise = await begin(dut, Driver), random.Random(2)
    length = await call(driver, FIRST)
    for by in (0, 1, -1) * 12:
        # Small words make addresses that are only just outside, and repeat them.
        widths = {port: noise.choice([3, port.width]) for port in INTERFACE.arrays}
        arrays = {port.name: [noise.getrandbits(n) for _ in range(port.words)] for port, n in widths.items()}
        await driver.write(arrays)
        assert await driver.run({"by": by}, max_cycles=4 * length) is not None
        after = await driver.read(*arrays)
        assert {name for name in arrays if after[name] != arrays[name]} <= {"target"}
    assert await call(driver, FIRST) == length
