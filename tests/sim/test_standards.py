"""What a simulation holds the hardware to: right designs pass, and planted faults do not."""

import re

import numpy as np
import pytest

import tepal
from tepal.hardware.arithmetic.floats import units as float_units
from tepal.ir.dialects import arith
from tepal.passes import algebraic
from tepal.passes.normalise.control import parallel
from tepal.passes.parallelise import interleaving, unroll_lanes
from tepal.passes.rewriting.emit import Emitter
from tepal.sim.flows import approximate_outputs

SUMS = """
func.func @k(%x: memref<24xf32>, %n: memref<24xi32>) -> (f32, i32) {
  %zero = arith.constant 0.0 : f32
  %none = arith.constant 0 : i32
  %r:2 = affine.for %i = 0 to 24 iter_args(%s = %zero, %t = %none) -> (f32, i32) {
    %v = affine.load %x[%i] : memref<24xf32>
    %w = affine.load %n[%i] : memref<24xi32>
    %s1 = arith.addf %s, %v fastmath<reassoc> : f32
    %t1 = arith.addi %t, %w : i32
    affine.yield %s1, %t1 : f32, i32
  }
  return %r#0, %r#1 : f32, i32
}"""


def fold(body, before="", after="%out = arith.negf %r : f32", start=0.5, type="f32"):
    """`body` makes %t of the total %s and the element %v."""
    return f"""{before}
    func.func @k(%x: memref<24xf32>) -> f32 {{
      %start = arith.constant {start} : f32
      %one = arith.constant 1.0 : f32
      %tenth = arith.constant 0.1 : f32
      %r = affine.for %i = 0 to 24 iter_args(%s = %start) -> f32 {{
        %v = affine.load %x[%i] : memref<24xf32>
        {body}
        affine.yield %t : f32
      }}
      {after}
      return %out : f32
    }}""".replace("f32", type)


def reduce(combiner):
    return f"""
    func.func private @add(%a: f32, %b: f32) -> f32 {{
      %c = arith.addf %a, %b : f32
      return %c : f32
    }}
    func.func @k(%x: memref<24xf32>) -> f32 {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %end = arith.constant 24 : index
      %start = arith.constant 0.5 : f32
      %r = scf.parallel (%i) = (%c0) to (%end) step (%c1) init (%start) -> f32 {{
        %v = memref.load %x[%i] : memref<24xf32>
        scf.reduce(%v : f32) {{
        ^bb0(%a: f32, %b: f32):
          %c = {combiner}
          scf.reduce.return %c : f32
        }}
      }}
      %out = func.call @add(%r, %start) : (f32, f32) -> f32
      return %out : f32
    }}"""


ADD = "%t = arith.addf %s, %v fastmath<reassoc> : f32"
ADD_W = "%t = arith.addf %s, %w : f32"
CUBE = fold(f"%e = arith.constant 3.0 : f32  %w = math.powf %v, %e : f32  {ADD_W}")
EXP = fold(f"%w = math.exp %v : f32  {ADD_W}")
QUOTIENT = fold("%a = math.exp %v : f32  %b = math.exp %s : f32  %t = arith.divf %a, %b fastmath<fast> : f32")
RIGHT = {
    "sum": fold(ADD),
    "half sum": fold(ADD, type="f16"),
    "difference": fold("%t = arith.subf %s, %v fastmath<fast> : f32", type="f64"),
    "product": fold("%t = arith.mulf %s, %v fastmath<reassoc> : f32"),
    "dropped op": fold("%u = arith.mulf %s, %one : f32  %t = arith.addf %u, %v fastmath<reassoc> : f32"),
    "constants": fold(
        "%c = arith.mulf %tenth, %tenth fastmath<fast> : f32  %w = arith.mulf %c, %v fastmath<fast> : f32"
        "  %t = arith.addf %s, %w fastmath<fast> : f32"
    ),
    "choice": fold(ADD, after="%p = arith.cmpf ogt, %r, %one : f32  %out = arith.select %p, %r, %one : f32"),
    "reduce": reduce("arith.addf %a, %b : f32"),
    "reduce by a call": reduce("func.call @add(%a, %b) : (f32, f32) -> f32"),
    "cube": CUBE,
    "fast power": fold(
        "%e = arith.constant -7 : i32  %w = math.fpowi %v, %e fastmath<fast> : f32, i32"
        "  %t = arith.addf %s, %w fastmath<fast> : f32"
    ),
    "exp": EXP,
    "quotient": QUOTIENT,
    "vector": """
    func.func @k(%x: memref<24xf32>) -> f32 {
      %c0 = arith.constant 0 : index
      %v = vector.load %x[%c0] : memref<24xf32>, vector<6xf32>
      %e = arith.constant dense<2.0> : vector<6xf32>
      %w = math.powf %v, %e : vector<6xf32>
      %u = arith.addf %w, %v fastmath<reassoc> : vector<6xf32>
      %r = vector.reduction <add>, %u fastmath<reassoc> : vector<6xf32> into f32
      return %r : f32
    }""",
}


