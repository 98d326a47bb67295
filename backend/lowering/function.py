"""A function in normal form as a design."""

from __future__ import annotations

from dataclasses import replace

from xdsl.dialects.builtin import MemRefType, ModuleOp

from ...hardware.channels import Channel, Ring, typical_ring
from ...ir.dialects import channel
from ...ir.functions import top_function
from ...passes.analysis.queries import settings_of
from ...targets.family import Fabric
from ..design import Link, ScheduledDesign
from .channels import SharedBank, Wiring
from .network import item_width, lower_network
from .tasks import Signature, lower_task


def lower(module: ModuleOp, fabric: Fabric, spare: int | None = None) -> ScheduledDesign:
    """Schedule the one function of `module`, which has been through the passes, for `fabric`.

    Iterative units may take `spare` more cycles than pipelined ones would.
    """
    function = top_function(module)
    if channel.tasks_of(function):
        return lower_network(function, fabric, spare)
    signature = Signature(function, fabric)
    arrays = [x for x in signature.keys if isinstance(x.type, MemRefType)]
    # A task that is built alone, to be measured, has its channels and shared arrays as arguments.
    channels = {
        x: Channel(name, item_width(x)) for x, name in signature.port_names.items() if x not in arrays
    }
    shared = {x: signature.port_names[x] for x in arrays if channel.SHARED in settings_of(x)}
    hosts, banks, links = [signature.host(x) for x in arrays if x not in shared], {}, []
    for memory, name in shared.items():
        array = signature.memories.add(memory, name)
        rings = [replace(bank, depth=typical_ring(array.shape, len(array.banks))) for bank in array.banks]
        banks |= {
            bank: SharedBank(ring, Ring(name, ring.depth, ring.depth))
            for bank, ring in zip(array.banks, rings, strict=True)
        }
        if len(rings) > 1 or len([*memory.uses]) > 1:  # or else it is likely to be a FIFO
            semaphores = Channel("free", 0), Channel("full", 0)
            links.append(Link(name, "buffer", 2, array.width, None, None, semaphores, tuple(rings)))
    return replace(
        lower_task(function, signature, hosts, Wiring(channels, banks), spare), channels=tuple(links)
    )
