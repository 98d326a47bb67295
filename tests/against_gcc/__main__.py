"""The long run: `python -m tests.against_gcc --kernels 3000`."""

import argparse
import gc
import sys
import tempfile
import traceback
from pathlib import Path

from .trial import trial

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kernels", type=int, default=3000)
parser.add_argument("--first", type=int, default=0, help="the first seed")
parser.add_argument("--passes", type=int, default=0, metavar="N", help="also optimise one in every N")
parser.add_argument("--hardware", type=int, default=0, metavar="N", help="also simulate one in every N")
options = parser.parse_args()

gc.set_threshold(100_000)  # the IR is all cycles, which are slow to collect a few at a time
folder, wrong = Path(tempfile.mkdtemp(prefix="tepal-kernels-")), 0
for seed in range(options.first, options.first + options.kernels):
    further = {
        name: n and seed % n == 0 for name, n in vars(options).items() if name in ("passes", "hardware")
    }
    try:
        trial(seed, folder, **further)
        (folder / f"kernel_{seed}.c").unlink()
    except Exception:
        wrong += 1
        print(f"{folder}/kernel_{seed}.c", traceback.format_exc(limit=-3), flush=True)
    if (done := seed + 1 - options.first) % 100 == 0 or done == options.kernels:
        print(f"seeds {options.first} to {seed}: {done - wrong} agreed, {wrong} WRONG", flush=True)
sys.exit(wrong > 0)
