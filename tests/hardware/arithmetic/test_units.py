"""The units against NumPy, mpmath and exact fractions: as dataflow, as Verilog, and on a chip."""

import math
import random
from fractions import Fraction

import mpmath
import pytest
from unit_accuracy import distance, errors, operands
from unit_bench import simulate
from unit_trials import BY_NAME, trials

from tepal.backend.rtl import unit_verilog
from tepal.driver.synthesis import Target, synthesise
from tepal.hardware.arithmetic.floats.units import ELEMENTARY, ROUNDED, float_unit
from tepal.hardware.arithmetic.integer_power import power_unit
from tepal.hardware.arithmetic.products import multiplier
from tepal.hardware.arithmetic.quotients import divider
from tepal.hardware.graph import wrapped
from tepal.hardware.scheduling.schedule import schedule_unit
from tepal.sim.tools import YOSYS
from tepal.targets import ECP5
from tepal.targets.family import Fabric

F32 = BY_NAME["f32"]


def assert_within_an_ulp(name, form, rows, results):
    """Correctly rounded units, and results that the format holds exactly, get no such allowance."""
    worst, row = max(zip(errors(name, form, rows, results), rows, strict=True))
    assert worst < 1, [form.from_bits(x) for x in row]


@pytest.mark.parametrize("trial", list(trials()), ids=lambda trial: trial.name)
def test_dataflow_is_accurate_on_hard_operands_and_every_unary_f16(trial):
    rows = trial.operands(1500)
    if "_f16" not in trial.name and len(rows) > 20_000:
        rows = rows[::13] + rows[-1500:]
    results = trial.make().evaluate_all(*zip(*rows, strict=True))
    worst, row = max(zip(trial.errors(rows, results), rows, strict=True))
    assert worst < 1, row


@pytest.mark.parametrize(
    ("name", "format", "period"),
    [
        *((name, "f32", 10) for name in ROUNDED | ELEMENTARY),
        *((name, "f64", 10) for name in ("add", "mul", "log")),
        *(("add", "f16", 4), ("mul", "bf16", 25), ("exp", "f16", 6)),
    ],
)
def test_verilog_is_accurate_with_new_operands_every_cycle(tool, name, format, period):
    tool("iverilog")
    form = BY_NAME[format]
    unit = float_unit(name, form)
    rows = random.Random(0).sample(operands(name, form, len(unit.inputs), 1000), 400)
    results = simulate(unit, rows, "icarus", period)
    assert_within_an_ulp(name, form, rows, results)
    assert results == unit.evaluate_all(*zip(*rows, strict=True))


@pytest.mark.parametrize(
    ("unit", "meaning"),
    [
        (multiplier(32, 32, 32, 17), lambda a, b: wrapped(a * b, 32, True)),
        (multiplier(52, 35, 87, 15), lambda a, b: a * b),
        (divider(32, 16), lambda a, b: a // b << 16 | a % b),
        (power_unit(32), lambda a, b: pow(a, b, 1 << 32)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_the_verilog_of_integer_units_is_exact(tool, unit, meaning):
    tool("iverilog")
    rng = random.Random(0)
    rows = [
        [rng.randint(s.low, s.high) >> rng.randrange(s.width) or 1 for s in unit.spans] for _ in range(300)
    ]
    assert simulate(unit, rows, "icarus") == [meaning(*row) for row in rows]


@pytest.mark.parametrize("format", BY_NAME)
def test_results_that_the_format_holds_are_exact(format):
    form = BY_NAME[format]
    least = 1 - form.bias - form.fraction_bits
    powers = [n for n in range(least, form.bias + 1, 1 + form.bias // 100) if form.round(float(n)) == n]
    cases = [("exp2", [n], 2.0**n) for n in powers] + [("log2", [2.0**n], n) for n in powers]
    cases += [("rsqrt", [2.0**n], 2.0 ** (-n // 2)) for n in powers if n % 2 == 0]
    cases += [("powf", [x, n], Fraction(x) ** n) for x in (-3, 5, 1.5, 10) for n in range(40)]
    cases += [("powf", [x * x, 0.5], x) for x in range(1, 16)] + [("powf", [4, -1.5], 0.125)]
    for name, values, true in cases:
        if form.round_exact(true) == true:
            result = float_unit(name, form).evaluate(*(form.to_bits(float(x)) for x in values))
            assert form.from_bits(result) == true, (name, values)


@pytest.mark.parametrize(
    ("format", "x"), [("f32", math.ldexp(16367173, 72)), ("f64", math.ldexp(6381956970095103, 797))]
)
def test_sine_and_cosine_hold_at_the_float_nearest_a_multiple_of_half_pi(format, x):
    form = BY_NAME[format]
    for name, true in (("cos", mpmath.cos(x)), ("sin", mpmath.sin(2 * x))):
        result = float_unit(name, form).evaluate(form.to_bits(x if name == "cos" else 2 * x))
        assert abs(true) < 1e-8 and distance(form, form.from_bits(result), true, rounded=False) < 1


@pytest.mark.parametrize("name", ["add", "mul"])
def test_f32_sums_and_products_close_100_mhz_within_six_cycles(tool, name):
    tool(*YOSYS), tool(*ECP5.router.programs)
    unit = float_unit(name, F32)
    assert schedule_unit(unit, Fabric(ECP5, 100)).latency + 1 <= 6
    assert synthesise(unit_verilog(unit, Fabric(ECP5, 100)), unit.name).fmax_mhz >= 100


def test_an_f32_product_takes_two_dsp48_blocks(tool):
    tool(*YOSYS)
    unit = float_unit("mul", F32)
    assert synthesise(unit_verilog(unit, Fabric(ECP5, 100)), unit.name, Target("xilinx")).dsp == 2
