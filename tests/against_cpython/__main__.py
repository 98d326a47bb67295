"""The long run: `python -m tests.against_cpython --kernels 3000`."""

from ..campaign import main
from .trial import trial

main(trial, __doc__)
