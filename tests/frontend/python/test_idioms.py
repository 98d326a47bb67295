"""Tuples, slices, lists and bits, each against CPython and NumPy."""

import random
import runpy
import textwrap
from itertools import combinations

import numpy as np
import pytest

import tepal
from tepal import TepalError

SIGNATURE = "@kernel\ndef f(a: i16[8], m: u8[3, 4], r: f32[2], w: u32, n: u8):\n"


def inputs(seed):
    draw = np.random.default_rng(seed)
    a, m = draw.integers(-300, 300, 8, np.int16), draw.integers(0, 256, (3, 4), np.uint8)
    return a, m, np.float32(draw.normal(size=2)), draw.integers(2**32, dtype=np.uint32), np.uint8(seed % 4)


BODIES = {
    "tuples of values": """
        t = 0
        for k, (x, y) in enumerate(zip((a[0], w, 3), reversed((n, a[1], r[0])))):
            t += k * int(x) + int(y)
        for row, by in ((m[0], 1), (m[2], n)):
            row[n] += by
        for x in [a[2], a[3]]:
            if x > 0:
                break
            t -= int(x)
        return t""",
    "shifts": """
        a[1:] = a[:-1]
        a[0] = n
        a[:-2] = a[2:]
        m[:, :-1] = m[:, 1:]
        m[1:] = m[:-1]""",
    "overlaps that need a copy": """
        a[:] = a[::-1]
        a[::2] = a[:4].copy()
        m[:, 1] = m[0, :0:-1]
        a[int(n) + 1 : int(n) + 4] = a[1:4]""",
    "slices of slices": """
        tail = a[7:1:-2]
        tail[1:][0] = tail[-1]
        for x in m[1:, n]:
            a[0] += x
        return sum(a[int(n) : int(n) + 4]), max(m[..., 2]), len(tail), a[2:5].copy(), m[n % 3, ::3]""",
    "whole assignments": """
        a[:3] = n, a[0], a[1]
        a[3:6] = 7
        m[0] = a[4:]
        m[1:] = np.arange(4)
        m[n % 3].fill(n)
        m[1:, :2] = [[1, 2], [3, 4]]
        a[5:5] = a[:0]""",
    "a list as a shift register": """
        z, t = [0] * 4, 0
        for i in range(8):
            for k in range(3, 0, -1):
                z[k] = z[k - 1]
            z[0] = a[i]
            z[-1 - int(n)] += 1
            t += sum(int(z[k]) * (k + 1) for k in range(len(z)))
        return t, z[n]""",
    "a list's methods": """
        z = [a[k] for k in range(6) if k % 2]
        for x in a:
            z.insert(0, x)
            last = z.pop()
            if x > last:
                z[0], z[1] = z[1], z[0]
        z.append(w)
        z[1:3] = z[:2]
        z.reverse()
        y = z[:]
        z[0] = 1
        return z[0], z[1], z[3], y[0], min(y[1:]), ([n] * 2)[1]""",
    "fields": """
        low, whole = tepal.bits(w, 8 * int(n), 8), tepal.with_bits(w, n, 5, a[0])
        return low << 8, whole, tepal.bits(a[1], 4, 12, signed=True), tepal.with_bits(a[2], 15, 1, w > 9)""",
    "fields of ints": """
        x = int(a[0]) if n else a[1]
        return tepal.bits(x, 3), tepal.with_bits(x, 9, 7, -1), tepal.with_bits(int(a[3]), 70 + n, 9, w)""",
    "the bits of floats": """
        half = (r[0].view(np.uint32) - (1 << 23)).view(np.float32)
        flipped = tepal.from_bits(tepal.to_bits(r[1]) ^ 1 << 31, f32)
        return half, flipped, a[0].view(f16), a[1].view("uint16"), tepal.to_bits(float(r[0]))""",
    "counts": """
        x = -128 if n == 0 else a[0]
        counts = w.bit_count(), x.bit_count(), np.bitwise_count(a[1]), np.bitwise_count(i8(x))
        return *counts, int(x).bit_length(), int.bit_length(int(n)), (int(w) << 70).bit_count()""",
    "conversions": "return a[0].astype(np.uint8), r[0].item(), w.item() * -3, n.astype(f32)",
}


def kernel_of(define, body):
    return define(SIGNATURE + textwrap.indent(textwrap.dedent(body).strip("\n"), "    "))


