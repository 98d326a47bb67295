"""Entities as netlists, read from the statements that Amaranth elaborates them to."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

from amaranth.hdl import Fragment, Signal, Value
from amaranth.hdl._ast import Assign, Slice, Switch
from amaranth.lib import memory, wiring

from ...hardware.names import Names
from .entity import Entity, Outline, Words
from .expressions import TRUE, NetBuilder, both, choice, negation
from .netlist import (
    Bits,
    Filling,
    FlipFlops,
    Instance,
    Literal,
    Memory,
    MemoryAccess,
    Net,
    Netlist,
    Select,
    cut,
    join,
)


def elaborate(top: Entity, name: str | None = None, *, resets: bool = True) -> Netlist:
    """`top` as the module `name`, with the port `rst` if it `resets`, even where nothing uses that.

    The names of the modules below it start with its own. Equal entities are elaborated once.
    """
    prefix, names = name or top.heading_.name, Names()
    known: dict[Hashable, Netlist] = {}

    def below(entity: Entity) -> Netlist:
        key = entity.heading_.key or entity
        if key not in known:
            known[key] = _Reader(entity, f"{prefix}_{names.take(entity.heading_.name)}", below).netlist
        return known[key]

    netlist = _Reader(top, prefix, below).netlist
    netlist.resets |= resets
    return netlist


@dataclass(frozen=True)
class _Assignment:
    """`value` goes to some `bits` of a signal if each switch of `path` takes the case of that number."""

    bits: range
    value: Value
    path: tuple[tuple[Switch, int], ...]


@dataclass(frozen=True)
class _Driver:
    signal: Signal
    clocked: bool
    assignments: list[_Assignment]


class _Reader:
    """Reads one entity. Plain modules inside it are merged into it. Signals are known by their `id`."""

    def __init__(self, entity: Entity, name: str, below: Callable[[Entity], Netlist]) -> None:
        self.netlist = netlist = Netlist(name, entity.heading_.comment, is_kept=entity.heading_.is_kept)
        self._names = Names(entity.ports_)
        self._expressions = NetBuilder(self._read, self._store)
        self._nets: dict[int, Net] = {}
        self._stored: dict[Bits, Bits] = {}
        self._drivers: dict[int, _Driver] = {}
        self._driven_outside: set[int] = set()  # by a port, an entity or a memory
        self._pins: set[int] = set()  # inputs of entities and memories, which need no net
        self._wanted_names: dict[int, str] = {}
        self._target = ""  # what is being worked out, to name any nets on the way
        self._entities: list[tuple[str, Entity]] = []
        self._memories: list[tuple[str, Any]] = []
        for port, signal in entity.ports_.items():
            net = self._nets[id(signal)] = Net(port, len(signal))
            netlist.ports[net] = entity.signature.members[port].flow is wiring.Out
        self._collect(Fragment.get(entity, Outline(entity)), "")

        for port, signal in entity.ports_.items():
            if entity.signature.members[port].flow is wiring.Out and not self._is_driven(signal):
                netlist.assignments.append((self._net(signal).bits, _initial(signal)))
        drivers = [x for x in self._drivers.values() if len(x.signal)]
        drivers = [x for x in drivers if x.clocked or id(x.signal) not in self._pins]
        for driver in drivers:  # first, so that nets are declared in the order of their statements
            self._net(driver.signal)
        for driver in drivers:
            self._drive(driver)
        netlist.memories += [self._memory(*each) for each in self._memories]
        for instance, inner in self._entities:
            connections = {port: self._pin(f"{instance}_{port}", x) for port, x in inner.ports_.items()}
            netlist.instances.append(Instance(instance, below(inner), connections))
        netlist.resets = any(each.reset for each in netlist.flip_flops) or any(
            instance.module.resets for instance in netlist.instances
        )

    def _collect(self, fragment: Any, prefix: str) -> None:
        for domain, statements in fragment.statements.items():
            assert domain in ("comb", "sync"), f"cannot print the domain {domain}"
            self._statements(statements, domain == "sync", ())
            for signal in (x for statement in statements if prefix for x in statement._lhs_signals()):
                self._wanted_names.setdefault(id(signal), prefix + signal.name)
        for inner, name, _ in fragment.subfragments:
            origin, name = inner.origins[0], prefix + name
            if isinstance(origin, Entity):
                self._entities.append((name := self._names.take(name), origin))
                for port, signal in origin.ports_.items():
                    self._connect(signal, f"{name}_{port}", origin.signature.members[port].flow is wiring.Out)
            elif isinstance(origin, memory.Memory):
                self._memories.append((name := self._names.take(name), inner))
                for at, port in enumerate((*origin.read_ports, *origin.write_ports)):
                    for pin in ("addr", "en", "data"):
                        output = pin == "data" and isinstance(port, memory.ReadPort)
                        self._connect(getattr(port, pin), f"{name}_{pin}{at}", output)
            else:
                self._collect(inner, f"{name}_")

    def _connect(self, signal: Signal, name: str, output: bool) -> None:
        self._wanted_names[id(signal)] = name
        (self._driven_outside if output else self._pins).add(id(signal))

    def _statements(self, statements: Iterable[Any], clocked: bool, path: tuple[Any, ...]) -> None:
        for statement in statements:
            if isinstance(statement, Switch):
                for at, (_, inner, _) in enumerate(statement.cases):
                    self._statements(inner, clocked, (*path, (statement, at)))
                continue
            assert isinstance(statement, Assign), f"cannot print {statement!r}"
            target, low = statement.lhs, 0
            while isinstance(target, Slice):
                target, low = target.value, low + target.start
            assert isinstance(target, Signal), f"cannot print an assignment to {target!r}"
            driver = self._drivers.setdefault(id(target), _Driver(target, clocked, []))
            assert driver.clocked == clocked, f"{target.name} is driven from two domains"
            driver.assignments.append(_Assignment(range(low, low + len(statement.lhs)), statement.rhs, path))

    def _is_driven(self, signal: Signal) -> bool:
        return id(signal) in self._drivers or id(signal) in self._driven_outside

    def _new_net(self, name: str, width: int) -> Net:
        self.netlist.nets.append(Net(self._names.take(name), width))
        return self.netlist.nets[-1]

    def _net(self, signal: Signal) -> Net:
        if id(signal) not in self._nets:
            name = self._wanted_names.get(id(signal), str(signal.name))
            self._nets[id(signal)] = self._new_net(name, len(signal))
        return self._nets[id(signal)]

    def _read(self, signal: Signal) -> Bits:
        if id(signal) not in self._nets and not self._is_driven(signal):
            return _initial(signal)
        if id(signal) in self._pins and not (driver := self._drivers[id(signal)]).clocked:
            return join(value for _, value in self._values(driver, _initial(signal)))
        return self._net(signal).bits

    def _store(self, bits: Bits) -> Bits:
        if isinstance(bits, Select) and bits.width == bits.net.width:
            return bits
        if bits not in self._stored:
            if isinstance(bits, Literal):
                net = Net(self._names.take(f"{self._target}_table"), bits.width)
                self.netlist.tables[net] = bits
            else:
                net = self._new_net(f"{self._target}_term", bits.width)
                self.netlist.assignments.append((net.bits, bits))
            self._stored[bits] = net.bits
        return self._stored[bits]

    def _pin(self, name: str, value: Value) -> Bits:
        self._target = name
        return self._expressions.whole(value)

    def _drive(self, driver: _Driver) -> None:
        signal, netlist = driver.signal, self.netlist
        net, initial = self._net(signal), _initial(signal)
        self._target = net.name
        if driver.clocked:
            netlist.registers[net] = initial.value
        for low, value in self._values(driver, net.bits if driver.clocked else initial):
            target, reset = Select(net, low, value.width), cut(initial, low, value.width)
            assert isinstance(reset, Literal)
            if driver.clocked:
                netlist.flip_flops.append(FlipFlops(target, value, None if signal.reset_less else reset))
            else:
                netlist.assignments.append((target, value))

    def _values(self, driver: _Driver, default: Bits) -> Iterable[tuple[int, Bits]]:
        """The start and the value of each run of bits that are assigned together."""
        ends = {end for each in driver.assignments for end in (each.bits.start, each.bits.stop)}
        for low, high in pairwise(sorted({0, default.width, *ends})):
            value = cut(default, low, high - low)
            for each in driver.assignments:
                if low in each.bits:
                    condition = reduce(both, (self._takes(*step) for step in each.path), TRUE)
                    new = self._expressions.bits(each.value, high - low, low - each.bits.start)
                    value = choice(condition, new, value)
            yield low, value

    def _takes(self, switch: Switch, case: int) -> Bits:
        *earlier, hit = (self._expressions.matches(switch.test, each[0]) for each in switch.cases[: case + 1])
        return reduce(both, map(negation, earlier), hit)

    def _memory(self, name: str, fragment: Any) -> Memory:
        """The ports are read from the fragment, which alone has any enable that was inserted."""
        words = fragment.origins[0]
        assert not any(port.transparent_for for port in words.read_ports), "cannot print a transparent read"
        assert all(len(port.en) == 1 for port in words.write_ports), "cannot print a write of part of a word"

        def access(port: Any) -> MemoryAccess:
            address, data, enable = (self._pin(name, x) for x in (port._addr, port._data, port._en))
            return MemoryAccess(address, data, enable, port._domain != "comb")

        reads, writes = (tuple(map(access, each)) for each in (fragment._read_ports, fragment._write_ports))
        self.netlist.registers |= {self._net(x.data): None for x in words.read_ports if x.domain != "comb"}
        width = len(words.data[0])
        if isinstance(words, Words):
            contents, filling = words.contents, words.filling
        else:
            contents, filling = [word % (1 << width) for word in words.init], Filling.PRESET
        return Memory(name, width, words.depth, contents, filling, words.attrs, reads, writes)


def _initial(signal: Signal) -> Literal:
    return Literal(signal.init % (1 << len(signal)), len(signal))
