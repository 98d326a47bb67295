"""A kernel with the settings and the inputs that it is tried with."""

import re
from dataclasses import dataclass
from functools import cached_property
from math import prod
from random import Random

from tepal.frontend.mlir.reader import parse
from tepal.ir.functions import top_function
from tepal.ir.types import FLOAT_FORMATS, bit_width
from tepal.sim.comparison import Output
from tepal.sim.data.arrays import arguments, from_bits, results, to_bits
from tepal.sim.reference import execute

# Arguments whose names start with this hold numbers from 0 to SMALL, and so may be bounds and indices.
SMALL_NAME, SMALL = "small", 5
RUNS = 2  # sets of inputs; the hardware takes one after the other, with no reset between
MAX_STEPS = 200_000


class Fault(Exception):
    """`stage` names a pass, the lowering or a backend. With `kind` it tells one fault from another."""

    def __init__(self, stage, kind, detail=""):
        super().__init__(f"{stage}: {kind}: {detail}")
        self.stage, self.kind = stage, kind


@dataclass(frozen=True)
class Case:
    source: str
    factor: int
    clock: int
    seed: int
    device: str = "ecp5"

    @staticmethod
    def read(path):
        text = path.read_text()
        settings = re.search(r"^// factor (\d+), clock (\d+), seed (\d+)(?:, on (\w+))?$", text, re.MULTILINE)
        return Case(text[settings.end() + 1 :], *map(int, settings.groups()[:3]), settings[4] or "ecp5")

    def __str__(self):
        return (
            f"// factor {self.factor}, clock {self.clock}, seed {self.seed}, on {self.device}\n{self.source}"
        )

    @cached_property
    def module(self):
        return parse(self.source, "case.mlir")

    @cached_property
    def fields(self):
        function = top_function(self.module)
        return {field.key: field for field in arguments(function) + results(function)}

    @cached_property
    def inputs(self):
        """For each run. They follow from an argument's name, so they outlast the removal of another."""
        return [
            {
                key: _draw(field, Random(f"{self.seed} {run} {field.name}"))
                for key, field in self.fields.items()
                if key.startswith("arg")
            }
            for run in range(RUNS)
        ]

    @cached_property
    def words(self):
        return [self.bits(inputs) for inputs in self.inputs]

    @cached_property
    def references(self):
        return [execute(self.module, inputs, max_steps=MAX_STEPS) for inputs in self.inputs]

    def bits(self, arrays):
        return {key: to_bits(array, self.fields[key].type) for key, array in arrays.items()}

    def expect(self, stage, run, got):
        """Raises a Fault unless the bit patterns `got` are those of the reference run of the source."""
        want = self.bits(self.references[run].outputs)
        for key, words in want.items():
            output = Output(self.fields[key], self.fields[key].shape)
            if len(got.get(key, ())) != len(words):
                raise Fault(stage, "mismatch", f"not {len(words)} words of {output.field} in run {run}")
            for at, seen, right in output.differences(got, want):
                detail = (
                    f"{output.element(at)} is {output.show(seen)}, not {output.show(right)}, in run {run}"
                )
                raise Fault(stage, "mismatch", detail)


def _draw(field, random):
    width, format = bit_width(field.scalar), FLOAT_FORMATS.get(field.scalar)
    repeating = random.random() < 0.25  # so that data-dependent addresses meet, and comparisons tie

    def word():
        if field.name.startswith(SMALL_NAME):
            return random.randint(0, SMALL)
        if format:
            return format.to_bits(format.round(random.uniform(-2, 2)))
        if repeating:
            return random.choice((0, 1, 1, 2, 3, -1, 1 << width - 1)) % (1 << width)
        return random.getrandbits(width)

    return from_bits([word() for _ in range(prod(field.shape))], field.type, field.shape)
