"""The top module: ports, pipelines, and the units, banks and registers that the pipelines share."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring

from ..design import Design, Host
from ..graph import Kind, Unit
from ..interface import Interface, Ram
from ..storage import Bank, Register, read_latency
from .datapath import Datapath, Use, shape_of
from .logic import delayed, select, signature_of, union
from .parts import Filling, RamModule, UnitModule, rams_of
from .sequencer import Sequencer

# Given a name for the kind of part, a key that is equal for equal parts, and a way to make one, gives
# something to add as a submodule and its ports by name.
Library = Callable[[str, Hashable, Callable[[], wiring.Component]], tuple[Any, dict[str, Signal]]]


def in_place(name: str, key: Hashable, make: Callable[[], wiring.Component]) -> tuple[Any, dict[str, Signal]]:
    part = make()
    return part, {port: getattr(part, port) for port in part.signature.members}


class Accelerator(wiring.Component):
    """A compiled kernel, in the `sync` domain. `tepal.backend.interface` gives the ports and their timing.

    An `interface` other than the design's own may have memories in place of some host ports.
    """

    start: Signal
    busy: Signal
    done: Signal

    def __init__(
        self, design: Design, interface: Interface | None = None, library: Library = in_place
    ) -> None:
        self._interface = interface or design.interface
        self._design, self._library = design, library
        self._hosts = [host for host in design.hosts if host.port in self._interface.arrays]
        self._arguments = {bank for host in self._hosts if host.port.is_argument for bank in host.array.banks}
        arrays = {host.port.name: host.array for host in design.hosts}
        self._outside = {
            bank: port.name
            for memory in self._interface.memories
            for bank, port in zip(arrays[memory.name].banks, memory.banks, strict=True)
        }
        super().__init__(signature_of(self._interface.wires()))

    def elaborate(self, platform: Any) -> Module:
        module, design = Module(), self._design
        registers: dict[Register, Signal] = {}

        def read(register: Register) -> Signal:
            if register not in registers:
                registers[register] = Signal(shape_of(register.span), name=register.name, reset_less=True)
            return registers[register]

        accepted = self.start & ~self.busy
        sequencer = Sequencer(module, read)
        begin, idle = self._begin(module, accepted), Signal(init=1, name="idle")
        ended = sequencer.run(design.control, begin)
        module.d.sync += idle.eq((idle & ~begin) | ended)
        module.d.sync += [self.busy.eq((self.busy | accepted) & ~ended), self.done.eq(ended)]
        for port in design.interface.scalars:
            held = read(design.scalars[port.name])
            module.d.sync += held.eq(Mux(self.busy, held, getattr(self, port.name)))
        for port in design.interface.results:
            module.d.comb += getattr(self, port.name).eq(read(design.scalars[port.name]))

        users: dict[Hashable, dict[int, list[Use]]] = {}
        for use in [
            *sequencer.uses,
            *(use for host in self._hosts for use in self._host(module, host, idle)),
        ]:
            users.setdefault(use.node.parameter, {}).setdefault(use.slot, []).append(use)
        rams = rams_of([*design.pipelines, *self._hosts])
        for shared, slots in users.items():
            if isinstance(shared, Bank):
                _connect(module, self._memory(module, shared, rams[shared]), slots)
            elif isinstance(shared, Unit):
                self._units(module, shared, slots)
            else:
                assert isinstance(shared, Register)
                writes = [(use.operands[0] & use.active, use.operands[1]) for use in slots[0]]
                written = union(bit for bit, _ in writes)
                module.d.sync += read(shared).eq(Mux(written, select(writes), read(shared)))
        return module

    def _begin(self, module: Module, accepted: Value) -> Signal:
        """High once for each accepted `start`, as soon as no host access is on its way to a bank."""
        hosts = self._hosts
        stages = [stage for host in hosts for n, stage in host.schedule.stages.items() if n.kind is Kind.LOAD]
        recent = Signal(max([1, *stages]), name="recent_accesses")
        waiting, begin = Signal(name="waiting"), Signal(name="launch")
        accessed = union(getattr(self, f"{host.port.name}_en") for host in hosts) & ~self.busy
        module.d.comb += begin.eq((accepted | waiting) & ~accessed & ~recent.any())
        module.d.sync += [recent.eq(Cat(accessed, recent)), waiting.eq((accepted | waiting) & ~begin)]
        return begin

    def _host(self, module: Module, host: Host, idle: Value) -> list[Use]:
        """A host has its banks' ports whenever the kernel is not running."""
        name = host.port.name
        inner = module.submodules[f"host_{name}"] = Module()
        inputs = {part: getattr(self, f"{name}_{part}") for part in ("en", "we", "addr", "wdata")}
        datapath = Datapath(inner, host.schedule, inputs | {"en": inputs["en"] & ~self.busy}, phases=idle)
        inner.d.comb += [
            getattr(self, f"{name}_{part}").eq(value) for part, value in datapath.outputs.items()
        ]
        return datapath.uses

    def _units(self, module: Module, unit: Unit, slots: dict[int, list[Use]]) -> None:
        for slot, uses in slots.items():
            part, ports = self._library(unit.name, unit, lambda: UnitModule(unit, self._design.period))
            module.submodules[f"unit_{unit.name}_{slot}"] = part
            for at, node in enumerate(unit.inputs):
                module.d.comb += ports[node.parameter].eq(select([(u.active, u.operands[at]) for u in uses]))
            module.d.comb += [use.result.eq(ports["result"]) for use in uses if use.result is not None]

    def _memory(self, module: Module, bank: Bank, ram: Ram) -> dict[str, Signal]:
        if prefix := self._outside.get(bank):
            ports = {wire.name: getattr(self, wire.under(prefix).name) for wire in ram.wires()}
            late = read_latency(bank.depth) - 1  # RAM outside always answers in a cycle
            return ports | {f"rdata{n}": delayed(module, ports[f"rdata{n}"], late) for n in ram.reading}
        filling = Filling.HOST if bank in self._arguments else Filling.PRESET
        name = f"ram_{bank.depth}x{bank.width}"
        part, ports = self._library(name, (ram, filling), lambda: RamModule(ram, filling))
        module.submodules[f"bank_{bank.name}"] = part
        return ports


def _connect(module: Module, ports: dict[str, Signal], slots: dict[int, list[Use]]) -> None:
    """Give a bank's ports to their users."""
    for slot, uses in slots.items():
        module.d.comb += ports[f"addr{slot}"].eq(select([(use.active, use.operands[0]) for use in uses]))
        module.d.comb += [use.result.eq(ports[f"rdata{slot}"]) for use in uses if use.result is not None]
        if stores := [use for use in uses if use.node.kind is Kind.STORE]:
            module.d.comb += [
                ports[f"wdata{slot}"].eq(select([(use.active, use.operands[1]) for use in stores])),
                ports[f"we{slot}"].eq(union(use.operands[2] & use.active for use in stores)),
            ]
