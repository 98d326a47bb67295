"""A function in normal form as a design."""

from __future__ import annotations

from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import SSAValue

from ...hardware.arithmetic import span_of
from ...hardware.names import Names
from ...hardware.storage import Register
from ...ir.dialects import memref
from ...ir.errors import place_of
from ...ir.functions import top_function
from ...ir.types import bit_width
from ...passes.analysis.queries import yielded
from ...targets.family import Fabric
from ..design import ScheduledDesign
from ..interface import Interface, ScalarPort
from .arrays import Memories, check_ports, host
from .control import Sequencing, copying
from .iterating import with_iterative_units

_HOST_PORTS = ("_en", "_we", "_addr", "_wdata", "_rdata", "_rvalid")


def lower(module: ModuleOp, fabric: Fabric, spare: int | None = None) -> ScheduledDesign:
    """Schedule the one function of `module`, which has been through the passes, for `fabric`.

    Iterative units may take `spare` more cycles than pipelined ones would.
    """
    function = top_function(module)
    block, names, memories = function.body.block, Names(), Memories()
    arguments = {f"arg{at}": value for at, value in enumerate(block.args)}
    results = {f"result{at}": value for at, value in enumerate(yielded(block))}
    keys: dict[SSAValue, tuple[str, ...]] = {}
    for key, value in (arguments | results).items():
        if isinstance(value.type, MemRefType):
            keys[value] = (*keys.get(value, ()), key)
    scalar_results = {key: value for key, value in results.items() if value not in keys}
    outputs = tuple(ScalarPort(names.take(key), key, bit_width(v.type)) for key, v in scalar_results.items())
    inputs = tuple(
        ScalarPort(names.take(value.name_hint or key), key, bit_width(value.type))
        for key, value in arguments.items()
        if value not in keys
    )
    hosts = []
    for value, (key, *others) in keys.items():
        name = names.take((key in arguments and value.name_hint) or key, _HOST_PORTS)
        hosts.append(host(memories.add(value, name), name, (key, *others), fabric))
    for op in function.walk():
        if isinstance(op, memref.AllocOp | memref.AllocaOp | memref.GetGlobalOp) and op.memref not in keys:
            table = op.name_.string_value() if isinstance(op, memref.GetGlobalOp) else None
            memories.add(op.memref, names.take(table or op.memref.name_hint or "local"))

    sequencing = Sequencing(memories, fabric, names)
    scalars: dict[str, Register] = {port.name: sequencing.register(arguments[port.key]) for port in inputs}
    for port in outputs:
        scalars[port.name] = sequencing.new_register(f"{port.name}_held", span_of(results[port.key].type))
    control = sequencing.block(
        block, copying([scalars[p.name] for p in outputs], list(scalar_results.values()))
    )
    interface = Interface(Names().take(function.sym_name.data), inputs, outputs, tuple(h.port for h in hosts))
    arrays = tuple(memories.arrays.values())
    design = ScheduledDesign(
        interface, fabric, control, arrays, tuple(hosts), scalars, sequencing.registers, place_of(function)
    )
    check_ports(design)
    return with_iterative_units(design, spare)
