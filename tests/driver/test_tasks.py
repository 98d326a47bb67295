"""What ordinary array code becomes, when its nests run at once."""

import numpy as np
import pytest

import tepal
from tepal import TepalError, f32, i16, i32, u8
from tepal.driver import flow
from tepal.ir.printing import to_text
from tepal.passes import pipeline


def streamed(kernel, **settings):
    return tepal.compile(kernel, interface="axi-stream", **settings)


def kinds(design):
    return sorted(link.kind for link in design.schedule.channels)


def stored(design):
    schedule = design.schedule
    own = sum(bank.depth for array in schedule.arrays for bank in array.banks)
    return own + sum(link.words for link in schedule.channels)


def streams(design):
    return [(stream.name, stream.output) for stream in design.schedule.streams]


@tepal.kernel
def edges(image: u8[30, 40], out: u8[27, 37], level: u8):
    soft = np.empty((28, 38), np.uint8)
    for y in range(28):
        for x in range(38):
            total = i16(0)
            for i in range(3):
                for j in range(3):
                    total += image[y + i, x + j]
            soft[y, x] = total >> 3
    for y in range(27):
        for x in range(37):
            if soft[y, x] - soft[y + 1, x + 1] > level:
                out[y, x] = 255
            else:
                out[y, x] = 0


def test_stencils_take_a_pixel_a_cycle_in_line_buffers():
    design = streamed(edges, cycles=1220)
    assert kinds(design) == ["fifo"] and stored(design) < 100
    assert streams(design) == [("image", False), ("out", True)]
    assert 1200 < design.estimate.cycles.period <= 1220


def test_a_slow_stencil_keeps_only_a_few_rows():
    design = streamed(edges)
    assert "buffer" in kinds(design) and stored(design) < 700


def test_a_period_below_the_length_of_a_stream_is_refused():
    with pytest.raises(TepalError, match=r"least period is 1,2\d\d"):
        streamed(edges, cycles=1100)


@tepal.kernel
def columns(x: i16[20, 30], y: i16[22, 32]):
    padded = np.zeros((22, 32), np.int16)
    for j in range(30):
        for i in range(20):
            x[i, j] += 1
    for i in range(20):
        for j in range(30):
            padded[i + 1, j + 1] = x[i, j]
    for i in range(22):
        for j in range(32):
            y[i, j] = padded[i, j] * 3


def test_columns_updates_in_place_and_padding_store_no_array():
    design = streamed(columns)
    assert set(kinds(design)) == {"fifo"} and stored(design) < 200
    assert streams(design) == [("x", False), ("x", True), ("y", True)]


@pytest.mark.parametrize("source", [edges, columns], ids=["edges", "columns"])
def test_the_ir_reads_back_and_runs_after_each_pass(source):
    kernel, texts = tepal.load(source, tepal.Settings(interface="axi-stream")), {}
    module, inputs = flow.normalised(kernel), kernel.inputs(None)
    pipeline.run(module, flow.back(kernel), lambda each, done: texts.setdefault(to_text(done), each.name))
    assert {"stream-arguments", "find-tasks", "connect-tasks"} <= set(texts.values())
    wanted = {key: array.tobytes() for key, array in kernel.run(inputs).outputs.items()}
    for text, name in texts.items():
        assert {
            key: array.tobytes() for key, array in tepal.load(text).run(inputs).outputs.items()
        } == wanted, name


@tepal.kernel
def integral(x: u8[12, 20], out: i16[12, 20]):
    for i in range(12):
        row = i16(0)
        for j in range(20):
            row += x[i, j]
            out[i, j] = row + (out[i - 1, j] if i > 0 else i16(0))


def test_a_nest_that_reads_its_own_output_keeps_two_rows():
    design = streamed(integral)
    run = design.simulate(runs=2, simulator="icarus")
    assert run.match and run.period < 260 and stored(design) == 40


TAPS = np.linspace(-1, 1, 6).astype(np.float32)


@tepal.kernel
def fir(x: f32[105], y: f32[100]):
    for n in range(100):
        total = f32(0)
        for k in range(6):
            total += x[n + k] * TAPS[k]
        y[n] = total


def test_interleaved_float_sums_keep_their_order_and_their_rate():
    design = streamed(fir)
    assert any(each.cslow for each in design.schedule.pipelines) and stored(design) < 50
    run = design.simulate(runs=3, simulator="icarus")
    assert run.match and run.period == design.estimate.cycles.period < 700
    assert design.simulate(runs=2, stalls=0.8, simulator="icarus").match


