"""Tasks and channels in the reference run."""

import numpy as np
import pytest

import tepal
from tepal.ir.errors import TepalError

TILES = """
func.func @tiles(%x: memref<6xi8>, %y: memref<6xi8>) -> i8 {
  %in = channel.source %x : memref<6xi8>
  %out = channel.sink %y : memref<6xi8>
  %tile = memref.alloc() : memref<2x2xi8>
  %free, %full = channel.share %tile {depth = DEPTH} : memref<2x2xi8>
  %last = channel.create 2 : !channel.fifo<i8>
  channel.task "load" {
    affine.for %t = 0 to 3 {
      channel.wait %free
      affine.for %i = 0 to 2 {
        %v = channel.pop %in : !channel.fifo<i8>
        affine.store %v, %tile[%t mod 2, %i] : memref<2x2xi8>
      }
      channel.signal %full
    }
    %v = affine.load %tile[0, 1] : memref<2x2xi8>
    channel.push %v, %last : !channel.fifo<i8>
    channel.yield
  }
  %result = channel.task "swap" -> i8 {
    affine.for %t = 0 to 3 {
      channel.wait %full
      affine.for %i = 0 to 2 {
        %v = affine.load %tile[%t mod 2, 1 - %i] : memref<2x2xi8>
        channel.push %v, %out : !channel.fifo<i8>
      }
      GIVE_BACK
    }
    %v = channel.pop %last : !channel.fifo<i8>
    channel.yield %v : i8
  }
  return %result : i8
}"""
DATA = {"arg0": np.arange(1, 7, dtype=np.int8), "arg1": np.zeros(6, np.int8)}


def tiles(depth=2, give_back="channel.signal %free"):
    return tepal.load(TILES.replace("DEPTH", str(depth)).replace("GIVE_BACK", give_back))


def test_tasks_take_turns_over_a_double_buffer():
    outputs = tiles().run(DATA).outputs
    assert outputs["arg1"].tolist() == [2, 1, 4, 3, 6, 5] and outputs["result0"] == 6


def test_printed_tasks_read_back():
    text = str(tiles().module)
    assert str(tepal.load(text).module) == text


def test_a_deadlock_names_tasks_and_channels():
    with pytest.raises(TepalError, match="load waits for %free, swap waits for %full"):
        tiles(give_back="").run(DATA)


def test_a_depth_of_nothing_is_refused():
    with pytest.raises(TepalError, match="depth must be at least 1"):
        tiles(depth=0)
