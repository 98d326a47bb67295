"""What cannot become hardware is an error at its Python line."""

import textwrap

import pytest

import tepal

BODIES = [
    ("print(n)  # <-", "cannot call print"),
    ("a[1 : a[0]] = 0  # <-", "slice"),
    ("x = {v for v in a}  # <-", "comprehension"),
    ("try:  # <-\n    pass\nfinally:\n    pass", "cannot have `try:`"),
    ("a += 0.5  # <-", "does not store in place in i32"),
    ("a[8] = 0  # <-", "index 8 is out of bounds"),
    ("a[0, 0] = 0  # <-", "2 subscripts"),
    ("a[x] = 0  # <-", "expected an integer"),
    ("a[0] = missing  # <-", "'missing' is not defined"),
    ("a[0] = u8(n) + 300  # <-", "300 is out of bounds for u8"),
    ("a[0] = n // 0  # <-", "divides by zero"),
    ("a[0] = 1 // 0  # <-", "ZeroDivisionError"),
    ("a[0] = x << 1  # <-", "no << for f32 and int"),
    ("a[0] = (n, x, 1, 0.5, True, u8(n))[n]  # <-", "may have any of the types"),
    ("a[[0, 8]] = 0  # <-", "index 8 is out of bounds for axis 0"),
    ("a[0] = ROWS[n, 0]  # <-", "one subscript at a time"),
    ("s: i32 = 0\ns += u8(n)  # <-", "'s' is declared i32, but this is u8"),
    ("a[0] = ROWS.pop()[0]  # <-", "changes what a kernel takes for a constant"),
    ("a[0] = next(NUMBERS)  # <-", "changes what a kernel takes for a constant"),
    ("for v in NUMBERS:  # <-\n    pass", "cannot loop over"),
    ("a[0] = tick()  # <-", "tick\\(\\) changes"),
    ("rows = ROWS\nrows += [[5]]  # <-", "constant"),
    ("z = zip(a, a)\nfor i in range(2):\n    for p, q in z:  # <-\n        pass", "only once"),
    ("k = 1\ng = lambda: k  # <-\nk = 2", "would read 'k' later"),
    ("a[0] = Flags.A | int(n)  # <-", "meaning of its own"),
    ("a[0] = COUNTER.next  # <-", "this changes"),
    ("a[0] = COUNTER.step()  # <-", "step\\(\\) changes"),
    ("a[0] = tock()  # <-", "tock\\(\\) changes"),
    ("k = 1\nfor v in enumerate(k * v for v in TABLE):  # <-\n    k += 1", "would read 'k' later"),
    ("a[0] = RING[n]  # <-", "got a value of type Ring"),
    ("a[0] = (lambda v: v + 1)(n)  # <-", "define it outside"),
    ("a[0] = int(n) ** int(n)  # <-", "assert a bound on the exponent"),
    ("a[0] = math.gamma(x)  # <-", "cannot call math.gamma"),
    ("a[0] = abs(n, n)  # <-", "takes 1 argument"),
    ("a.sort()  # <-", "has no 'sort'"),
    ("a[0] = np.random.randint(4)  # <-", "cannot call"),
    ("TABLE[n] = 1  # <-", "constant"),
    ("if n:\n    y = 1\na[0] = y  # <-", "'y' is not set on every path"),
    ("for i in range(n):\n    y = i\na[0] = y  # <-", "'y' is set in a loop"),
    ("b = a.copy()\nfor i in range(3):\n    a, b = b, a\n    a[i] = 0  # <-", "may give another name"),
    ("for i in tepal.parallel(8, factor=0):  # <-\n    pass", "factor must be"),
    ("for i in tepal.parallel(8):  # <-\n    break", "cannot be left"),
    ("for i in range(0, 8, 0):  # <-\n    pass", "must not be zero"),
    ("while True:  # <-\n    a[0] += 1", "never ends"),
    ("f(a, n, x)  # <-", "recursive"),
    ("other(a)  # <-", "expected a value of type i32\\[4\\], got a value of type i32\\[8\\]"),
    ("if n:\n    return 1\nreturn 1, 2  # <-", "number of returned values must be 1"),
    ("b = np.zeros((5000, 5000))  # <-\nb[n] = 1", "limit for one memory"),
    ("a[0] = " + "-" * 900 + "n" + "  # <-", "nested too deeply"),
]
HEAD = """\
import enum
TABLE, ROWS, NUMBERS, Flags = np.arange(4), [[1], [2]], iter([1, 2]), enum.IntFlag("Flags", "A B")
def tick():
    ROWS[0][0] += 1
    return ROWS[0][0]
def tock():
    tock.count = getattr(tock, "count", 0) + 1
class Counter:
    _count = 0
    @classmethod
    def step(cls):
        cls._count += 1
    next = property(lambda self: self.step())
class Ring(list):
    def __getitem__(self, at):
        return super().__getitem__((at + 1) % len(self))
COUNTER, RING = Counter(), Ring([1, 2])
@kernel
def other(a: i32[4]): pass
@kernel
def f(a: i32[8], n: i32, x: f32):
"""

FILES = [
    *((HEAD + textwrap.indent(body, "    "), message) for body, message in BODIES),
    ("@kernel\ndef f(n: i32):  # <-\n    if n:\n        return 1", "without returning a value"),
    ("@kernel\ndef f(a):  # <-\n    pass", "'a' needs a type"),
    ("@kernel\ndef f(a: str):  # <-\n    pass", "expected a type"),
    ("@kernel\ndef f(a: i32[-1]):  # <-\n    pass", "whole numbers"),
    ("@kernel\ndef f(a: tepal.i2000):  # <-\n    pass", "1 to 1024 bits"),
    ("f, g = kernel(lambda: 0), lambda: 1  # <-", "shares its line"),
    ("def f(:  # <-\n    pass", "invalid syntax"),
    ("\nsize = {}['n']  # <-", "running this file raised KeyError"),
    ("raise SystemExit(3)  # <-", "SystemExit"),
]


@pytest.mark.parametrize(("text", "message"), FILES, ids=[message for _, message in FILES])
def test_the_error_names_the_line(write, text, message):
    path = write(text)
    with pytest.raises(tepal.TepalError, match=message) as caught:
        tepal.run(path, top="f")
    place = caught.value.place
    assert place.file == str(path)
    assert path.read_text().splitlines()[place.line - 1].endswith("# <-")


def test_calls_that_multiply_meet_a_limit(write):
    levels = "".join(f"def g{n + 1}(x): return g{n}(g{n}(x))\n" for n in range(30))
    with pytest.raises(tepal.TepalError, match="copy of its callee"):
        tepal.load(write(f"def g0(x): return x\n{levels}@kernel\ndef f(x: f32): return g30(x)"))


def test_columns_count_characters(write):
    with pytest.raises(tepal.TepalError) as caught:
        tepal.load(write("@kernel\ndef f(é: i32):\n    return é + missing"))
    assert (caught.value.place.line, caught.value.place.column) == (4, 16)
