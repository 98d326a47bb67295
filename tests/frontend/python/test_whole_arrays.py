"""What the random kernels of tests/against_numpy miss: open sizes, state, control flow and refusals."""

import numpy as np
import pytest

import tepal

A = np.arange(-5, 7, dtype=np.int32).reshape(3, 4) ** 3
F = np.array([[1, np.nan, 3, np.nan], [-np.inf] * 4, [2, 5, 5, -0.0]], np.float32)

BODIES = {
    "open sizes": ("i32[:, :]", "return (a @ a.T + a.sum(1)).max(0), a.mean(), a[::-1].argmin(0)"),
    "a gather of open size": ("i32[:, 4]", "return a[a[0] % 3], a[:, 1:] - a[:, :-1]"),
    "a write through a view of bits": ("i32[3, 4]", "a.view(np.float32)[1] = np.float32([1, 2, 3, 4])"),
    "reshapes": ("i32[3, 4]", "t = a * 2; t.reshape(-1)[::5] = 0; a.T.ravel()[0] = 9; return t"),
    "a break": ("i32[3, 4]", "h = a[0]\nfor r in a:\n  if h.sum() > 0: break\n  h = h + r + 99\nreturn h"),
    "a while loop": ("i32[3, 4]", "h = a\nwhile h.max() > 3:\n  h = h >> 1\na[:] = h"),
    "an early return": ("i32[3, 4]", "if a[0, 0] < 0:\n  return -a\nreturn a"),
    "a swap": ("i32[3, 4]", "p, q = a[0], a[1]\nfor _ in range(5):\n  p, q = q, p + q\nreturn p, q"),
    "rows by another name": ("i32[3, 4]", "r = a[0]\nfor i in range(3):\n  r = a[i]\n  r[i] = 0"),
    "a constant that is changed": ("i32[3, 4]", "t = np.arange(4)\nt += a[0]\nreturn t"),
    "a constant's method": ("i32[3, 4]", "return np.eye(3, dtype=int).dot(a), np.arange(9)[a % 9]"),
    "a number times a table": ("i32[3, 4]", "return a[0, 0] * np.arange(3.0), np.int8(a), tepal.u8(a)"),
    "a moving window": ("i32[3, 4]", "for i in range(3):\n  a[0, i] = a[1:, i : i + 2].sum()"),
    "a number of two types": ("i32[3, 4]", "t = 0 if a[0, 0] > 0 else a[1, 1]\n"
        "return a + t, np.clip(t, 0, 5), np.where(a > 0, a, t)"),
    "a view of one element": ("i32[3, 4]", "t = a[1, 2, ...]\nt -= 2\nreturn t + 1"),
    "NaN": ("f32[3, 4]", "return a.argmax(1), a.argmin(), a.max(1), np.sign(a), a.clip(0, 2)"),
}  # fmt: skip


def kernel(define, type, body):
    return define(f"@kernel\ndef f(a: {type}):\n  " + body.replace("\n", "\n  "))


@pytest.mark.parametrize(("type", "body"), BODIES.values(), ids=BODIES)
def test_it_is_what_numpy_gives(define, agree, type, body):
    agree(kernel(define, type, body), F if "f32" in type else A)


def test_state_takes_part(define):
    f = define("""
        seen = tepal.state(np.zeros(4, np.int32))
        @kernel
        def f(x: i32[4]):
            seen[:] = np.roll(seen, 1) + x
            return (seen * 2).sum() + seen.max()
    """)
    assert [f(A[2]), f.function(A[2]), f(A[2])] == [432 * 2 + 216, 864 * 2 + 341, 1296 * 2 + 405]


def test_open_sizes_reach_the_hardware(define):
    result = tepal.compile(
        kernel(define, "i32[:, :]", "return (a - a.min(0)).sum(1)"), data={"a": A}
    ).simulate({"a": A})
    assert result.match and "cpython" in result.standards


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return a[a > 0]", "would depend on the data; write numpy.where"),
        ("return np.nonzero(a)", "would depend on the data"),
        ("return np.bincount(a[0])", "numpy.add.at"),
        ("return a.reshape(a[0, 0], -1)", "a shape must be a constant"),
        ("return a + a.T", r"the shapes \(3, 4\) and \(4, 3\) cannot be broadcast"),
        ("return a @ a", "do not fit this product"),
        ("return a.sum(2)", "axis 2 is out of bounds"),
        ("return a.reshape(5)", "cannot reshape"),
        ("if a > 0: pass", "neither true nor false"),
        ("np.broadcast_to(a, (2, 3, 4))[0] = 1", "read-only"),
        ("h = a\nfor i in range(2): h = h / 2\nreturn h", "arrays of one shape and type"),
        ("h = a if a[0, 0] else -a\nh[0, 0] = 1", "may give another name"),
        ("return (a + 1)[0, a[0, 0] // 25 + 9]", "out of bounds"),
        ("return a[:2][a[0] % 3]", "out of bounds"),
    ],
)
def test_what_cannot_be_built_is_an_error_at_its_line(define, body, message):
    with pytest.raises(tepal.TepalError, match=message) as caught:
        kernel(define, "i32[3, 4]", body)(A.copy())
    assert caught.value.place.line >= 4
