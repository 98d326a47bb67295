"""State lasts from one run to the next: in plain Python, in a call, and in hardware."""

import numpy as np
import pytest

import tepal
from tepal import TepalError
from tepal.driver import cpython

FILTER = """
z = tepal.state(np.int16([1, 2, 3]))
phase = tepal.state(tepal.u5(29))

def tick():
    phase.value += 1
    return phase.value

@kernel
def f(x: i16[2]):
    for i in range(2):
        z[1:] = z[:-1]
        z[0] = x[i]
        x[i] = sum(z) + i16(tick())
    return z
"""
RUNS = [[43, 62], [40, 51], [42, 53]]  # for x = [10, 20]; the phase wraps after 31


@pytest.fixture
def kernel(define):
    return define(FILTER)


def run(function):
    x = np.int16([10, 20])
    function(x)
    return x.tolist()


def test_calls_and_the_plain_function_share_it(kernel):
    assert [run(kernel), run(kernel.function), run(kernel)] == RUNS
    for name in ("z", "phase"):
        kernel.function.__globals__[name].reset()
    assert run(kernel) == RUNS[0]


def test_hardware_starts_from_the_initial_contents_and_leaves_the_softwares_alone(kernel):
    run(kernel)
    result = tepal.compile(kernel).simulate({"x": [10, 20]}, runs=3)
    assert result.match and "cpython" in result.standards
    assert result.outputs["arg0"].tolist() == RUNS[2]
    assert run(kernel) == RUNS[1]


def test_cpython_checks_every_run(kernel, monkeypatch):
    plain, z = cpython._run, kernel.function.__globals__["z"]
    monkeypatch.setattr(cpython, "_run", lambda *given: z.reset() or plain(*given))
    design, data = tepal.compile(kernel), {"arg0": np.int16([10, 20])}
    answer = cpython.held_to_cpython(design.answer(data, 2), design.kernel.python, data, flushes=False)
    assert answer.standards[-1].fault([]).startswith("in run 2")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return count + x", "its .value"),
        ("s = tepal.state(i32(0))", "outside the kernel"),
        ("global total\n    total = x", "tepal.state"),
        ("count.other = x", "no attribute but"),
    ],
)
def test_misuse_says_what_to_write(define, body, words):
    with pytest.raises(TepalError, match=words):
        tepal.load(define(f"count = tepal.state(i32(0))\n@kernel\ndef f(x: i32):\n    {body}"))


def test_an_object_may_hold_it_but_no_property_may_freeze_it(define):
    text = """
    class Counter:
        def __init__(self):
            self.count = tepal.state(u8(0))
        def step(self):
            self.count.value += 1
            return self.count.value
        @property
        def now(self):
            return self.count.value
    counter = Counter()
    @kernel
    def f():
        return counter.step() + counter.{}
    """
    kernel = define(text.format("step()"))
    assert (kernel(), kernel()) == (3, 7)
    with pytest.raises(TepalError, match="reaches state"):
        define(text.format("now"))()


def test_it_needs_a_type():
    with pytest.raises(TepalError, match=r"tepal\.i32\(0\)"):
        tepal.state(0)
