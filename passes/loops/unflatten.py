"""Recovering the nest that a loop over a flattened index stands for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from xdsl.dialects.func import FuncOp

from ...ir import marks
from ..analysis.linear import Bounds, Division, Linear
from ..analysis.queries import Counted, accesses_in, inits_of
from ..analysis.tracing import bounds_of
from ..normalise.normal_form import NormalFormPass
from ..rewriting.copying import Copier, adopt
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter


class UnflattenLoops(NormalFormPass):
    """A loop whose counter is split into a quotient and a remainder becomes two, which need no divider.

    affine.for %n = 0 to 150 {                            affine.for %n = 0 to 3 {
      affine.load %a[%n mod 50, %n floordiv 50]   ->        affine.for %n_rest = 0 to 50 {
    }                                                         affine.load %a[%n_rest, %n]
    """

    name = "unflatten-loops"

    def run(self, function: FuncOp) -> None:
        for loop in list(function.walk(region_first=True)):
            while isinstance(loop, Counted) and (row := _row_length(loop)):
                loop = _split(loop, row)


def _divisions(forms: Iterable[Linear]) -> Iterator[Division]:
    for atom in (atom for form in forms for atom in form.terms if isinstance(atom, Division)):
        yield from (atom, *_divisions([atom.dividend]))


def _row_length(loop: Counted) -> int | None:
    counter = loop.body.block.args[0]
    trips = (bounds := bounds_of(counter)).trips or 0
    if bounds != Bounds.counting(trips) or loop.attributes.keys() & {marks.FACTOR, marks.UNROLL}:
        return None
    indices = (index for access in accesses_in(loop) for index in access.indices)
    own = [each for each in _divisions(indices) if each.dividend == Linear.of(counter)]
    quotients, remainders = ({d.divisor for d in own if d.remainder == kind} for kind in (False, True))
    return min((row for row in quotients & remainders if row < trips and trips % row == 0), default=None)


def _split(loop: Counted, row: int) -> Counted:
    """Gives the outer of the two loops."""
    builder, copier, (counter, *carried) = Emitter.before(loop), Copier(), loop.body.block.args
    outer = builder.loop(Bounds.counting((bounds_of(counter).trips or 0) // row), inits_of(loop))
    adopt(outer, loop)
    between = builder.inside(outer.body.block)
    inner = between.loop(Bounds.counting(row), outer.body.block.args[1:])
    between.finish(inner.results)
    quotient, remainder = outer.body.block.args[0], inner.body.block.args[0]
    remainder.name_hint = f"{counter.name_hint or 'index'}_rest"
    copier.forms[counter] = Linear.of(quotient) * row + Linear.of(remainder)
    copier.bind(carried, inner.body.block.args[1:])
    body = builder.inside(inner.body.block)
    body.finish(copier.filling(loop.body.block)(body))
    replace(loop, outer.results)
    return outer
