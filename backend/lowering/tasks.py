"""One task, or a function that has none, as a design."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...hardware.arithmetic import span_of
from ...hardware.names import Names
from ...hardware.storage import Register
from ...ir.dialects import channel, memref
from ...ir.errors import place_of
from ...ir.types import bit_width
from ...passes.analysis.queries import yielded
from ...targets.family import Fabric
from ..design import HostLogic, ScheduledDesign
from ..interface import Interface, ScalarPort
from .arrays import Memories, check_ports, host
from .channels import Wiring
from .control import Sequencing, copying
from .iterating import with_iterative_units

_HOST_PORTS = ("_en", "_we", "_addr", "_wdata", "_rdata", "_rvalid")


class Signature:
    """A function's arguments and results as ports, and what its tasks share while they are lowered."""

    def __init__(self, function: FuncOp, fabric: Fabric) -> None:
        self.function, self.fabric, self.names, self.memories = function, fabric, Names(), Memories()
        block, names = function.body.block, self.names
        arguments = {f"arg{at}": value for at, value in enumerate(block.args)}
        results = {f"result{at}": value for at, value in enumerate(yielded(block))}
        self.keys: dict[SSAValue, tuple[str, ...]] = {}  # of the arrays and the streams
        for key, value in (arguments | results).items():
            if isinstance(value.type, MemRefType | channel.ChannelType):
                self.keys[value] = (*self.keys.get(value, ()), key)

        def ports(values: Mapping[str, SSAValue], named: bool) -> dict[ScalarPort, SSAValue]:
            scalars = ((key, value) for key, value in values.items() if value not in self.keys)
            return {
                ScalarPort(names.take((named and x.name_hint) or key), key, bit_width(x.type)): x
                for key, x in scalars
            }

        self.outputs, self.inputs = ports(results, False), ports(arguments, True)
        self.port_names = {
            value: names.take((key in arguments and value.name_hint) or key, _HOST_PORTS)
            for value, (key, *_) in self.keys.items()
        }

    def host(self, memory: SSAValue) -> HostLogic:
        name = self.port_names[memory]
        return host(self.memories.add(memory, name), name, self.keys[memory], self.fabric)

    def add_locals(self, ops: Sequence[Operation]) -> list[SSAValue]:
        """The memories that some of `ops` make, and that have no port."""
        made = [op for op in ops if isinstance(op, memref.Allocation | memref.GetGlobalOp)]
        for op in (made := [op for op in made if op.memref not in self.keys]):
            table = op.name_.string_value() if isinstance(op, memref.GetGlobalOp) else None
            self.memories.add(op.memref, self.names.take(table or op.memref.name_hint or "local"))
        return [op.memref for op in made]

    def interface(self, hosts: Sequence[HostLogic]) -> Interface:
        name = Names().take(self.function.sym_name.data)
        return Interface(name, tuple(self.inputs), tuple(self.outputs), tuple(host.port for host in hosts))


def lower_task(
    op: FuncOp | channel.TaskOp,
    signature: Signature,
    hosts: Sequence[HostLogic],
    wiring: Wiring,
    spare: int | None,
) -> ScheduledDesign:
    """A task has the ports of the scalars that it uses and of the results that it gives."""
    memories, block, interface = signature.memories, op.body.block, signature.interface(hosts)
    arrays = [*(host.array for host in hosts), *map(memories.arrays.get, signature.add_locals([*op.walk()]))]
    inputs, outputs, name = signature.inputs, signature.outputs, interface.name
    if isinstance(op, channel.TaskOp):
        given = dict[SSAValue, SSAValue](zip(op.results, yielded(block), strict=True))
        inputs = {port: x for port, x in inputs.items() if any(op.is_ancestor(u.operation) for u in x.uses)}
        outputs = {port: given[value] for port, value in outputs.items() if value in given}
        name = signature.names.take(op.task_name.data)
    sequencing = Sequencing(memories, signature.fabric, signature.names, wiring)
    scalars: dict[str, Register] = {port.name: sequencing.register(value) for port, value in inputs.items()}
    for port, value in outputs.items():
        scalars[port.name] = sequencing.new_register(f"{port.name}_held", span_of(value.type))
    control = sequencing.block(block, copying([scalars[port.name] for port in outputs], [*outputs.values()]))
    design = ScheduledDesign(
        Interface(name, tuple(inputs), tuple(outputs), interface.arrays),
        signature.fabric,
        control,
        tuple(filter(None, arrays)),
        tuple(hosts),
        scalars,
        sequencing.registers,
        place_of(op),
    )
    check_ports(design)
    return with_iterative_units(design, spare)
