"""Hardware around a design that plays the other end of each of its channels, in any simulator."""

# Amaranth has no annotations, and pyright infers wrong types for its slices, shapes and blocks.
# pyright: reportArgumentType=false, reportAttributeAccessIssue=false, reportOperatorIssue=false

from __future__ import annotations

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.fifo import SyncFIFO

from ...backend.rtl.entity import Entity, Heading
from ...backend.rtl.logic import members_of, union, update
from .exchange import DEPTH, LAG, SHARE_BITS, Channel, RigBench

_GOLDEN = 0x9E3779B9  # sets the channels' generators apart


class Rig(Entity):
    """Offers the design the items of each input channel in order, and shows those of each output channel.

    Each channel is stalled in `share` of the cycles, in runs of random length. `wanted` is high while an item
    is on its way out, or a queue is half empty and there is `more` for it. `faults` are kept until a reset.
    `calm` counts the cycles, up to 128, for which no probe has changed.
    """

    def __init__(self, design: Entity, bench: RigBench) -> None:
        self._design, self._bench = design, bench
        super().__init__(Heading("rig", "The design, with sources and sinks."), members_of(bench.wires()))

    def _build(self, module: Module) -> None:
        own, inner = self.ports_, self._add(module, "dut", self._design)
        wants, taken = list[Value](), list[Value]()
        faults: list[Value] = [inner[name] for name in self._bench.alarms()]
        for at, channel in enumerate(self._bench.channels()):
            moves = inner[channel.valid] & (inner[channel.ready] if channel.ready else 1)
            if not channel.output:
                wants.append(self._feed(module, at, channel))
                taken.append(moves)
                continue
            payload = Cat(inner[wire.name] for wire in channel.payload)
            wants.append(self._tap(module, at, Mux(moves, Cat(Const(1), payload), 0)))
            if channel.ready:
                module.d.comb += inner[channel.ready].eq(~self._stalled(module, at))
                faults.append(changes(module, str(at), inner[channel.valid], moves, payload))
        faults += self._more(module)
        waiting = Signal(init=1, name="waiting")
        update(module, waiting, (own["began"], own["now"]), (waiting, ~union(taken)))
        module.d.sync += [own["now"].eq(own["now"] + 1), own["faults"].eq(own["faults"] | Cat(faults))]
        module.d.comb += own["wanted"].eq(union(wants))
        probes = [(own[f"probe{at}"], inner[wire.name]) for at, wire in enumerate(self._bench.probes())]
        module.d.sync += [shown.eq(probe) for shown, probe in probes]
        differs = union(shown != probe for shown, probe in probes)
        module.d.sync += own["calm"].eq(Mux(differs, 0, own["calm"] + ~own["calm"][-1]))

    def _more(self, module: Module) -> list[Value]:
        """Build whatever else is around the design, and give its faults."""
        return []

    def _feed(self, module: Module, at: int, channel: Channel) -> Value:
        """Gives whether the queue needs topping up. While `valid` is low, the payload is wrong."""
        own, inner = self.ports_, self._design.ports_
        queue = module.submodules[f"queue{at}"] = SyncFIFO(width=channel.width + 1, depth=DEPTH)
        valid, ready = inner[channel.valid], inner[channel.ready] if channel.ready else Const(1)
        offered = Signal(name=f"offered{at}")
        module.d.sync += offered.eq(valid & ~ready)
        module.d.comb += [
            queue.w_data.eq(own[f"item{at}"]),
            queue.w_en.eq(own[f"item{at}"][0]),
            queue.r_en.eq(valid & ready),
            valid.eq(queue.r_rdy & (offered | ~self._stalled(module, at))),
            own[f"level{at}"].eq(queue.level),
        ]
        item, low = Signal(channel.width + 1, name=f"payload{at}"), 1
        module.d.comb += item.eq(Mux(valid, queue.r_data, ~queue.r_data))
        for wire in channel.payload:
            module.d.comb += inner[wire.name].eq(item[low : (low := low + wire.width)])
        return own[f"more{at}"] & (queue.level < DEPTH // 2)

    def _tap(self, module: Module, at: int, item: Value) -> Value:
        """Gives whether an item is on its way to the port."""
        stages = [Signal(len(item), name=f"item{at}_d{n}") for n in range(1, LAG)]
        stages.append(self.ports_[f"item{at}"])
        module.d.sync += [stage.eq(before) for stage, before in zip(stages, [item, *stages], strict=False)]
        return union(stage[0] for stage in stages)

    def _stalled(self, module: Module, at: int) -> Signal:
        """It is drawn again every other cycle on average, but for spells in which it stays as it is."""
        state = Signal(32, init=_GOLDEN * (2 * at + 1) % (1 << 32), name=f"noise{at}")
        noise: Value = state + self.ports_["seed"] + 1
        for step, shift in enumerate((13, -17, 5)):  # Marsaglia's xorshift
            module.d.comb += (named := Signal(32, name=f"noise{at}_{step}")).eq(noise)
            noise = named ^ named.shift_left(shift)
        stalled, frozen = Signal(name=f"stalled{at}"), Signal(name=f"frozen{at}")
        module.d.sync += [state.eq(noise), frozen.eq(Mux(frozen, state[17:23].any(), state[17:24].all()))]
        update(module, state[31] & ~frozen, (stalled, state[:SHARE_BITS] < self.ports_["share"]))
        return stalled


def changes(module: Module, name: str, valid: Value, moves: Value, payload: Value) -> Value:
    """High if a sender breaks AXI's rule that nothing changes from `valid` until the transfer."""
    waits, held = Signal(name=f"waits_{name}"), Signal(len(payload), name=f"held_{name}")
    module.d.sync += [waits.eq(valid & ~moves), held.eq(payload)]
    return waits & (~valid | (held != payload))
