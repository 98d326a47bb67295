"""AXI4-Stream ports against cocotbext-axi's sources and sinks, with runs that overlap."""

import random
from collections import Counter

import cocotb
from bench_buses import holds_until_ready, stall
from bench_common import INTERFACE, RUNS, begin
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge
from cocotbext.axi import AxiStreamFrame

from tepal import AxiStreamDriver

INPUTS = [port for port in INTERFACE.streams if not port.output]
OUTPUTS = [port for port in INTERFACE.streams if port.output]


async def stalling(dut):
    driver = await begin(dut, AxiStreamDriver)
    stall([*driver.sources.values(), *driver.sinks.values()])
    for end in [*driver.sources.values(), *driver.sinks.values()]:
        end.log.setLevel("ERROR")
    return driver


async def start(dut, runs):
    """Offers each run's scalars until it is taken."""
    for run in runs:
        dut.start.value = 1
        for port in INTERFACE.scalars:
            dut[port.name].value = run["scalars"][port.key]
        await RisingEdge(dut.clk)
        while not dut[INTERFACE.ready].value:
            await RisingEdge(dut.clk)
    dut.start.value = 0


def offer(dut, driver, runs):
    for run in runs:
        for port in INPUTS:
            driver.send(port.name, run["arrays"][port.keys[0]])
    return cocotb.start_soon(start(dut, runs))


async def check(dut, driver, runs):
    for run in runs:
        await RisingEdge(dut.clk)
        while not dut.done.value:
            await RisingEdge(dut.clk)
        for port in INTERFACE.results:
            assert [int(dut[port.name].value)] == run["expected"][port.key]
    for run in runs:
        for port in OUTPUTS:
            if wanted := run["expected"][port.keys[0]]:
                assert await driver.receive(port.name) == wanted
    await ClockCycles(dut.clk, 20)
    assert not dut.busy.value and all(sink.empty() for sink in driver.sinks.values())
    assert all(source.idle() for source in driver.sources.values())


@cocotb.test(timeout_time=100, timeout_unit="ms")
async def frames_under_stalls_and_resets(dut):
    """Each round is cut short by a reset, at any point of its runs, and is then done again."""
    driver, noise = await stalling(dut), random.Random(1)
    longest = max(len(words) for run in RUNS for words in run["arrays"].values())
    for _ in range(max(1, min(4, 200 // longest))):
        starter = offer(dut, driver, noise.sample(RUNS, len(RUNS)))
        await ClockCycles(dut.clk, noise.randint(2, 4 * longest + 20))
        await FallingEdge(dut.clk)
        starter.cancel()
        dut.rst.value, dut.start.value = 1, 0
        for end in [*driver.sources.values(), *driver.sinks.values()]:
            end.clear()
        await FallingEdge(dut.clk)
        dut.rst.value = 0
        await FallingEdge(dut.clk)
        parts = {x.prefix: [pin.name[1:] for pin in x.payload()] for x in OUTPUTS}
        rules = [cocotb.start_soon(holds_until_ready(dut, f"{x}_t", *parts[x])) for x in parts]
        offer(dut, driver, RUNS)
        await check(dut, driver, RUNS)
        for rule in rules:
            rule.cancel()


def mended(port, packets):
    """The frames that the manual promises for (begins a frame, elements) pairs, and the flags' counts."""
    words, flags = [], Counter()

    def pad(count):
        words.extend([0] * count)
        flags["short"] += count

    for begins, packet in packets:
        if port.framing == "video" and begins:
            pad(-len(words) % port.words)
        kept = packet[: port.line] if begins or len(words) % port.words or port.framing != "video" else []
        words += kept
        pad(port.line - len(kept) if kept else 0)
        flags["long"] += len(packet) - len(kept)
    return [words[at : at + port.words] for at in range(0, len(words), port.words)], +flags


def damaged(port, noise):
    """Frames with lines of any length and any number of lines, each followed by a sound one."""
    lines, packets = port.words // port.line, []
    for is_sound in [False, True] * 12:
        for line in range(lines if is_sound else noise.randint(1, lines + 2)):
            length = port.line if is_sound else noise.choice([port.line, noise.randint(1, 2 * port.line + 1)])
            begins = line == 0 and (is_sound or noise.random() < 0.8)
            packets.append((begins, [noise.randrange(1, 1 << port.width) for _ in range(length)]))
    return packets


def as_frame(port, begins, packet, noise):
    """In wide beats, some lanes keep nothing."""
    if port.beat == 1:
        return AxiStreamFrame(packet, tuser=[int(begins), *[0] * len(packet)][: len(packet)])
    lanes = [lane for word in packet for lane in [word, *[None] * noise.choice([0, 0, 0, 1, port.beat])]]
    size = port.lane // 8
    data = b"".join((lane or 255).to_bytes(size, "little") for lane in lanes)
    keep = [int(lane is not None) for lane in lanes for _ in range(size)]
    return AxiStreamFrame(
        data, keep, tuser=[int(begins and at < size * port.beat) for at in range(len(data))]
    )


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def damaged_frames_are_flagged_and_mended(dut):
    """For a kernel that copies its input."""
    driver, noise, flags = await stalling(dut), random.Random(2), Counter()
    [port], [out] = INPUTS, OUTPUTS

    async def count():
        while True:
            await RisingEdge(dut.clk)
            flags.update(flag for flag in ("short", "long") if dut[f"{port.prefix}_{flag}"].value)

    cocotb.start_soon(count())
    packets = damaged(port, noise)
    for begins, packet in packets:
        driver.sources[port.name].send_nowait(as_frame(port, begins, packet, noise))
    frames, wanted = mended(port, packets)
    dut.start.value = 1
    for frame in frames:
        lines = [await driver.sinks[out.name].recv(compact=False) for _ in range(out.words // out.line)]
        size = 1 if out.beat == 1 else out.lane // 8
        for at, line in enumerate(lines):
            first = size * out.beat * (at == 0)
            assert out.framing != "video" or line.tuser == [int(n < first) for n in range(len(line.tuser))]
            line.compact()
        data = [item for line in lines for item in line.tdata]
        assert data == (frame if out.beat == 1 else [*b"".join(x.to_bytes(size, "little") for x in frame)])
    assert flags == wanted and len(wanted) == 2


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def frames_by_count_alone(dut):
    """For a kernel that copies its input, with no framing."""
    driver = await stalling(dut)
    [port], [out] = INPUTS, OUTPUTS
    words = list(range(3 * port.words))
    driver.send(port.name, words[:2])
    driver.send(port.name, words[2:])
    dut.start.value = 1
    assert [word for _ in range(3) for word in await driver.receive(out.name)] == words