def verdict(design, data=None):
    """The standards that fail, if the hardware does just what the optimised IR says."""
    answer = design.answer(data)
    return [each.name for each in answer.standards if each.fault([answer.wanted])], answer


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_design_meets_every_standard(name):
    design = tepal.compile(RIGHT[name], factor=4)
    specials = [0.0, -0.0, np.inf, -np.inf, np.nan, 6e4, -6e4, 1e-7]
    for data in (
        None,
        *({"x": np.random.default_rng(n).choice([*specials[: 2 * n], 6e4, 3.3], 24)} for n in range(5)),
    ):
        failed, answer = verdict(design, data)
        assert not failed and "exact-arithmetic" in [each.name for each in answer.standards]


def test_the_output_names_its_standards():
    result = tepal.compile(SUMS, factor=4).simulate()
    assert result.match and result.standards == ["reference", "algorithms", "exact-arithmetic"]
    assert "standards: reference, algorithms, exact-arithmetic" in str(result)


def loses_a_term(kind):
    """A tree of `kind` leaves out its last term."""

    def spoil(tree):
        return lambda join, terms: tree(join, terms[:-1] if str(terms[0].type) == kind else terms)

    return spoil


def starts_at_one(identity):
    return lambda emitter, kind, type, **rest: identity(emitter, kind.replace("addf", "mulf"), type, **rest)


def regroups_strict_sums(_):
    return lambda loop: ["addf" for _ in loop.results]


def one_factor_more(product):
    return lambda base, exponent, *rest: product(base, exponent + 1, *rest)


@pytest.mark.parametrize(
    ("source", "owner", "name", "spoil", "message"),
    [
        (SUMS, unroll_lanes, "tree", loses_a_term("i32"), "result1 is .* in the reference"),
        (SUMS, unroll_lanes, "tree", loses_a_term("f32"), "taken exactly, result0"),
        (SUMS, interleaving, "tree", loses_a_term("f32"), "taken exactly, result0"),
        (SUMS, Emitter, "identity", starts_at_one, "taken exactly, result0"),
        (EXP, interleaving, "reductions_of", regroups_strict_sums, "taken exactly, result0"),
        (
            RIGHT["reduce"],
            parallel,
            "_combine",
            lambda _: lambda *given: given[-1][1],
            "taken exactly, result0",
        ),
        (CUBE, algebraic, "by_squaring", one_factor_more, "math.powf of .* as it was built"),
        (QUOTIENT, algebraic.arith, "SubfOp", lambda _: arith.AddfOp, "arith.divf of .* as it was built"),
    ],
    ids=[
        "integer lanes",
        "float lanes",
        "partial sums",
        "identity",
        "order",
        "parallel",
        "power",
        "quotient",
    ],
)
def test_a_faulty_pass_is_a_mismatch(source, owner, name, spoil, message, monkeypatch):
    monkeypatch.setattr(owner, name, spoil(getattr(owner, name)))
    x = np.linspace(-1, 0.9, 24) + 18 * (np.arange(24) == 0)  # in order, exp(17) hides the other exponentials
    result = tepal.compile(source, factor=4).simulate({"x": x} | ({"n": range(24)} if source is SUMS else {}))
    assert not result.match and re.search(message, result.mismatch)


