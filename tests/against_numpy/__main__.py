"""The long run: `python -m tests.against_numpy --kernels 3000`."""

from ..campaign import main
from .trial import trial

main(trial, __doc__)
