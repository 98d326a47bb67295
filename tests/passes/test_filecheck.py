"""Runs the files in filecheck/.

The first line of a file is `// RUN: ` and its passes, as `tepal opt -p` takes them. `// -----` separates the
cases, each a module whose first comment names it. A case holds CHECK lines, or marks the line at which it
is refused with `// expected-error: ` and part of the message. The reference run must give the same results
before and after, unless the case says `// no-comparison: ` and why.
"""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from filecheck.finput import FInput
from filecheck.matcher import Matcher
from filecheck.options import Options
from filecheck.parser import Parser, pattern_for_opts
from xdsl.utils.arg_spec import parse_pipeline

from tepal.ir.errors import TepalError
from tepal.passes.pipeline import PASSES


@dataclass(frozen=True)
class Case:
    name: str
    pipeline: str
    text: str

    @property
    def passes(self):
        return [PASSES[spec.name].from_spec(spec) for spec in parse_pipeline(self.pipeline)]

    @property
    def refusal(self):
        return re.search(r"// expected-error: (.*)", self.text)


def read_cases(path):
    first, rest = path.read_text(encoding="utf-8").split("\n", 1)
    for text in rest.split("// -----\n"):
        title = re.search(r"// (.*)", text)[1]
        yield Case(f"{path.stem}: {title}", first.removeprefix("// RUN: "), text)


CASES = [case for path in sorted(Path(__file__).parent.rglob("*.mlir")) for case in read_cases(path)]
ACCEPTED = [case for case in CASES if not case.refusal]


@pytest.mark.parametrize("case", ACCEPTED, ids=lambda case: case.name)
def test_output_has_the_expected_shape_and_meaning(case, transform, same_results):
    output = transform(case.text, case.passes)
    options = Options(case.name)
    checks = Parser(options, io.StringIO(case.text), *pattern_for_opts(options))
    assert Matcher(options, FInput("output", output), checks).run() == 0, output
    if "// no-comparison: " not in case.text:
        same_results(case.text, output)


@pytest.mark.parametrize("case", [case for case in CASES if case.refusal], ids=lambda case: case.name)
def test_bad_input_is_refused_at_its_line(case, transform):
    with pytest.raises(TepalError) as refusal:
        transform(case.text, case.passes)
    assert case.refusal[1] in refusal.value.message
    assert refusal.value.place.line == case.text.count("\n", 0, case.refusal.start()) + 1


def test_mlir_accepts_every_output(transform, mlir_accepts):
    mlir_accepts(transform(case.text, case.passes) for case in ACCEPTED)
