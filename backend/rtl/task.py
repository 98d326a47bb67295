"""A task: its ports, its pipelines, and the units, banks and registers that they share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache, partial

from amaranth.hdl import Cat, Module, Mux, Signal, Value

from ...hardware.channels import Channel, End, Ring
from ...hardware.graph import Kind, Unit
from ...hardware.storage import Bank, Register
from ..design import HostLogic, Link, ScheduledDesign
from ..interface import Interface, Ram, Wire
from .datapath import Use, shape_of
from .entity import Entity, Heading, source
from .logic import delayed, members_of, select, union, update
from .netlist import Filling
from .parts import HostModule, PipelineModule, RamModule, UnitModule, description, rams_of
from .sequencer import Sequencer

Slots = dict[int, list[Use]]  # the users of each port of a bank, or each instance of a unit


class Task(Entity):
    """A compiled kernel. `tepal.backend.interface` gives the ports and their timing.

    An `interface` other than the design's own may have memories in place of some host ports. If the task
    `stalls`, its ports' timing counts only the cycles with `enable` high, and those memories must stall too.

    One of several has ports for the banks of the `links`, and for each channel `<name>_pop` or `<name>_push`,
    and `<name>_item`. A popped item is there in the next cycle.
    """

    start: Signal
    busy: Signal
    done: Signal

    def __init__(
        self,
        design: ScheduledDesign,
        interface: Interface | None = None,
        *,
        stalls: bool = False,
        links: Sequence[Link] | None = None,
    ) -> None:
        interface = interface or design.interface
        self._design = design
        self._hosts = [host for host in design.hosts if host.port in interface.arrays]
        self._arguments = {bank for host in self._hosts if host.port.is_argument for bank in host.array.banks}
        arrays = {host.port.name: host.array for host in design.hosts}
        self._outside = {
            bank: port.name
            for memory in interface.memories
            for bank, port in zip(arrays[memory.name].banks, memory.banks, strict=True)
        }
        lines = [f"Task {interface.name}, from {source(design.place)}. One pipeline runs at a time."]
        lines += [f"  {description(pipeline)}" for pipeline in design.pipelines]
        rams = rams_of(design.pipelines)
        self._shared = {bank: rams[bank] for link in links or () for bank in link.banks if bank in rams}
        rings = (link.ring for link in links or () if any(bank in rams for bank in link.banks))
        self._rings = [ring for ring in rings if ring and ring.frame % ring.words]
        heading = Heading(interface.name if links is not None else "task", "\n".join(lines))
        super().__init__(heading, members_of([*interface.wires(), *self._link_wires()]), stalls=stalls)

    def _link_wires(self) -> Iterator[Wire]:
        for bank, ram in self._shared.items():
            yield from (wire.under(bank.name)._replace(output=not wire.output) for wire in ram.wires())
        for node in (node for pipeline in self._design.pipelines for node in pipeline.transfers):
            channel = node.parameter.channel
            yield Wire(node.kind.name.lower(), 1, True).under(channel.name)
            yield from [Wire("item", channel.width, node.kind is Kind.PUSH).under(channel.name)] * bool(
                channel.width
            )

    def _build(self, module: Module) -> None:
        design, ports = self._design, self.ports_
        registers: dict[Register, Signal] = {}

        def read(register: Register) -> Signal:
            if register not in registers:
                registers[register] = Signal(shape_of(register.span), name=register.name, reset_less=True)
            return registers[register]

        pipelines = {each: PipelineModule(each, stalls=self.stalls_) for each in design.pipelines}
        accepted = self.start & ~self.busy
        begin, idle = self._begin(module, accepted), Signal(init=1, name="idle")
        ended = Sequencer(module, pipelines, read).run(design.control, begin)
        module.d.sync += idle.eq((idle & ~begin) | ended)
        module.d.sync += [self.busy.eq((self.busy | accepted) & ~ended), self.done.eq(ended)]
        for ring in self._rings:
            registers[ring.base] = _base(module, ring, ended)
        for port in design.interface.scalars:
            held = read(design.scalars[port.name])
            module.d.sync += held.eq(Mux(self.busy, held, ports[port.name]))
        for port in design.interface.results:
            module.d.comb += ports[port.name].eq(read(design.scalars[port.name]))

        uses: list[Use] = []
        for pipeline, entity in pipelines.items():
            self._add(module, pipeline.name, entity)
            module.d.comb += [port.eq(read(register)) for register, port in entity.reads_()]
            uses += entity.uses_()
        uses += [use for host in self._hosts for use in self._host(module, host, idle)]
        users: dict[Hashable, Slots] = {}
        for use in uses:
            shared = use.node.parameter.channel if isinstance(use.node.parameter, End) else use.node.parameter
            users.setdefault(shared, {}).setdefault(use.slot, []).append(use)
        rams = rams_of([*design.pipelines, *self._hosts])
        chosen: dict[Hashable, Signal] = {}
        for shared, slots in users.items():
            if isinstance(shared, Bank):
                _connect(module, self._memory(module, shared, rams[shared]), slots, chosen)
            elif isinstance(shared, Unit):
                self._units(module, shared, slots)
            elif isinstance(shared, Channel):
                self._channel(module, shared, slots[0])
            else:
                assert isinstance(shared, Register)
                writes = [(use.operands[0], use.operands[1]) for use in slots[0]]
                written = union(bit for bit, _ in writes)
                module.d.sync += read(shared).eq(Mux(written, select(writes), read(shared)))

    def _begin(self, module: Module, accepted: Value) -> Signal:
        """High once for each accepted `start`, as soon as no host access is on its way to a bank."""
        hosts = self._hosts
        stages = [stage for host in hosts for n, stage in host.schedule.stages.items() if n.kind is Kind.LOAD]
        recent = Signal(max([1, *stages]), name="recent_accesses")
        waiting, begin = Signal(name="waiting"), Signal(name="launch")
        accessed = union(self.ports_[f"{host.port.name}_en"] for host in hosts) & ~self.busy
        module.d.comb += begin.eq((accepted | waiting) & ~accessed & ~recent.any())
        module.d.sync += [recent.eq(Cat(accessed, recent)), waiting.eq((accepted | waiting) & ~begin)]
        return begin

    def _host(self, module: Module, host: HostLogic, idle: Value) -> list[Use]:
        """A host has its banks' ports whenever the kernel is not running."""
        entity = HostModule(host, self._design.place, stalls=self.stalls_)
        inner = self._add(module, f"host_{host.port.name}", entity)
        module.d.comb += entity.idle.eq(idle)
        for pin in host.port.pins():
            outer = self.ports_[pin.under(host.port.name).name]
            given = outer & ~self.busy if pin.name == "en" else outer
            module.d.comb += outer.eq(inner[pin.name]) if pin.output else inner[pin.name].eq(given)
        return entity.uses_()

    def _units(self, module: Module, unit: Unit, slots: Slots) -> None:
        design, chosen = self._design, dict[Hashable, Signal]()
        for slot, uses in slots.items():
            entity = UnitModule(unit, design.fabric, design.first_users[unit].place, stalls=self.stalls_)
            ports = self._add(module, name := f"unit_{unit.name}_{slot}", entity)
            selects = cache(partial(_own_select, module, name, uses))
            for at, node in enumerate(unit.inputs):
                port = ports[node.parameter]
                # Instances that choose among the same values at the same times share the multiplexer.
                first = chosen.setdefault((at, *((use.moment, use.signals[at]) for use in uses)), port)
                if unit.wait and node is unit.inputs[-1]:
                    module.d.comb += port.eq(union(use.operands[at] for use in uses))
                else:
                    module.d.comb += port.eq(_operand(uses, at, selects) if first is port else first)
            module.d.comb += [use.result.eq(ports["result"]) for use in uses if use.result is not None]

    def _channel(self, module: Module, channel: Channel, uses: Sequence[Use]) -> None:
        kind, item = uses[0].node.kind, self.ports_.get(f"{channel.name}_item")
        module.d.comb += self.ports_[f"{channel.name}_{kind.name.lower()}"].eq(
            union(x.operands[0] for x in uses)
        )
        if item is not None and kind is Kind.PUSH:
            module.d.comb += item.eq(select([(use.active, use.operands[1]) for use in uses]))
        module.d.comb += [use.result.eq(item) for use in uses if use.result is not None and item is not None]

    def _memory(self, module: Module, bank: Bank, ram: Ram) -> dict[str, Signal]:
        rams = self._design.fabric.family.rams
        if bank in self._shared:
            return {wire.name: self.ports_[wire.under(bank.name).name] for wire in ram.wires()}
        if prefix := self._outside.get(bank):
            ports = {wire.name: self.ports_[wire.under(prefix).name] for wire in ram.wires()}
            late = rams.read_latency(bank.depth) - 1  # RAM outside always answers in a cycle
            words = [f"rdata{n}" for n in ram.reading]
            return ports | {word: delayed(module, ports[word], late, f"{prefix}_{word}") for word in words}
        filling = Filling.HOST if bank in self._arguments else Filling.PRESET
        entity = RamModule(ram, rams, filling, self._design.place, stalls=self.stalls_)
        return self._add(module, f"bank_{bank.name}", entity)


