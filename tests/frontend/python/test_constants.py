"""What is known while compiling keeps the value and the type that Python gives it."""

import numpy as np
import pytest

import tepal

TABLES = """
import array, collections, dataclasses, enum, functools
MIXED = [1, 0x428A2F98D728AE22, 0x800000000000808A]
SIGNED = (-1, 2**63, 5)
WIDE = [3**90, -(2**200), 7]
ROWS = [np.array([1, 200]), np.array([3, 7]), np.array([5, 250])]
UNLIKE_ROWS = [np.uint8([1, 200]), np.int16([3, 200]), [4, 200]]
NUMBERS = [1, 0.5, True]
SCALARS = [np.float32(0.1), np.uint8(200), 3]
OBJECTS = np.array([1, 2**70, 3], object)
SWAPPED = np.array([1, 2, 300], ">i2")
RAGGED = [(1,), (2, 3), (4, 5, 6)]
BYTES, WORDS, EVENS = b"\\x01\\xff\\x80", array.array("H", [1, 65535, 9]), range(200, 206, 2)
Mode = enum.IntEnum("Mode", {"OFF": 0, "DOUBLE": 2, "MANY": 200})
Flags = enum.IntFlag("Flags", "A B C")
Colour = enum.Enum("Colour", "RED GREEN")
Point = collections.namedtuple("Point", "x y")

@dataclasses.dataclass
class Filter:
    taps: tuple
    def tap(self, at):
        return self.taps[at] * 2
    def show(self):
        print(self)
FILTER = Filter((3, 100, -4))

@functools.cache
def factorial(n):
    return n * factorial(n - 1) if n else 1

def squares(n):
    found = []
    for k in range(n):
        found.append(k * k)
    return found

def scratch():
    return np.zeros(3, np.int32)
"""


@pytest.mark.parametrize(
    "text",
    [
        "MIXED[i], MIXED[i] >> 32, SIGNED[i], SIGNED[i] * 3, WIDE[i], WIDE[i] % 1000, OBJECTS[i] + 1",
        "x * ROWS[i][1], x * UNLIKE_ROWS[i][1], x * SWAPPED[i], y * ROWS[i][0]",
        "x * NUMBERS[i], y * NUMBERS[i], x + SCALARS[i], SCALARS[i] * 2",
        "x * BYTES[i], WORDS[i] + 1, EVENS[i] * 2, RAGGED[1][i % 2]",
        "x * Mode.DOUBLE, y * Mode.DOUBLE, i * Mode.MANY, x & Flags.B, x * Mode.MANY.value",
        "x * (Mode.DOUBLE if i else Mode.OFF), (Mode.DOUBLE if i else Mode.OFF) is Mode.OFF",
        "max(Mode.DOUBLE if i else Mode.MANY, Mode.OFF) * x,",
        "x.dtype == np.uint8, y.dtype == u8, x.dtype.itemsize, np.iinfo(x.dtype).max, x.dtype.type(i)",
        "MIXED[:1] == [1], [1, 2] == (1, 2), Colour.RED is Colour['RED'], x is None, i in (0, 2)",
        "factorial(25) // 10**10 + i, squares(9)[i + 6], sum(k * k for k in range(4)), Point(1, 2).y",
        "FILTER.tap(i), {'a': 5}['a'], sorted(MIXED, key=lambda k: -k)[i], [*reversed(SIGNED)][i]",
        "np.cumsum(ROWS[0])[i % 2], np.array(ROWS).T[1, i], dict(zip('ab', SIGNED))['b'], (x, y, 7)[i]",
        "u8(200) + 100, tepal.u5(30) + 7, tepal.u5(x) + 31, np.float32(2**53 + 2**29 + 1)",
    ],
)
def test_the_value_and_the_type_are_pythons(define, agree, text):
    kernel = define(f"{TABLES}@kernel\ndef f(i: int, x: u8, y: f32):\n    return {text}")
    for i in range(3):
        agree(kernel, i, np.uint8(99), np.float32(0.7))


@pytest.mark.parametrize(
    "body",
    [
        "for row in RAGGED:\n        for k in row:\n            a[0] = a[0] * 3 + k",
        "for k, value in enumerate((a[1], a[0], 0.5)):\n        a[k] += value",
        "for mode in Mode:\n        if a[1] < mode:\n            break\n        a[0] += mode.value + 1",
        "for name, k in {'p': 1, 'q': 2}.items():\n        a[k] = len(name) + a[k - 1]",
        "for each in (a, a.copy()):\n        each[0] += 1",
        "z = np.array([5, 6, 7])\n    z[a[0]] = 9\n    a[2] = z[0] + z[1]",
        "for i in range(3):\n        z = scratch()\n        z[i] += 4\n        a[i] = z[0] + z[1]",
    ],
)
def test_loops_over_constants_and_arrays_made_of_them(define, agree, body):
    agree(define(f"{TABLES}@kernel\ndef f(a: i32[3]):\n    {body}"), np.int32([1, 20, 300]))


def test_a_helper_on_constants_takes_no_hardware(define):
    kernel = define(f"{TABLES}@kernel\ndef f(i: u8):\n    return squares(100)[i]")
    assert tepal.run(kernel, {"i": 99}).steps == 0


def test_a_table_of_wide_integers_in_hardware(define):
    kernel = define(
        f"{TABLES}@kernel\ndef f(out: u64[3]):\n  for i in range(3):\n    out[i] = WIDE[i] >> 90 & 0xFFFF"
    )
    assert tepal.compile(kernel).simulate().standards == ["reference", "cpython"]