TILES = """
func.func @tiles(%x: memref<96xi8>, %y: memref<96xi8>) {
  %in = channel.source %x : memref<96xi8>
  %out = channel.sink %y : memref<96xi8>
  %tile = memref.alloc() : memref<2x24xi8>
  %free, %full = channel.share %tile {depth = 2} : memref<2x24xi8>
  channel.task "load" {
    affine.for %t = 0 to 4 {
      channel.wait %free
      affine.for %i = 0 to 24 {
        %v = channel.pop %in : !channel.fifo<i8>
        affine.store %v, %tile[%t mod 2, %i] : memref<2x24xi8>
      }
      channel.signal %full
    }
    channel.yield
  }
  channel.task "mirror" {
    affine.for %t = 0 to 4 {
      channel.wait %full
      affine.for %i = 0 to 24 {
        %v = affine.load %tile[%t mod 2, 23 - %i] : memref<2x24xi8>
        channel.push %v, %out : !channel.fifo<i8>
      }
      channel.signal %free
    }
    channel.yield
  }
  return
}"""


def test_tasks_that_were_written_by_hand_go_through_a_double_buffer():
    design = streamed(TILES)
    run = design.simulate(runs=4, simulator="icarus")
    assert run.match and run.period == pytest.approx(design.estimate.cycles.period, rel=0.02)
    assert design.simulate(runs=2, stalls=0.5, simulator="icarus").match


def test_an_array_that_tasks_have_in_common_must_be_a_channel():
    push, store = (
        "channel.push %v, %out : !channel.fifo<i8>",
        "affine.store %v, %tile[0, 0] : memref<2x24xi8>",
    )
    with pytest.raises(TepalError, match="%tile in common only as a channel"):
        streamed(TILES.replace(push, store))


@tepal.kernel
def transposed(x: i16[20, 30], y: i16[30, 20]):
    for i in range(30):
        for j in range(20):
            y[i, j] = x[j, i]


def test_a_transposition_needs_two_frames():
    design = streamed(transposed)
    assert kinds(design) == ["ping-pong"] and stored(design) == 1200


def test_with_time_to_spare_it_needs_one():
    design = streamed(transposed, cycles=1300)
    run = design.simulate(runs=3, simulator="icarus")
    assert stored(design) == 600 and run.match and run.period == design.estimate.cycles.period <= 1300


@tepal.kernel
def smoothed(x: i32[16, 32]):
    for _ in range(8):
        for i in range(1, 16):
            for j in range(32):
                x[i, j] += x[i - 1, j]


def test_a_task_that_receives_its_own_array_gets_lanes_too():
    assert streamed(smoothed, cycles=1700).estimate.cycles.period <= 1700


@tepal.kernel
def layers(x: i16[256], w: i16[16, 256], v: i16[4, 16], out: i16[4]):
    hidden = np.empty(16, np.int16)
    for o in range(16):
        total = i16(0)
        for k in range(256):
            total += x[k] * w[o, k]
        hidden[o] = total
    middle = np.empty(4, np.int16)
    for o in range(4):
        total = i16(0)
        for k in range(16):
            total += hidden[k] * v[o, k]
        middle[o] = total
    for o in range(4):
        out[o] = middle[o] * middle[3 - o]


def test_nests_with_time_to_spare_share_a_task():
    assert len(streamed(layers).schedule.tasks) == 3  # one receives x, and the last two nests are one


@tepal.kernel
def unlike(a: i32[3000], b: f32[3000], c: i32[3000], d: f32[3000]):
    for i in range(3000):
        c[i] = a[i] * a[i]
    for i in range(3000):
        d[i] = b[i] + 1


@tepal.kernel
def alike(a: f32[3000], b: f32[3000], c: f32[3000], d: f32[3000]):
    for i in range(3000):
        c[i] = a[i] + 2
    for i in range(3000):
        d[i] = b[i] + 1


def test_on_native_ports_nests_run_at_once_if_their_units_differ():
    design = tepal.compile(unlike)
    run = design.simulate(simulator="icarus")
    assert run.match and run.cycles == design.estimate.cycles.total < 3030
    assert (
        tepal.compile(unlike, cycles=3100).schedule.tasks
        and not tepal.compile(unlike, cycles=7000).schedule.tasks
    )
    assert not tepal.compile(alike).schedule.tasks
    assert " par {" in design.calyx.files[design.calyx.source]


@tepal.kernel
def chained(a: i32[2100], d: f32[2100]):
    squares = np.empty(2100, np.int32)
    for i in range(2100):
        squares[i] = a[i] * a[i] >> 8
    for i in range(1050):
        for j in range(2):
            d[2 * i + j] = f32(squares[2 * i + j])


def test_calyx_runs_tasks_with_a_channel_in_turn(tool):
    tool("calyx")
    design = tepal.compile(chained)
    assert (
        kinds(design) == ["fifo"]
        and " par {" not in design.calyx.files[design.calyx.source].split("component ")[1]
    )
    assert design.simulate(backend="calyx", simulator="icarus").match