@pytest.mark.parametrize("name", BODIES)
def test_in_software(define, agree, name):
    kernel = kernel_of(define, BODIES[name])
    for seed in range(4 if "list" not in name else 2):
        agree(kernel, *inputs(seed))


@pytest.mark.parametrize("name", ["shifts", "fields", "counts"])
def test_in_hardware(define, name):
    kernel = kernel_of(define, BODIES[name])
    result = tepal.compile(kernel).simulate(dict(zip(kernel.parameters, inputs(3), strict=True)))
    assert result.match and "cpython" in result.standards


def test_the_example_carries_its_history_over(root):
    smooth = runpy.run_path(str(root / "examples" / "smoother.py"))["smooth"]
    draw = np.random.default_rng(1)
    samples, taps = draw.integers(-(2**15), 2**15, 256, np.int16), draw.integers(0, 2**12, 8, np.int16)
    result = tepal.compile(smooth).simulate({"samples": samples, "taps": taps, "out": samples}, runs=2)
    expected = np.convolve(np.tile(samples, 2).astype(int), taps)[256:512] >> 15
    assert result.match and result.outputs["arg2"].tolist() == expected.tolist()


def test_a_slice_takes_any_slice_of_its_own_array(define, agree):
    draw, lines = random.Random(1), []
    while len(lines) < 40:
        parts = [
            [draw.choice([None, *range(-9, 9)]) for _ in "ab"] + [draw.choice([1, 1, 2, -1, -3])]
            for _ in "ab"
        ]
        target, source = (range(8)[slice(*part)] for part in parts)
        if 1 < len(target) == len(source) and (target.step == source.step or target.step * source.step < 0):
            lines += ["a[:] = np.arange(8); a[{}:{}:{}] = a[{}:{}:{}]".format(*parts[0], *parts[1])]
            lines[-1] += f"; out[{len(lines) - 1}] = a"
    kernel = define("@kernel\ndef f(a: i8[8], out: i8[40, 8]):\n    " + "\n    ".join(lines))
    agree(kernel, np.zeros(8, np.int8), np.zeros((40, 8), np.int8))


def test_fields_are_what_a_string_of_bits_says():
    for x in (np.int8(-91), np.uint8(201), tepal.u5(19)):
        size = 5 if x.dtype.metadata else 8
        text = f"{int(x) % 2**size:0{size}b}"[::-1]
        for low, high in combinations(range(size + 1), 2):
            width = high - low
            assert tepal.bits(x, low, width) == int(text[low : low + width][::-1], 2)
            ones = tepal.with_bits(x, low, width, -1)
            assert int(ones) % 2**size == int((text[:low] + "1" * width + text[low + width :])[::-1], 2)
            assert type(ones) is type(x)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("z = [0, 0]\ny = z\nz[0] = n", "may get one on line 5"),
        ("z = [0, 0]\ny = z\ny[0] = n", "may get one on line 5"),
        ("z = [n, n]\nfor x in z:\n    z[1] = 0", "may get one on line 5"),
        ("z = [n, n]\ny = reversed(z)\nz[1] = 0", "another name"),
        ("z = [[0] * 2] * 2\nz[0][1] = n", "numpy.zeros"),
        ("z = [0] * 65\nz[n] = 1", "at most 64 items"),
        ("z = [n]\nn = n and z.pop()", "whole statement"),
        ("z = [x for x in a if x]", "depend on the data"),
        ("a[::2] = a[:4]", "assign a .copy"),
        ("a[1:] = a[:3]", "cannot be assigned"),
        ("a[n + 3 : n + 7] = 0", "constant length"),
        ("k = int(n)\na[k + 3 : k + 7] = 0", "must lie within"),
        ("a[:3][n] = 0", "out of bounds for a dimension of size 3"),
        ("return tepal.bits(w, 30, 4)", "can start at bit 0 to 28"),
        ("return tepal.bits(a[0], 5 * n, 4)", "can start at bit 0 to 12"),
        ("return tepal.bits(w, 0, n)", "must be a constant"),
        ("return tepal.bits(r[0], 0)", "to_bits"),
        ("return w.view(np.uint16)", "same 8, 16, 32 or 64 bits"),
        ("return w.bit_length()", r"int\(...\).bit_length"),
    ],
)
def test_what_would_differ_from_python_is_refused(define, body, words):
    with pytest.raises(TepalError, match=words) as caught:
        kernel_of(define, body)(*inputs(3))
    assert caught.value.place.line > 3
