"""The long run of a folder of random kernels."""

import argparse
import collections
import itertools
import sys
import tempfile
import traceback
from pathlib import Path


def main(trial, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--kernels", type=int, default=3000, help="how many must agree")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--hardware", type=int, default=0, metavar="N", help="also simulate one in every N")
    options = parser.parse_args()

    folder, outcomes = Path(tempfile.mkdtemp(prefix="tepal-kernels-")), collections.Counter()
    for seed in itertools.count(options.first):
        try:
            outcomes[trial(seed, folder, hardware=options.hardware and seed % options.hardware == 0)] += 1
            (folder / f"kernel_{seed}.py").unlink()
        except Exception:
            outcomes["WRONG"] += 1
            print(f"{folder}/kernel_{seed}.py", traceback.format_exc(limit=-3), flush=True)
        if outcomes["agreed"] + outcomes["WRONG"] >= options.kernels:
            break
    print(f"seeds {options.first} to {seed}:", dict(outcomes.most_common()))
    sys.exit(outcomes["WRONG"] > 0)
