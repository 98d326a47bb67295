"""Explicit streams: the reference run against the plain functions, and what is refused."""

from itertools import count, groupby, islice

import numpy as np
import pytest

import tepal
from tepal import Stream, TepalError, f32, u8

from . import streaming


@pytest.mark.parametrize("items", [[], [7], [9] * 600, *map(streaming.runs, range(3))], ids=len)
def test_run_length_coding_equals_groupby(items):
    lengths = ((len([*run]), value) for value, run in groupby(items))
    pairs = [x for n, value in lengths for at in range(0, n, 255) for x in (min(n - at, 255), value)]
    coded, plain, back = [], Stream(u8), Stream(u8)
    streaming.encode(items, coded)
    streaming.encode.function(Stream(u8, items), plain)
    streaming.round_trip(Stream(u8, items), back)
    assert coded == list(plain) == pairs and list(back) == list(items)


def test_a_filter_keeps_its_count_from_packet_to_packet():
    streaming.DROPPED.reset()
    out = []
    counts = [streaming.keep_port(packet, out, 0x102) for packet in ([1, 2, 3], [1, 3, 3], [1], [1, 2])]
    assert counts == [0, 1, 2, 2] and out == [1, 2, 3, 1, 2]
    with pytest.raises(TepalError, match="finds the stream at its end"):
        streaming.keep_port([], out, 0)
    with pytest.raises(EOFError):
        streaming.keep_port.function(Stream(u8), Stream(u8), 0)


@pytest.mark.parametrize("lengths", [(2, 6), (6, 3), (5, 5), (0, 1)])
def test_zip_ends_with_its_shortest_part(lengths):
    a, b = (np.arange(length, dtype=np.float32) / 3 for length in lengths)
    weights, ours, theirs = np.float32([1, -2, 0.1, 4]), [], Stream(f32)
    seen = streaming.weigh.function(Stream(f32, a), Stream(f32, b), weights, theirs)
    assert streaming.weigh(a, b, weights, ours) == seen == min(*lengths, 4) and ours == list(theirs)


def test_zip_takes_nothing_from_a_later_stream_once_an_earlier_has_ended():
    streaming.leftovers([1, 2], [10, 20, 30, 40], out := [])
    assert out == [11, 22, 30, 40]


def test_the_plain_function_takes_endless_input_as_it_needs_it():
    endless = Stream(tepal.u5, count())
    assert streaming.find.function(endless, np.zeros(32, np.uint8), tepal.u5(20)) == 20
    assert [int(item) for item in islice(endless, 2)] == [21, 22]


def test_streams_go_through_data_files(cli, tmp_path):
    (tmp_path / "in.yaml").write_text("x: [4, 4, 5]\n")
    cli("run", streaming.__file__, "--top", "encode", "--data", "in.yaml", "--save", "out.npz")
    assert {key: x.tolist() for key, x in np.load(tmp_path / "out.npz").items()} == {"arg1": [2, 4, 1, 5]}


def both_ways(x: Stream[u8]):
    x.put(1)
    x.get()


def in_one_loop(x: Stream[u8], out: Stream[u8]):
    queue = Stream(u8)
    for item in x:
        queue.put(item)
        out.put(queue.get())


def made_in_a_loop(x: Stream[u8]):
    for item in x:
        Stream(u8).put(item)


def never_read(x: Stream[u8]):
    lost = Stream(u8)
    lost.put(x.get())


def forever(x: Stream[u8], out: Stream[u8]):
    while True:
        out.put(x.get())


OUTSIDE = Stream(u8, [1, 2])


def from_outside(out: Stream[u8]):
    out.put(OUTSIDE.get())


def summed(x: Stream[u8]):
    return sum(x)


def peeks(x: Stream[u8]):
    return x.peek()


def wrong_items(x: Stream[f32], out: Stream[u8]):
    streaming.encode(x, out)


@pytest.mark.parametrize(
    ("function", "line", "message"),
    [
        (both_ways, 2, "'x' is both read and written"),
        (in_one_loop, 4, "gets from 'queue' before all is put into it"),
        (made_in_a_loop, 2, "made outside every loop"),
        (never_read, 1, "nothing gets from 'lost'"),
        (forever, 1, "write `for item in stream:`"),
        (from_outside, 1, "must be a parameter of the kernel"),
        (summed, 1, "takes a tuple of numbers"),
        (peeks, 1, "but no 'peek'"),
        (wrong_items, 1, r"expected a value of type Stream\[u8\], got a stream of f32"),
    ],
)
def test_a_misused_stream_is_refused_at_its_line(function, line, message):
    with pytest.raises(TepalError, match=message) as caught:
        tepal.load(tepal.kernel(function))
    assert caught.value.place.line == function.__code__.co_firstlineno + line


def test_a_stream_needs_a_port_that_streams():
    with pytest.raises(TepalError, match="'x' is a stream, and axi-lite has no port"):
        tepal.compile(streaming.encode, interface="axi-lite")
