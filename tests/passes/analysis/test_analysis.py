"""Linear forms and graph components, against brute force."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tepal
from tepal.frontend.mlir.reader import parse
from tepal.hardware.components import components
from tepal.ir.dialects import affine
from tepal.passes.analysis.linear import Division, Linear

STEPS = st.tuples(st.sampled_from("+*/%ij"), st.integers(-5, 9))
RANGES = st.builds(
    lambda start, trips, step: range(start, start + trips * step, step),
    st.integers(-6, 6),
    st.integers(1, 5),
    st.integers(1, 4),
)


def evaluate(form, values):
    def atom_value(atom):
        if not isinstance(atom, Division):
            return values[atom]
        return divmod(evaluate(atom.dividend, values), atom.divisor)[atom.remainder]

    return form.offset + sum(by * atom_value(atom) for atom, by in form.terms.items())


def compute(steps, i, j):
    value = i
    for kind, k in steps:
        divisor = abs(k) + 1
        value = {
            "+": value + k,
            "*": value * k,
            "/": value // divisor,
            "%": value % divisor,
            "i": value + i * k,
            "j": value + j * k,
        }[kind]
    return value


@given(RANGES, RANGES, st.lists(STEPS, max_size=5))
def test_a_simplified_form_has_the_same_values_and_stays_in_its_interval(outer, inner, steps):
    loops = "".join(
        f"affine.for %v{n} = {r.start} to {r.stop} step {r.step} {{" for n, r in enumerate((outer, inner))
    )
    module = parse(f"func.func @f() {{ {loops} }} }}\n return }}", "kernel.mlir")
    counters = [op.body.block.args[0] for op in module.walk() if isinstance(op, affine.ForOp)]
    form = compute(steps, *map(Linear.of, counters))
    low, high = form.span()
    for point in product(outer, inner):
        assert (
            low <= evaluate(form, dict(zip(counters, point, strict=True))) == compute(steps, *point) <= high
        )


@given(st.lists(st.lists(st.integers(0, 7), max_size=3), min_size=8, max_size=8))
def test_components_are_the_cycles_and_follow_what_they_need(needs):
    reach = [{item} for item in range(8)]
    for _ in range(8):
        reach = [own.union(*(reach[other] for other in needs[item])) for item, own in enumerate(reach)]
    place = {item: at for at, part in enumerate(components(dict(enumerate(needs)))) for item in part}
    for a, b in product(range(8), repeat=2):
        assert (place[a] == place[b]) == (a in reach[b] and b in reach[a])
        assert b not in reach[a] or place[b] <= place[a]


@pytest.mark.parametrize(
    "step",
    [
        "%v{next} = affine.apply affine_map<(d0) -> (d0 floordiv 2 + d0 mod 3)>(%v{at})",
        "%q{at} = arith.divui %v{at}, %three : index\n%v{next} = arith.ori %q{at}, %three : index",
    ],
)
def test_a_long_chain_of_divisions_is_not_composed_into_one_form(step):
    chain = "\n".join(step.format(at=at, next=at + 1) for at in range(150))
    source = f"""
    func.func @f(%a: memref<20xindex>) {{
      %three = arith.constant 3 : index
      affine.for %v0 = 0 to 20 {{
        {chain}
        memref.store %v0, %a[%v150] : memref<20xindex>
      }}
      return
    }}"""
    assert tepal.compile(source).simulate().match
