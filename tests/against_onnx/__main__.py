"""All the cases: `python -m tests.against_onnx`."""

import argparse
import collections
import sys
import tempfile
from pathlib import Path

from .cases import STANDARD, check, collect, operator_of

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("modules", nargs="*", help="of onnx.backend.test.case.node; all by default")
parser.add_argument("--hardware", type=int, default=0, metavar="N", help="also simulate one in every N")
parser.add_argument("--constants", action="store_true", help="make every input a constant")
options = parser.parse_args()

outcomes, passed = collections.Counter(), set()
with tempfile.TemporaryDirectory() as folder:
    for at, case in enumerate(collect(options.modules)):
        try:
            outcome = check(case, Path(folder), all_constant=options.constants)
            if outcome == "passed" and options.hardware and at % options.hardware == 0:
                outcomes["in hardware"] += check(case, Path(folder), hardware=True) == "passed"
        except Exception as error:
            outcome = "WRONG"
            print(case.name, type(error).__name__, " ".join(str(error).split())[:300], flush=True)
        if outcome == "refused":
            print(case.name, outcome)
        outcomes[outcome] += 1
        passed |= {operator_of(case)} if outcome == "passed" else set()
print(
    dict(outcomes),
    f"of {len(passed)} operators; none of",
    *sorted({*STANDARD} - passed) if not options.modules else (),
)
sys.exit(outcomes["WRONG"] > 0)
