"""A function in normal form as a design."""

from __future__ import annotations

from xdsl.dialects.builtin import MemRefType, ModuleOp

from ...hardware.channels import Channel
from ...ir.dialects import channel
from ...ir.functions import top_function
from ...passes.analysis.queries import settings_of
from ...targets.family import Fabric
from ..design import ScheduledDesign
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
    hosts = {x: signature.host(x) for x in signature.keys if isinstance(x.type, MemRefType)}
    # A task that is built alone, to be measured, has its channels and shared arrays as arguments.
    channels = {x: Channel(name, item_width(x)) for x, name in signature.port_names.items() if x not in hosts}
    shared = (host.array for memory, host in hosts.items() if channel.SHARED in settings_of(memory))
    wiring = Wiring(channels, {bank: SharedBank(bank) for array in shared for bank in array.banks})
    return lower_task(function, signature, [*hosts.values()], wiring, spare)
