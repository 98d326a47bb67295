"""Control flow, arrays and calls do what CPython does."""

import random
import textwrap

import numpy as np
import pytest

import tepal
from tepal.frontend.python.statements import Call

BODIES = {
    "negative subscripts": """
        for i in range(12):
            a[i] += a[i - 1] + a[-1] + m[-2, i % 4 - 4] + m[(i - 7) // 3][n - 3]
        return a[a[0] % 12 - 6], m[-n, a[1] % 8 - 4]
        """,
    "ranges": """
        total = 0
        for i in range(11, n, -2):
            for j in range(n, i, 3):
                total = total * 3 % 1000 + i - j
        for i in range(a[0] % 9, a[1] % 9, n - 2 or -1):
            total += i
        for i in reversed(range(1, 11, 3)):
            a[i] = a[i - 1]
        return total
        """,
    "iterables": """
        for i, (x, row) in enumerate(zip(reversed(a), m), 2):
            for di, dj in ((0, 1), (-1, 2)):
                row[dj] += x * i + di
        """,
    "break, continue and else": """
        last = -1
        for i in range(12):
            if a[i] % 3 == 0:
                continue
            for j in range(4):
                if m[j, j] > a[i]:
                    if j == n:
                        break
                    m[j, 0] += 1
                last = i + j
            else:
                a[i] = 0
                continue
            if i > 8:
                break
        return last
        """,
    "return from a nest": """
        for i in range(4):
            for j in range(4):
                if m[i, j] > 30 + 5 * n:
                    return i, m[i, j]
                m[i, j] = 0
            a[i] = 1
        return -1, 0
        """,
    "while": """
        for i in range(1, 12):
            x, j = a[i], i
            while j > 0 and a[j - 1] > x:
                a[j] = a[j - 1]
                j -= 1
            a[j] = x
        while True:
            n += 7
            if n % 5 == 0:
                return n
        """,
    "a counter that turns negative": """
        k = 2
        for i in range(12):
            a[k] += i
            k -= 1
        return k
        """,
    "a Python number takes the type it meets": """
        total, count, mean = 0, 0, 0
        for i in range(4):
            for j in range(4):
                total += u8(m[i, j])
                count += m[i, j] > 0
                mean += m[i, j] / 16
        return total, count, mean
        """,
    "a name is used again for another type": """
        x, y = a[0], -1
        for i in range(3):
            x = f32(a[i]) / 4
            y = u8(a[i]) // u8(i8(-100))
            a[i] = x + y
        i = 5
        for i in range(n):
            pass
        return i
        """,
    "local arrays and tables": """
        kept = a.copy()
        for i in range(3):
            sums = np.zeros((2, 3), np.int32)
            ones = np.full(3, 2, dtype=i32)
            sums[i % 2][i] += ones[i] * TABLE[i, n] + LIST[i - n] + HALVES[n] * 2
            a[i] = sums[0, 0] + sums[1, 1] + len(sums) + m.size + m.shape[1]
        return kept, m[n]
        """,
    "calls": """
        for i in range(12):
            a[i] = clamped(a, i + n - 2) + twice(a[i], offset=i)
        add_to(m[1], n)
        return sign(a[0]), twice(n)
        """,
}

AROUND = """
TABLE = np.arange(12, dtype=np.int8).reshape(3, 4) - 5
LIST, HALVES = [300, -2, 70000, 9], (0.5, 1.5, 2.0, -4.5)

def clamped(array, at):
    return array[min(max(at, 0), len(array) - 1)]

def sign(x):
    if x < 0:
        return -1
    elif x == 0:
        return 0
    return 1

@kernel
def twice(x: i32, offset: i32 = 1) -> i32:
    return 2 * x + offset

@kernel
def add_to(row: i32[:], amount: i32):
    for i in tepal.parallel(len(row)):
        row[i] += amount

@kernel
def f(a: i32[12], m: i32[4, 4], n: i32):
"""


def inputs(seed):
    draw = np.random.default_rng(seed)
    return draw.integers(-50, 50, 12, np.int32), draw.integers(-50, 50, (4, 4), np.int32), np.int32(seed % 4)


def with_body(body):
    return AROUND + textwrap.indent(textwrap.dedent(body), "    ")


@pytest.mark.parametrize("name", BODIES)
def test_in_software(define, agree, name):
    kernel = define(with_body(BODIES[name]))
    for seed in range(4):
        agree(kernel, *inputs(seed))


@pytest.mark.parametrize(
    "name", ["negative subscripts", "break, continue and else", "return from a nest", "while"]
)
def test_in_hardware(define, name):
    design = tepal.compile(define(with_body(BODIES[name])))
    assert design.simulate(dict(zip("amn", inputs(1), strict=True))).match