def _base(module: Module, ring: Ring, ended: Value) -> Signal:
    """Where this run's frame starts."""
    base = Signal(shape_of(ring.base.span), name=ring.base.name)
    step, size = ring.frame % ring.words // ring.unit, ring.words // ring.unit
    update(
        module,
        ended,
        (base, base + step if size.bit_count() == 1 else Mux(base == size - step, 0, base + step)),
    )
    return base


def _operand(uses: Sequence[Use], at: int, selects: Callable[[int], Value]) -> Value:
    """Of the active use. Those that read the same signal share an input of the multiplexer."""
    alike: dict[Hashable, list[int]] = {}
    for number, use in enumerate(uses):
        alike.setdefault(use.signals[at], []).append(number)
    if len(alike) == 1:
        return uses[0].operands[at]
    return select([(union(map(selects, own)), uses[own[0]].operands[at]) for own in alike.values()])


def _own_select(module: Module, unit: str, uses: Sequence[Use], number: int) -> Value:
    """A copy of the pipeline's one phase can lie near the unit. Its feedback keeps it from being merged."""
    pipeline = uses[number].user
    assert isinstance(pipeline, PipelineModule)
    if len(pipeline.phases) > 1:
        return uses[number].active
    own = Signal(name=f"{unit}_for_{pipeline.heading_.name}")
    module.d.sync += own.eq((own & ~pipeline.done) | pipeline.launch)
    return own


def _connect(module: Module, ports: dict[str, Signal], slots: Slots, chosen: dict[Hashable, Signal]) -> None:
    """Give a bank's ports to their users. Ports that get the same addresses share the one in `chosen`."""
    for slot, uses in slots.items():
        address = ports[f"addr{slot}"]
        first = chosen.setdefault((len(address), *((use.moment, use.signals[0]) for use in uses)), address)
        cases = [(use.active, use.operands[0]) for use in uses]
        module.d.comb += address.eq(select(cases) if first is address or len(uses) == 1 else first)
        module.d.comb += [use.result.eq(ports[f"rdata{slot}"]) for use in uses if use.result is not None]
        if stores := [use for use in uses if use.node.kind is Kind.STORE]:
            module.d.comb += [
                ports[f"wdata{slot}"].eq(select([(use.active, use.operands[1]) for use in stores])),
                ports[f"we{slot}"].eq(union(use.operands[2] for use in stores)),
            ]
