"""Undoing what a person or another compiler did to a nest, so that its order can be chosen afresh.

for k in 0 .. n / 4:   f(4 * k); f(4 * k + 1); ...      ->      for k in 0 .. n:  f(k)
for k in 0 .. n % 4:   f(n / 4 * 4 + k)

Each loop comes to count the index that it moves, a body of like copies becomes one copy, and like loops
whose ranges meet are joined. Every op still runs in the order that it did.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ...ir.dialects import affine
from ..analysis.effects import is_pure
from ..analysis.likeness import Likeness
from ..analysis.linear import Bounds, Division, Linear
from ..analysis.polyhedra import Polyhedra, least
from ..analysis.queries import Access, Counted, accesses_in, ancestors, body_of, defined_in, inits_of, yielded
from ..analysis.tracing import bounds_of, is_counter
from ..rewriting.copying import Copier, adopt
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter, is_affine

_ONE = Linear(1)


def reroll(holder: Operation) -> bool:
    """Within `holder`, which is left in place. Says whether any body or loop was a copy of another."""
    _each_loop(holder, _shift)
    rolled = _each_loop(holder, _roll)
    _each_loop(holder, _shift)
    return _each_loop(holder, _join) or rolled


def _each_loop(op: Operation, change: Callable[[affine.ForOp], Counted | None]) -> bool:
    """From the outside in. `change` gives the loop that has replaced the one it was given, if any."""
    changed = False
    for block in (block for region in op.regions for block in region.blocks):
        each = block.first_op
        while each is not None:
            if isinstance(each, affine.ForOp) and each.step.value.data == 1 and (new := change(each)):
                each, changed = new, True
            changed |= _each_loop(each, change)
            each = each.next_op
    return changed


def _counter(loop: Counted) -> SSAValue:
    return loop.body.block.args[0]


def _copy(
    loop: Counted,
    bounds: Bounds,
    copier_for: Callable[[Linear], Copier],
    ops: Sequence[Operation] | None = None,
    results: Sequence[SSAValue] | None = None,
) -> Counted:
    """A loop before `loop` with other bounds, and a copy of its body or of some `ops` of that."""
    builder, block = Emitter.before(loop), loop.body.block
    new = builder.loop(bounds, inits_of(loop))
    adopt(new, loop)
    copier, inner = copier_for(Linear.of(_counter(new))), builder.inside(new.body.block)
    copier.bind(block.args[1:], new.body.block.args[1:])
    for op in body_of(block) if ops is None else ops:
        copier.copy(op, inner)
    inner.finish(copier.all(yielded(block) if results is None else results, inner))
    return new


def _giving(counter: SSAValue, form: Linear) -> Copier:
    copier = Copier()
    copier.forms[counter] = form
    return copier


def _without_remainders(form: Linear) -> Linear:
    """So that `n floordiv 4 * 4 + n mod 4` is `n`."""
    for atom, by in form.terms.items():
        if isinstance(atom, Division) and atom.remainder:
            whole = Linear.of(Division(atom.dividend, atom.divisor)) * atom.divisor
            form += (atom.dividend - whole - Linear.of(atom)) * by
    return form


def _shift(loop: affine.ForOp) -> Counted | None:
    """If every index that has the counter adds the same to it, the counter becomes that sum."""
    counter = _counter(loop)
    indices = [index for access in accesses_in(loop) for index in access.indices if counter in index.terms]
    inner = [v for index in indices for v in index.values() if is_counter(v) and defined_in(v, loop)]
    starts = {
        (index - Linear.of(counter)).given(dict.fromkeys({*inner} - {counter}, Linear())) for index in indices
    }
    if len({start.varying for start in starts}) != 1:
        return None
    start = min(starts, key=lambda form: form.offset)
    if not start.terms or not is_affine([start]) or any(defined_in(v, loop) for v in start.values()):
        return None
    bounds = bounds_of(counter)
    lowers, uppers = (
        tuple(_without_remainders(form + start) for form in side) for side in (bounds.lowers, bounds.uppers)
    )
    new = _copy(loop, Bounds(lowers, uppers, _ONE), lambda at: _giving(counter, at - start))
    replace(loop, new.results)
    return new


class _Slower(Copier):
    """Copies a body for a counter that runs `copies` times as far."""

    def __init__(self, counter: SSAValue, new: Linear, copies: int) -> None:
        super().__init__()
        self._counter, self._new, self._copies = counter, new, copies
        self.forms[counter] = new // copies

    def form(self, form: Linear) -> Linear:
        by, rest = divmod(form.terms.get(self._counter, 0), self._copies)
        if rest:
            return super().form(form)
        return super().form(form - Linear.of(self._counter) * (by * self._copies)) + self._new * by


def _roll(loop: affine.ForOp) -> Counted | None:
    """The first of several like stretches of the body is copied, and then compared with each."""
    block, counter = loop.body.block, _counter(loop)
    ops = [op for op in body_of(block) if not isinstance(op, affine.ApplyOp)]
    for stretches in _stretches(ops):
        copies, last = len(stretches), stretches[-1]
        made: list[list[SSAValue]] = [
            [result for op in stretch for result in op.results] for stretch in stretches
        ]
        if not all(value in made[-1] for value in yielded(block)) or not _moves(last, counter, copies):
            continue
        handed = [block.args[1:], *([own[made[-1].index(v)] for v in yielded(block)] for own in made)]
        bounds = bounds_of(counter).mapped(lambda form, copies=copies: form * copies)
        first = body_of(block)[: body_of(block).index(stretches[0][-1]) + 1]
        new = _copy(
            loop,
            Bounds(bounds.lowers, bounds.uppers, _ONE),
            lambda at, copies=copies: _Slower(counter, at, copies),
            first,
            handed[1],
        )
        likeness = Likeness()
        if all(
            _code(new, Linear.of(counter) * copies + at, likeness)
            == likeness.code(stretch, lambda form: form, handed[at], handed[at + 1])
            for at, stretch in enumerate(stretches)
        ):
            replace(loop, new.results)
            return new
        Rewriter.erase_op(new)
    return None


def _stretches(ops: Sequence[Operation]) -> Iterator[list[Sequence[Operation]]]:
    """The ways to cut `ops` into several runs of the same kinds of op, shortest first."""
    names = [op.name for op in ops]
    for length in range(1, len(ops) // 2 + 1):
        if len(ops) % length == 0 and names[length:] == names[:-length]:
            yield [ops[at : at + length] for at in range(0, len(ops), length)]


def _moves(ops: Sequence[Operation], counter: SSAValue, copies: int) -> bool:
    """Whether an index takes strides that the copies could divide among them."""
    strides = (index.terms.get(counter, 0) for access in accesses_in(*ops) for index in access.indices)
    return any(stride and stride % copies == 0 for stride in strides)


def _code(loop: Counted, counter: Linear, likeness: Likeness) -> Hashable:
    """Of one iteration, in which the loop's counter is `counter`."""
    block, given = loop.body.block, {_counter(loop): counter}
    return likeness.code(body_of(block), lambda form: form.given(given), block.args[1:], yielded(block))


