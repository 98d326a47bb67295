"""Regrouping associative arithmetic, so that recurrences pass through as little of it as can be."""

from __future__ import annotations

from functools import reduce

from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from ...hardware.trees import tree
from ...ir.dialects import arith
from ...ir.types import INDEX, is_integer
from ..analysis.queries import Loop, access_of, accesses_in, ancestors
from ..analysis.reduction import kind_of
from ..analysis.tracing import is_counter
from ..rewriting.base import FunctionPass
from ..rewriting.edits import replace
from ..rewriting.emit import Emitter
from .dead_code import remove_dead_code

# For `select(a <predicate> b, a, b)`; swapping the chosen values gives the other of the pair.
_EXTREMES = {"sl": ("mins", "maxs"), "sg": ("maxs", "mins"), "ul": ("minu", "maxu"), "ug": ("maxu", "minu")}

_REACH = 2  # how many ops back a term is traced

_Term = tuple[SSAValue, bool]  # and whether it is subtracted


class Regroup(FunctionPass):
    """Chains of integer sums, products, extremes and bitwise ops become trees, with carried values last.

    ((%sum + %a) + %b) + %c      ->      (%a + (%b + %c)) + %sum
    select (%a < %b), %a, %b     ->      minsi %a, %b
    """

    name = "regroup"

    def run(self, function: FuncOp) -> None:
        for select in [inner for inner in function.walk() if isinstance(inner, arith.SelectOp)]:
            _to_extreme(select)
        remove_dead_code(function)
        written: dict[Operation, set[SSAValue]] = {}
        for root in [inner for inner in function.walk() if _regroups(inner) and not _is_inner(inner)]:
            loop = next((outer for outer in ancestors(root) if isinstance(outer, Loop)), function)
            if loop not in written:
                written[loop] = {a.memory for a in accesses_in(loop) if a.writes and loop is not function}
            _rebuild(root, written[loop])
        remove_dead_code(function)


def _to_extreme(select: arith.SelectOp) -> None:
    condition, *chosen = select.operands
    test = condition.owner
    if isinstance(test, arith.CmpiOp) and (kinds := _EXTREMES.get(test.mnemonic[:2])):
        for kind, order in zip(kinds, (chosen, chosen[::-1]), strict=True):
            if list(test.operands) == order:
                replace(select, [Emitter.before(select).combine(kind, *order)])
                return


def _regroups(op: Operation) -> bool:
    return bool(kind_of(op)) and is_integer(op.results[0].type) and op.results[0].type != INDEX


def _is_inner(op: Operation) -> bool:
    """Whether `op` only feeds a further op of its chain."""
    user = op.results[0].get_user_of_unique_use()
    return user is not None and user.parent is op.parent and kind_of(user) == kind_of(op)


def _terms(root: Operation) -> list[_Term]:
    terms, pending = list[_Term](), list[_Term]([(root.results[0], False)])
    while pending:
        value, negative = pending.pop()
        op = value.owner
        if isinstance(op, Operation) and (op is root or (kind_of(op) and _is_inner(op))):
            left, right = op.operands
            pending += (right, negative != isinstance(op, arith.SubiOp)), (left, negative)
        else:
            terms.append((value, negative))
    return terms


def _lateness(value: SSAValue, written: set[SSAValue], reach: int = _REACH) -> int:
    """0 for a value that no recurrence runs through; else higher the more recent its source likely is."""
    if isinstance(value, BlockArgument):
        return 2 * (isinstance(value.owner.parent_op(), Loop) and not is_counter(value))
    op = value.owner
    assert isinstance(op, Operation)
    if access := access_of(op):
        return int(access.memory in written)
    return max((_lateness(operand, written, reach - 1) for operand in op.operands if reach), default=0)


def _rebuild(root: Operation, written: set[SSAValue]) -> None:
    terms, emitter, kind = _terms(root), Emitter.before(root), str(kind_of(root))
    ranks = [[term for term in terms if _lateness(term[0], written) == rank] for rank in range(3)]
    # Lanes often share the product of the first factors. A tree would lose that, so only a carried product
    # is regrouped.
    if len(terms) < 3 or (kind == "muli" and not ranks[2]):
        return

    def join(a: _Term, b: _Term) -> _Term:
        if a[1] == b[1]:
            return emitter.combine(kind, a[0], b[0]), a[1]
        return emitter.insert(arith.SubiOp(*((b[0], a[0]) if a[1] else (a[0], b[0])))).result, False

    replace(root, [reduce(join, [tree(join, rank) for rank in ranks if rank])[0]])
