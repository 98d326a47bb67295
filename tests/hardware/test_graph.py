"""Nodes fold as they are built. Whatever they fold to must be what Python's integers give."""

import operator

from hypothesis import given
from hypothesis import strategies as st

from tepal.hardware.graph import Span, Unit

BINARY = [operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor, operator.lt]
SPANS = (Span(-20, 11), Span(0, 7), Span(3, 200))


def wrapped(value, width, signed):
    if not isinstance(value, int):
        return value.wrap(width, signed)
    value %= 1 << width
    return value - (1 << width) if signed and value >> width - 1 else value


STEPS = st.one_of(
    st.builds(lambda f: f, st.sampled_from(BINARY)),
    st.builds(lambda f, k: lambda a, _: f(a, k), st.sampled_from(BINARY), st.integers(-9, 16)),
    st.builds(lambda k: lambda a, _: a << k, st.integers(0, 4)),
    st.builds(lambda k: lambda a, _: a >> k, st.integers(0, 4)),
    st.builds(lambda w, s: lambda a, _: wrapped(a, w, s), st.integers(1, 9), st.booleans()),
)


@given(
    st.lists(st.tuples(STEPS, st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=8),
    st.tuples(*(st.integers(span.low, span.high) for span in SPANS)),
)
def test_a_graph_computes_what_python_does_and_stays_in_its_span(steps, inputs):
    def run(*values):
        values = list(values)
        for step, a, b in steps:
            values.append(step(values[-1 - a % len(values)], values[b % len(values)]))
        return values[-1]

    unit = Unit("unit", SPANS, run)
    assert unit.evaluate(*inputs) == run(*inputs)
    assert unit.result.span.low <= run(*inputs) <= unit.result.span.high
