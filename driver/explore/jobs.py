"""The work on one point, as it is sent to another process or machine."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, ModuleOp, StringAttr, UnknownLoc
from xdsl.ir import SSAValue

from ...frontend.mlir.reader import parse
from ...ir.errors import Place, TepalError, place_of
from ...ir.functions import top_function
from ...ir.printing import to_text
from ...targets.family import Area
from ..design import Design
from ..kernel import Kernel
from ..report.compiled import Compiled
from ..report.estimate import QUICK, Estimate
from ..report.point import Simulated, Synthesised
from ..settings import Settings
from ..synthesis import Target

_THOROUGH = 10 * QUICK  # past this, a simulator counts cycles sooner than the model
_PACKAGES = ("ir", "targets", "hardware", "frontend", "passes", "backend", "sim", "driver")


@cache
def version() -> str:
    """A digest of tepal's own code, which tells apart even two checkouts of one release."""
    root = Path(__file__).parents[2]
    files = sorted(path for package in _PACKAGES for path in (root / package).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


@dataclass(frozen=True)
class Parcel:
    """A kernel and its data, with no need for the files that they came from."""

    digest: str
    file: str = field(compare=False)
    text: str = field(compare=False)
    places: tuple[Place | None, ...] = field(compare=False)  # of each op, which the text does not keep
    names: tuple[str | None, ...] = field(compare=False)  # nor does it let two values have one name
    inputs: Mapping[str, np.ndarray] | None = field(compare=False)

    @staticmethod
    def of(kernel: Kernel, inputs: Mapping[str, np.ndarray] | None) -> Parcel:
        module = kernel.module
        names = tuple(value.name_hint for value in _values(module))
        parts = (kernel.file, to_text(module), tuple(map(place_of, module.walk())), names)
        digest = hashlib.sha256(repr(parts).encode())
        for key, array in sorted((inputs or {}).items()):
            digest.update(f"{key} {array.dtype} {array.shape}".encode())
            digest.update(repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes())
        return Parcel(digest.hexdigest(), *parts, inputs)

    def kernel(self, settings: Settings) -> Kernel:
        module = _unpack(self)
        return Kernel(self.file, module, top_function(module, settings.top), settings)


def _values(module: ModuleOp) -> Iterator[SSAValue]:
    for op in module.walk():
        yield from op.results
        yield from (value for region in op.regions for block in region.blocks for value in block.args)


@lru_cache(maxsize=1)
def _unpack(parcel: Parcel) -> ModuleOp:
    module = parse(parcel.text, parcel.file)
    for op, at in zip(module.walk(), parcel.places, strict=True):
        op.location = (
            FileLineColLoc(StringAttr(at.file), IntAttr(at.line), IntAttr(at.column)) if at else UnknownLoc()
        )
    for value, name in zip(_values(module), parcel.names, strict=True):
        value._name = name  # `name_hint` would drop a number from its end
    return module


@dataclass(frozen=True)
class Failure:
    reason: str


Result = Compiled | Simulated | Synthesised


@dataclass(frozen=True, eq=False)
class PointJob:
    """To find a point's result of the type `wanted`."""

    wanted: type[Result]
    parcel: Parcel
    settings: Settings
    target: Target | None = None  # for synthesis
    version: str = field(default_factory=version)

    @property
    def key(self) -> str:
        """The same for jobs that must have the same result."""
        facts = [
            self.version,
            self.wanted.__name__,
            self.parcel.digest,
            self.settings.as_dict(),
            repr(self.target),
        ]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()


def perform(job: PointJob) -> Result | Failure:
    if job.version != version():
        return Failure("the worker has another version of tepal")
    try:
        return _WORK[job.wanted](Design.of(job.parcel.kernel(job.settings), job.parcel.inputs), job)
    except TepalError as error:
        return Failure(f"{error.place}: {error.message}" if error.place else error.message)
    except Exception as error:  # The other points may be sound.
        return Failure(f"internal error: {error!r}")


def _compile(design: Design, job: PointJob) -> Compiled:
    estimate = Estimate.of(design.schedule, design.kernel, design.data, _THOROUGH)
    return Compiled.of(design.schedule, design.summary, estimate)


def _simulate(design: Design, job: PointJob) -> Simulated:
    run = design.simulate(design.data)
    return Simulated(run.cycles, run.simulator, run.mismatch)


def _synthesise(design: Design, job: PointJob) -> Synthesised:
    found = design.synthesise(job.target)
    return Synthesised(Area(found.lut, found.ff, found.dsp, found.bram), found.fmax_mhz)


_WORK: Mapping[type[Result], Callable[[Design, PointJob], Result]] = {
    Compiled: _compile,
    Simulated: _simulate,
    Synthesised: _synthesise,
}