def test_a_faulty_unit_is_a_mismatch(monkeypatch):
    unit = float_units.float_unit
    monkeypatch.setattr(
        float_units, "float_unit", lambda name, *rest: unit(name.replace("exp", "exp2"), *rest)
    )
    assert "math.exp of" in tepal.compile(EXP).simulate().mismatch


@pytest.mark.parametrize(
    ("body", "reached"),
    [
        ("", ""),
        ("memref.store %e, %a[%c0] : memref<?xf32>", "arg0"),
        (
            "%v = memref.cast %a : memref<?xf32> to memref<4xf32>  memref.store %e, %v[%c0] : memref<4xf32>",
            "arg0",
        ),
        ("scf.if %p { memref.store %x, %b[%c0] : memref<?xf32> }", "arg1"),
        ("scf.if %p { func.call @put(%b, %x) : (memref<?xf32>, f32) -> () }", "arg1"),
        ("memref.store %x, %b[%n] : memref<?xf32>", "arg1"),
        ("scf.for %i = %c0 to %n step %c1 { memref.store %x, %b[%c0] : memref<?xf32> }", "arg1"),
        (
            "scf.while : () -> () { scf.condition(%p) }"
            " do { memref.store %x, %b[%c0] : memref<?xf32>  scf.yield }",
            "arg1",
        ),
        (
            "memref.copy %a, %b : memref<?xf32> to memref<?xf32>  memref.store %e, %b[%c0] : memref<?xf32>",
            "arg1",
        ),
        (
            "memref.store %e, %a[%c0] : memref<?xf32>  memref.copy %a, %b : memref<?xf32> to memref<?xf32>",
            "arg0 arg1",
        ),
        ("%old = memref.atomic_rmw addf %e, %b[%c0] : (f32, memref<?xf32>) -> f32", "arg1"),
        (
            "memref.store %e, %a[%c0] : memref<?xf32>  %d = memref.dim %a, %c0 : memref<?xf32>"
            "  scf.for %i = %c0 to %d step %c1 { memref.store %x, %b[%i] : memref<?xf32> }",
            "arg0",
        ),
        (
            "%g = memref.get_global @g : memref<f32>  %h = memref.get_global @g : memref<f32>"
            "  %v = memref.load %h[] : memref<f32>  memref.store %e, %g[] : memref<f32>"
            "  memref.store %v, %b[%c0] : memref<?xf32>",
            "arg1",
        ),
        ("cf.cond_br %p, ^a, ^b  ^a: return %one : f32  ^b:", "result0"),
    ],
)
def test_an_approximate_op_reaches_outputs_by_data_and_control(body, reached):
    kernel = tepal.load(
        f"""
    memref.global "private" @g : memref<f32> = dense<0.0>
    func.func private @put(%m: memref<?xf32>, %x: f32) {{
      %c0 = arith.constant 0 : index
      memref.store %x, %m[%c0] : memref<?xf32>
      return
    }}
    func.func @k(%a: memref<?xf32>, %b: memref<?xf32>, %x: f32) -> f32 {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1.0 : f32
      %e = math.exp %x : f32
      %p = arith.cmpf ogt, %e, %one : f32
      %n = arith.select %p, %c0, %c1 : index
      {body}
      return %x : f32
    }}""",
        tepal.Settings(top="k"),
    )
    assert approximate_outputs(kernel.module, kernel.function) == set(reached.split())
