"""Integer ops against the reference, at odd widths, with narrow and constant operands."""

import random
from itertools import product

import pytest

from tepal.hardware.arithmetic import floor_divide, floor_modulo
from tepal.hardware.graph import Graph, Kind, Span, reachable
from tepal.hardware.scheduling.schedule import schedule_unit
from tepal.targets import ECP5
from tepal.targets.family import Fabric

WIDTHS = (1, 2, 3, 5, 8, 17, 18, 32, 37, 64, 150)
BINARY = [
    *(f"arith.{name}i" for name in ["add", "sub", "mul", "and", "or", "xor", "shl", "floordivs"]),
    *(f"arith.{name}{sign}i" for name in ["div", "rem", "ceildiv", "min", "max", "shr"] for sign in "su"),
    *(f"arith.cmpi {name}," for name in ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]),
    *("arith.mulsi_extended", "arith.mului_extended", "arith.addui_extended", "math.ipowi"),
]


def draw(span, rng):
    if isinstance(span, int):
        return span
    small = rng.getrandbits(rng.randint(1, span.width)) * rng.choice((1, -1))
    value = rng.choice(
        (span.low, span.high, small, small, rng.randint(-2, 2), rng.randint(span.low, span.high))
    )
    return min(max(value, span.low), span.high)


def random_span(width, rng):
    """All values of the type in either reading, some of them, or one."""
    whole = Span.bits(width, rng.random() < 0.5)
    low, high = sorted(draw(whole, rng) for _ in range(2))
    return rng.choice((whole, Span(low, high) if low < high else low, draw(whole, rng)))


def check_many(lowered, text, widths, rng):
    whole = [Span.bits(width, signed=width > 1) for width in widths]
    for spans in (whole, *([random_span(width, rng) for width in widths] for _ in range(8))):
        if spans is whole and sum(widths) <= 10:
            rows = [*product(*(range(span.low, span.high + 1) for span in spans))]
        else:
            rows = [[draw(span, rng) for span in spans] for _ in range(40)]
        lowered(text, [f"i{width}" for width in widths], spans).check(rows)


@pytest.mark.parametrize("name", BINARY)
def test_binary_ops_match_the_reference(lowered, name):
    rng = random.Random(name)
    for width in WIDTHS:
        carry = ", i1" * ("addui" in name)
        check_many(lowered, f"{name} %a, %b : i{width}{carry}", (width, width), rng)


@pytest.mark.parametrize("name", ["absi", "ctlz", "cttz", "ctpop"])
def test_unary_ops_match_the_reference(lowered, name):
    rng = random.Random(name)
    for width in WIDTHS:
        check_many(lowered, f"math.{name} %a : i{width}", (width,), rng)


def test_casts_and_selects_match_the_reference(lowered):
    rng = random.Random(0)
    for narrow, wide in ((1, 8), (5, 32), (32, 64), (64, 65)):
        for name in ("extsi", "extui"):
            check_many(lowered, f"arith.{name} %a : i{narrow} to i{wide}", (narrow,), rng)
        for name in ("index_cast", "index_castui"):
            check_many(lowered, f"arith.{name} %a : i{wide} to index", (wide,), rng)
        check_many(lowered, f"arith.trunci %a : i{wide} to i{narrow}", (wide,), rng)
        check_many(lowered, f"arith.select %a, %b, %c : i{narrow}", (1, narrow, narrow), rng)


@pytest.mark.parametrize("span", [Span(0, 40), Span(0, 1023), Span(-700, 90), Span(500, 620), Span(-9, -3)])
def test_addresses_divide_exactly_with_no_unit_or_multiplier(evaluate, span):
    values = range(span.low, span.high + 1)
    for divisor in (1, 2, 3, 5, 7, 11, 12, 64, 100, 600):
        node = Graph().input("a", span)
        results = [floor_divide(node, divisor), floor_modulo(node, divisor)]
        assert [*zip(*evaluate(results, {node: values}), strict=True)] == [divmod(n, divisor) for n in values]
        assert not {Kind.CALL, Kind.MUL} & {each.kind for each in reachable(results)}


@pytest.mark.parametrize(
    ("spans", "blocks"),
    [
        ([Span.bits(16, True)] * 2, 1),
        ([None, None], 3),
        ([None, 10], 0),
        ([None, Span(0, 1)], 0),
        ([None, 1_000_003], 3),
    ],
)
def test_a_product_takes_only_the_dsp_blocks_its_operands_need(lowered, spans, blocks):
    units = lowered("arith.muli %a, %b : i32", ["i32"] * 2, spans).units
    used = sum(node.kind is Kind.MUL for unit in units for node in reachable([unit.result]))
    assert used == blocks


def test_a_32_bit_product_takes_at_most_three_cycles_at_100_mhz(lowered):
    (unit,) = lowered("arith.muli %a, %b : i32", ["i32"] * 2).units
    assert schedule_unit(unit, Fabric(ECP5, 100)).latency + 1 <= 3


@pytest.mark.parametrize("name", ["divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi"])
def test_division_by_a_constant_needs_no_divider(lowered, name):
    units = lowered(f"arith.{name} %a, %b : i32", ["i32"] * 2, [None, 1000]).units
    assert all(unit.name.startswith("mul") for unit in units)


def test_signed_and_unsigned_quotients_and_remainders_share_one_divider(lowered):
    names = ("divsi", "divui", "remsi", "remui")
    assert len({lowered(f"arith.{name} %a, %b : i32", ["i32"] * 2).units[0] for name in names}) == 1
