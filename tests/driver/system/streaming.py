"""Kernels with explicit streams."""

import numpy as np

import tepal
from tepal import Stream, f32, i16, i32, u8, u16

DROPPED = tepal.state(u16(0))
LAST = tepal.state(i16(0))


@tepal.kernel
def encode(x: Stream[u8], out: Stream[u8]):
    value, count = u8(0), u8(0)
    for item in x:
        if count and (item != value or count == 255):
            out.put(count)
            out.put(value)
            count = u8(0)
        value, count = item, count + 1
    if count:
        out.put(count)
        out.put(value)


@tepal.kernel
def decode(x: Stream[u8], out: Stream[u8]):
    for count in x:
        value = x.get(0)
        for _ in range(count):
            out.put(value)


@tepal.kernel
def round_trip(x: Stream[u8], out: Stream[u8]):
    pairs = Stream(u8, depth=4)
    encode(x, pairs)
    decode(pairs, out)


@tepal.kernel
def keep_port(packet: Stream[u8], out: Stream[u8], port: u16) -> u16:
    """Passes the packets that begin with `port`, and counts the others."""
    high, low = packet.get(), packet.get(0)
    if u16(high) << 8 | low == port:
        out.put(high)
        out.put(low)
        for byte in packet:
            out.put(byte)
    else:
        DROPPED.value += 1
    return DROPPED.value


@tepal.kernel
def differences(x: Stream[i16], out: Stream[i16]):
    for item in x:
        out.put(item - LAST.value)
        LAST.value = item


@tepal.kernel
def weigh(a: Stream[f32], b: Stream[f32], weights: f32[4], out: Stream[f32]) -> i32:
    seen = i32(0)
    for at, (p, q, w) in enumerate(zip(a, b, weights), 1):  # noqa: B905
        out.put(p * w + q)
        seen = i32(at)
    return seen


@tepal.kernel
def find(x: Stream[tepal.u5], counts: u8[32], wanted: tepal.u5) -> i32:
    for at, item in enumerate(x):
        counts[item] += 1
        if item == wanted:
            return i32(at)
    return i32(-1)


@tepal.kernel
def leftovers(a: Stream[u8], b: Stream[u8], out: Stream[u8]):
    for p, q in zip(a, b):  # noqa: B905
        out.put(p + q)
    for q in b:
        out.put(q)


def fork_and_join(depth):
    """One branch holds 64 items back, so the other must have room for them."""

    @tepal.kernel
    def diamond(x: Stream[u8], out: Stream[u8]):
        direct, slow, sums = Stream(u8, depth=depth), Stream(u8), Stream(u8)
        for item in x:
            direct.put(item)
            slow.put(item)
        total = u8(0)
        for at, item in enumerate(slow):
            total += item
            if at % 64 == 63:
                sums.put(total)
        for total in sums:
            for _ in range(64):
                out.put(direct.get() - total)

    return diamond


def runs(seed, count=12):
    noise = np.random.default_rng(seed)
    return np.repeat(noise.integers(0, 4, count), noise.integers(1, 6, count)).astype(np.uint8)
