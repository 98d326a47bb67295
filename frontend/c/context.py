"""The state of one translation, and the variables that are in scope."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from xdsl.dialects.builtin import i1
from xdsl.ir import Block, SSAValue

from ...ir.errors import Place
from ...passes.simplify.promote_scalars import MAX_WORDS
from .builder import TRUE, Builder, Term
from .flow import Flow, Label
from .memory import Memory, address_of
from .objects import Lifetime, Variable
from .operators import convert, truth
from .pragmas import Pragmas
from .program import Program
from .storage import Lessons, Storage
from .tree import LVALUES, Declaration, Function, Node
from .types import VOID, Array, Pointer, Record, Type, scalars_in
from .values import Address, Value

Rule = Callable[["Context", Node], Any]


@dataclass
class Frame:
    """One copy of a function's body."""

    function: Function
    site: tuple[Hashable, ...]  # the calls that led to it
    returned: Label
    labels: dict[str | Node, Label]  # of gotos, and of cases
    result: Variable | None
    bound: dict[Declaration, Value] = field(default_factory=dict)  # the scalars that never change
    types: dict[Declaration, Type] = field(default_factory=dict)  # of the variable-length arrays
    declared: list[Declaration] = field(default_factory=list)
    breaks: Label | None = None
    continues: Label | None = None


class Context:
    def __init__(
        self, program: Program, top: Function, rules: Mapping[str, Rule], lessons: Lessons, pragmas: Pragmas
    ) -> None:
        self.program, self.rules, self.pragmas = program, rules, pragmas
        self.b = Builder(Block(), top.place)
        self.flow = Flow(self.b)
        self.storage = Storage(self.b, lessons, top.name)
        self.memory = Memory(self.storage)
        self.frames: list[Frame] = []
        self.ports: dict[Declaration, Address] = {}  # the globals that are arguments
        self.shared: frozenset[str] = frozenset()  # the functions whose calls from here use one copy
        self.bodies: dict[str, Any] = {}  # those copies
        self.copies: dict[str, list[int]] = {}  # how many nodes were translated for each copy of a function
        self.is_pipelined = False  # whether a loop around asks for those inside it to be unrolled
        self.nodes = 0
        self._flags: dict[Variable, SSAValue] = {}  # whether each has a value

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def run(self, node: Node) -> Any:
        """A statement; or an expression, of which an lvalue gives its address."""
        b, outer = self.b, self.b.place
        self.nodes += 1
        if not (self.frames and self.frame.function.is_library):
            b.place = node.place
        result = self.rules[node.kind](self, node)
        b.place = outer
        return result

    def value(self, node: Node) -> Value:
        if node.kind == "variable" and self.frames and node.value in self.frame.bound:
            return self.frame.bound[node.value]
        found = self.run(node)
        if node.kind not in LVALUES or not isinstance(found, Address):
            return found
        with self.at(node.place):
            return self.read(found)

    def discard(self, node: Node) -> None:
        """An expression whose value is not used."""
        with self.at(node.place):
            self.rules["unused call" if node.kind == "call" else "expression"](self, node)

    def converted(self, node: Node, to: Type) -> Value:
        return convert(self.b, self.value(node), to)

    def condition(self, node: Node) -> Term:
        return truth(self.b, self.value(node))

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        outer = self.b.place
        if not (self.frames and self.frame.function.is_library):
            self.b.place = place
        yield
        self.b.place = outer

    def read(self, address: Address) -> Value:
        """The value of an lvalue."""
        type = address.type
        if isinstance(type, Array):
            row = address.first_element(type.element)
            # A pointer to a fixed row, as `a[0]` is, often walks over the rows after it too.
            return row.moved(row.type, lambda at: at if any(x.terms for x in at.indices) else at.flat())
        if isinstance(type, Record):
            return address
        if type is VOID:
            return None
        if (variable := self._watched(address)) and variable in self.flow.unset:
            what = (
                f"'{variable.name}' is read, but was never set" if variable.name else "no value was returned"
            )
            self.b.require(self.b.emit.load(self._flags[variable], ()), what)
        return self.memory.load(address)

    def note_set(self, address: Address) -> None:
        if variable := self._watched(address):
            self.b.emit.store(self.b.value(TRUE), self._flags[variable], ())
            self.flow.unset.discard(variable)

    def note_unset(self, variable: Variable) -> None:
        """C leaves it undefined to read a scalar that has no value, unless its address is taken."""
        self._flags[variable] = self.b.at_start(self.flow.scope.block, self.b.place).allocate(i1)
        self.flow.unset.add(variable)

    def _watched(self, address: Address) -> Variable | None:
        at = address.cases[0][1] if address.cases else None
        return at.part.owner if at and at.part.owner in self._flags else None

    def variable(self, key: Hashable, name: str, type: Type, lifetime: Lifetime) -> Variable:
        known = self.storage.lessons.variables
        if key not in known:
            known[key] = Variable(name, type, self.b.place, lifetime)
        return known[key]

    def local(self, key: Hashable, name: str, type: Type) -> Variable:
        """The copies of a function share each of its large arrays: only one of them runs at a time."""
        is_shared = isinstance(key, Declaration) and bool(key.name) and scalars_in(type) > MAX_WORDS
        site = () if is_shared or not self.frames else self.frame.site
        variable = self.variable((site, key, type), name, type, Lifetime.LOCAL)
        if is_shared:
            self.storage.homes[variable] = self.b.entry
        self.storage.homes.setdefault(variable, self.flow.scope.block)
        return variable

    def temporary(self, key: Hashable, type: Type) -> Address:
        return address_of(self.local(key, "", type))

    def labels_in(self, *nodes: Node) -> list[Label]:
        labels = self.frame.labels if self.frames else {}
        return [labels[name] for node in nodes for name in node.control.labels if name in labels]

    def is_entered(self, node: Node) -> bool:
        """Whether a jump from outside lands in `node`."""
        own, whole = node.control, self.frame.function.body.control
        return "case" in own.loose or any(own.gotos[name] < whole.gotos[name] for name in own.labels)

    def is_left(self, node: Node) -> bool:
        """Whether a jump from inside lands outside `node`."""
        own = node.control
        exits = self.frames[0].function.name == "main" and "exit" in self.program.reached(own.calls)
        return bool(own.loose - {"case"} or own.gotos.keys() - own.labels or exits)

    def calls_shared(self, node: Node) -> bool:
        return bool(self.shared) and not self.shared.isdisjoint(self.program.reached(node.control.calls))


def held_type(declaration: Declaration) -> Type:
    type = declaration.type
    return Pointer(type.element) if declaration.is_parameter and isinstance(type, Array) else type