def statements(draw, depth, counters):
    """Lines of random control flow, with subscripts on both sides of zero."""

    def index():
        return f"{draw.choice([*counters, 'k', 'n'])} - {draw.choice([*counters, '0', '1', '3'])}"

    def test():
        one = draw.choice([f"{index()} {draw.choice(['<', '>=', '==', '!='])} 0", f"a[{index()}] > s % 9"])
        return draw.choice([one, one, f"not {one}", f"{one} {draw.choice(['and', 'or'])} a[{index()}] & 1"])

    def block(head, *more):
        return [head, *(f"    {line}" for line in statements(draw, depth - 1, [*counters, *more]))]

    lines = []
    for kind in draw.choices(range(7 if depth else 3), k=draw.randint(1, 3)):
        if kind == 0:
            lines += [f"s += a[{index()}] + ({index()}) {draw.choice(['%', '//'])} {draw.randint(2, 4)}"]
        elif kind == 1:
            lines += [f"a[{index()}] = s"]
        elif kind == 2:
            lines += [f"k = int({index()}) % 5 - {draw.randint(0, 1)}"]
        elif kind < 5:
            lines += block(f"if {test()}:") + (block("else:") if draw.random() < 0.4 else [])
        else:
            bounds = draw.choice(["4", "n", "3, -1, -1", f"{draw.choice([*counters, '-2'])}, 4"])
            lines += block(f"for i{depth} in range({bounds}):", f"i{depth}")
    jumps = ["return s, k"] + ["break", "continue"] * 2 * bool(counters)
    return lines + [draw.choice(jumps)] * (draw.random() < 0.3)


@pytest.mark.parametrize("seed", range(3))
def test_generated_control_flow(define, agree, seed):
    draw = random.Random(seed)
    for _ in range(20):
        body = "\n".join(["s, k = i32(0), 0", *statements(draw, 3, []), "return s, k"])
        kernel = define(with_body(body))
        agree(kernel, *inputs(draw.randrange(100)))


def test_an_annotation_casts_nothing_and_is_checked(define, agree):
    kernel = define("""
        @kernel
        def f(a: u8[3], n: int):
            total: u8 = 0
            count: u8 = 250
            for x in a:
                total += x
                count += n
            return total, count * 2
        """)
    agree(kernel, np.uint8([255, 255, 5]), 1)
    with pytest.raises(tepal.TepalError, match="'count' is declared u8, which cannot hold this"):
        kernel(np.uint8([255, 255, 5]), 2)


def test_sizes_come_from_the_enclosing_scope_or_the_data(define):
    kernel = define("""
        def make(size, type):
            @kernel
            def inner(a: "type[size]", b: "type[:]") -> "tuple[type, int]":
                return a[size - 1] + b[-1], len(b)
            return inner
        f = make(3, u8)
        """)
    assert kernel([1, 2, 200], np.uint8([0, 0, 0, 0, 100])) == (44, 5)


CHAINS = {
    "elif": "".join(f"{'el' * bool(k)}if n == {k * 3}:\n    y = {k * k}\n" for k in range(150))
    + "else:\n    y = a[0]",
    "returns": "".join(f"y = a[{k % 12}]\nif n == {k * 3}:\n    return y + {k}\n" for k in range(150)),
    "expression": "y = " + "".join(f"{k * k} if n <= {k * 3} else " for k in range(150)) + "a[1]",
    "sum": "y = " + " + ".join(f"a[{k % 12}]" for k in range(600)),
}


@pytest.mark.parametrize("name", CHAINS)
def test_long_chains_are_not_nested(define, name):
    kernel = define(with_body(f"{CHAINS[name]}\nreturn y"))
    loaded, (a, m, _) = tepal.load(kernel), inputs(0)
    for n in np.int32([0, 1, 3, 222, 447, 448]):
        assert loaded.run({"a": a, "m": m, "n": n}).outputs["result0"] == kernel.function(a, m, n)


def test_a_nest_of_helpers_is_translated_a_few_times_for_each_level(define, monkeypatch):
    level = "def h{1}(a, k):\n    t = 0\n    for i in range(2):\n        t += h{0}(a, k + i)\n    return t\n"
    levels = "".join(level.format(k, k + 1) for k in range(12))
    kernel = define(
        f"def h0(a, k):\n    return a[k & 7]\n{levels}@kernel\ndef f(a: i32[8]):\n    return h12(a, 0)"
    )
    calls, run = [], Call.run
    monkeypatch.setattr(Call, "run", lambda *given: calls.append(given) or run(*given))
    assert kernel(a := np.arange(8, dtype=np.int32)) == kernel.function(a)
    assert len(calls) < 12 * 12 * 2
