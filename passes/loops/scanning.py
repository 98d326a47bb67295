"""Loops that run a plan's statements in its order, from isl's AST generator."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, cast

from xdsl.ir import SSAValue

from ..analysis.linear import Bounds, Linear
from ..analysis.polyhedra import Polyhedra, extent, isl, sample
from ..analysis.queries import Constraint
from ..rewriting.copying import Copier, when
from ..rewriting.emit import Emitter, Fill
from .planning import Times
from .statements import Row, timing

_NEARLY = 1.5  # a loop's whole range, over its typical one


class NotExpressible(Exception):
    """isl's loops need something that `affine` ops cannot say."""


def _multiply(a: Linear, b: Linear) -> Linear:
    return b * a.offset if a.constant is not None else a * b.offset


_FORMS: dict[str, Callable[..., Linear]] = {
    "add": Linear.__add__,
    "sub": Linear.__sub__,
    "minus": Linear.__neg__,
    "mul": _multiply,
    **dict.fromkeys(("div", "fdiv_q", "pdiv_q"), lambda a, b: a // b.offset),
    **dict.fromkeys(("pdiv_r", "zdiv_r"), lambda a, b: a % b.offset),  # the second is only compared with 0
}

# Which side is the greater, and by how much at least.
_COMPARISONS = {"le": (1, 0), "lt": (1, 1), "ge": (0, 0), "gt": (0, 1)}


def _split(expression: Any) -> tuple[str, list[Any]]:
    if expression.get_type() != isl.ast_expr_type.op:
        return "", []
    name = str(expression.get_op_type()).rpartition(".")[2].rstrip("_")
    return name, [expression.get_op_arg(at) for at in range(expression.get_op_n_arg())]


def scan(times: Times, polyhedra: Polyhedra, builder: Emitter) -> None:
    length = max(map(len, times.values()))
    schedules = (
        timing(s, time, length).intersect_domain(s.domain).set_tuple_name(isl.dim_type.in_, f"S{s.position}")
        for s, time in times.items()
    )
    schedule = reduce(isl.UnionMap.union, map(isl.UnionMap.from_map, schedules))
    # Atomic loops hold each statement once: a second copy would be a second datapath.
    options = isl.UnionMap(f"{{ [{', '.join(f't{at}' for at in range(length))}] -> atomic[x] }}")
    tree = isl.AstBuild.from_context(isl.Set("{ : }")).set_options(options).node_from_schedule_map(schedule)
    _Scanner(times, {name: value for value, name in polyhedra.parameters.items()}).node(tree, builder)


def _sweeps(times: Times) -> dict[tuple[str | None, str], Bounds]:
    """The loops between a wavefront and an innermost loop that nearly always run in full, by statement.

    They are given their whole range. Every wavefront then has as many runs, which padding relies on.
    """
    found = {}
    for statement, time in times.items():
        places = [at for at, row in enumerate(time) if not isinstance(row, int)]
        if len(places) < 3 or sum(cast(Row, time[places[-3]])) == 1:
            continue
        iterations = statement.domain.apply(timing(statement, [time[at] for at in places]))
        (low, high), typical = extent(iterations, len(places) - 2), sample(iterations)
        if typical and low is not None and high is not None and high - low < typical.trips[-2] * _NEARLY:
            found[f"S{statement.position}", f"c{places[-2]}"] = Bounds(
                (Linear(low),), (Linear(high + 1),), Linear(1)
            )
    return found


def _only_statement(node: Any) -> str | None:
    """The name of the statement that is all the body of some loops."""
    while node.get_type() == isl.ast_node_type.for_:
        node = node.for_get_body()
    return (
        _split(node.user_get_expr())[1][0].get_id().get_name()
        if node.get_type() == isl.ast_node_type.user
        else None
    )


class _Scanner:
    def __init__(self, times: Times, parameters: Mapping[str, SSAValue]) -> None:
        self._statements = {f"S{statement.position}": statement for statement in times}
        self._names = {name: Linear.of(value) for name, value in parameters.items()}
        self._around: list[SSAValue] = []  # the counters of the open loops
        self._sweeps = _sweeps(times)
        self._pending: list[Constraint] = []  # bounds that a loop has left to its statement

    def node(self, node: Any, builder: Emitter) -> None:
        kind = node.get_type()
        if kind == isl.ast_node_type.block:
            children = node.block_get_children()
            for at in range(children.n_ast_node()):  # `foreach` would swallow NotExpressible
                self.node(children.get_at(at), builder)
        elif kind == isl.ast_node_type.for_:
            self._loop(node, builder)
        elif kind == isl.ast_node_type.if_:
            otherwise = self._filling(node.if_get_else_node()) if node.if_has_else_node() else None
            when(
                builder,
                self._constraints(node.if_get_cond()),
                [],
                self._filling(node.if_get_then_node()),
                otherwise,
            )
        else:
            pending, self._pending = self._pending, []
            when(builder, pending, [], lambda inner: self._statement(node.user_get_expr(), inner) or ())

    def _filling(self, node: Any) -> Fill:
        return lambda builder: self.node(node, builder) or ()

    def _loop(self, node: Any, builder: Emitter) -> None:
        name, lowers = node.for_get_iterator().get_id().get_name(), self._extremes(node.for_get_init(), "max")
        test, (_, limit) = _split(node.for_get_cond())
        uppers = tuple(form + int(test == "le") for form in self._extremes(limit, "min"))
        bounds = Bounds(lowers, uppers, self._form(node.for_get_inc()))
        whole = self._sweeps.get((_only_statement(node), name)) if bounds.step == Linear(1) else None
        loop = builder.loop(whole or bounds)
        counter = loop.body.block.args[0]
        at = self._names[name] = Linear.of(counter)
        if whole:
            self._pending = [
                *(Constraint(at - low) for low in lowers),
                *(Constraint(high - at - 1) for high in uppers),
            ]
        inner = builder.inside(loop.body.block)
        self._around.append(counter)
        self.node(node.for_get_body(), inner)
        self._around.pop()
        inner.finish()
        counter.name_hint = counter.name_hint or "wavefront"

    def _statement(self, call: Any, builder: Emitter) -> None:
        name, *arguments = _split(call)[1]
        statement, copier = self._statements[name.get_id().get_name()], Copier()
        copier.forms |= zip(statement.counters, map(self._form, arguments), strict=True)
        for old, form in sorted(copier.forms.items(), key=lambda item: len(item[1].terms)):
            new = next((counter for counter in reversed(self._around) if counter in form.values()), None)
            if new is not None and abs(form.terms.get(new, 0)) == 1 and not new.name_hint:
                loop, model = new.owner.parent_op(), old.owner.parent_op()
                assert loop is not None and model is not None
                new.name_hint, loop.location = old.name_hint, model.location
        for op in statement.ops:
            copier.copy(op, builder)

    def _form(self, expression: Any) -> Linear:
        if expression.get_type() == isl.ast_expr_type.id:
            return self._names[expression.get_id().get_name()]
        if expression.get_type() == isl.ast_expr_type.int:
            return Linear(expression.get_val().to_python())
        name, arguments = _split(expression)
        if name not in _FORMS:
            raise NotExpressible
        return _FORMS[name](*map(self._form, arguments))

    def _extremes(self, expression: Any, which: str) -> tuple[Linear, ...]:
        name, arguments = _split(expression)
        if name != which:
            return (self._form(expression),)
        return tuple(form for argument in arguments for form in self._extremes(argument, which))

    def _constraints(self, expression: Any) -> list[Constraint]:
        name, arguments = _split(expression)
        if name in ("and", "and_then"):
            return [constraint for argument in arguments for constraint in self._constraints(argument)]
        if name == "eq":
            return [Constraint(self._form(arguments[0]) - self._form(arguments[1]), equality=True)]
        if name not in _COMPARISONS:
            raise NotExpressible
        greater, margin = _COMPARISONS[name]
        highs, lows = self._extremes(arguments[greater], "min"), self._extremes(arguments[1 - greater], "max")
        return [Constraint(high - low - margin) for high in highs for low in lows]