def _join(loop: affine.ForOp) -> Counted | None:
    """With the next loop, if that goes on with the same body from where this one stops."""
    following = loop.next_op
    while following is not None and is_pure(following) and not set(following.operands) & set(loop.results):
        following = following.next_op
    if not isinstance(following, affine.ForOp) or tuple(following.inits) != tuple(loop.results):
        return None
    first, second, at = bounds_of(_counter(loop)), bounds_of(_counter(following)), Linear.of(_counter(loop))
    if second.step != _ONE or first.uppers != second.lowers or len(first.uppers) != 1:
        return None
    (middle,), likeness = first.uppers, Likeness()
    if not all(result.has_one_use() for result in loop.results):
        return None
    margins = [*(middle - lower for lower in first.lowers), *(upper - middle for upper in second.uppers)]
    if _code(loop, at, likeness) != _code(following, at, likeness) or not _are_natural(margins, loop):
        return None
    new = _copy(loop, Bounds(first.lowers, second.uppers, _ONE), lambda at: _giving(_counter(loop), at))
    replace(following, new.results)
    Rewriter.erase_op(loop)
    return _join(new) or new if isinstance(new, affine.ForOp) else new


def _are_natural(forms: Sequence[Linear], op: Operation) -> bool:
    """Whether none of `forms` is negative where `op` runs."""
    polyhedra = Polyhedra(next(each for each in ancestors(op) if isinstance(each, FuncOp)))
    for form in forms:
        values = polyhedra.touch(Access(op, op.regions[0].block.args[0], (form,), None)).map.range()
        if (low := least(values.project_out_all_params(), [1])) is None or low < 0:
            return False
    return True
