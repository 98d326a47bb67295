"""A fixed share of the mutants, and proof that the trial sees each kind of fault."""

from collections import Counter
from dataclasses import replace

import pytest

from tepal.driver import kernel
from tepal.frontend.mlir import checks, parser
from tepal.ir.errors import TepalError

from . import capped
from .mutants import KINDS, SCALE, Mutant, generate, kind_of
from .trial import judge

SEEDS = range(100)
VALID = "func.func @f(%x: i8) -> i8 {\n  %y = arith.addi %x, %x : i8\n  return %y : i8\n}\n"


@pytest.fixture(autouse=True)
def mlir_opt(tool):
    tool("mlir-opt-22")


@pytest.mark.parametrize("kind", KINDS)
def test_a_mutant_works_or_is_refused_at_a_place(kind, tmp_path):
    seeds = [seed for seed in SEEDS if kind_of(seed) == kind]
    verdicts = {seed: judge(generate(seed), tmp_path, simulate=seed < 20) for seed in seeds}
    assert {seed: verdict.fault for seed, verdict in verdicts.items() if verdict.fault} == {}
    assert Counter(bool(verdict.refusal) for verdict in verdicts.values())[True] >= len(seeds) // 3


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.endswith(("data", "settings"))])
def test_the_undamaged_files_work(kind, tmp_path):
    mutant = generate(next(seed for seed in SEEDS if kind_of(seed) == kind))
    whole = replace(mutant, files=mutant.files | {mutant.arguments[-1]: mutant.original})
    assert judge(whole, tmp_path).reached == ("opt", "run", "build")


def raising(error):
    def planted(*_, **__):
        raise error

    return planted


def endless(*_):
    while True:
        pass


@pytest.mark.parametrize(
    ("module", "name", "planted", "fault"),
    [
        (kernel, "execute", raising(KeyError("arg0")), "run: KeyError"),
        (kernel, "parse", raising(TepalError("no place")), "not located"),
        (kernel, "parse", endless, "Overdue"),
        (kernel, "parse", lambda *_: bytearray(2 * capped.MEMORY), "MemoryError"),
        (parser, "_sort_attributes", lambda op: op.results[5], "hidden IndexError"),
        (checks, "_check_signless", lambda op: None, "accepted, but mlir-opt says"),
    ],
)
def test_a_planted_fault_is_seen(tmp_path, monkeypatch, module, name, planted, fault):
    monkeypatch.setattr(module, name, planted)
    monkeypatch.setattr(capped, "SECONDS", 1 if planted is endless else capped.SECONDS)
    mutant = Mutant(
        "mlir",
        "word",
        {"k.mlir": VALID.replace("i8", "ui8" if module is checks else "i9").encode()},
        ("k.mlir",),
        VALID.encode(),
    )
    assert fault in judge(mutant, tmp_path).fault


@pytest.mark.parametrize(
    ("name", "text", "option"),
    [
        ("k.mlir", "\n// caf", None),
        ("in.json", '{\n"a caf', "--data"),
        ("in.yaml", "\na: caf", "--data"),
        ("s.yaml", "\n#  caf", "--config"),
    ],
)
def test_a_byte_that_is_not_utf8_is_located(refusal, name, text, option):
    message = refusal(
        "run", {"k.mlir": SCALE, name: text.encode() + b"\xe9 \n"}, *[option, name] * bool(option)
    )
    assert message.startswith(f"{name}:2:7: error: expected UTF-8 text")


def test_a_type_that_a_python_kernel_gets_wrong_in_its_body_is_located(refusal):
    text = "import tepal\n@tepal.kernel\ndef f(x: tepal.i32):\n    return tepal.i2000(x)\n"
    assert refusal("run", {"k.py": text}).startswith("k.py:4:12: error: integers have 1 to 1024 bits")
