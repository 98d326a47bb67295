"""Calling a design that is an AXI4 master, from Python on the same system."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ..ir.errors import TepalError
from ..sim.benches.caller import Bus, Caller, laid_out
from ..sim.benches.host import finished
from ..sim.data.arrays import arguments, from_bits, results, words_of
from .design import Design


class _Awaited:
    """The methods of an object, as coroutines."""

    def __init__(self, plain: Any) -> None:
        self._plain = plain

    def __getattr__(self, name: str) -> Any:
        async def method(*given: Any) -> Any:
            return getattr(self._plain, name)(*given)

        return method


class Accelerator:
    """A design on a real or simulated bus.

    `bus` has `read_register(offset)`, `write_register(offset, value)`, `read_memory(address, length)` and
    `write_memory(address, data)`. `memory` is the address from which arrays are laid out, or each array's.
    """

    def __init__(self, design: Design, bus: Any, memory: int | Mapping[str, int]) -> None:
        if not design.interface.bus_bits:
            raise TepalError("an Accelerator takes a design with the interface axi-master")
        self._design = design
        self.addresses = dict(memory) if isinstance(memory, Mapping) else laid_out(design.interface, memory)
        self._caller = Caller(design.interface, cast(Bus, _Awaited(bus)), self.addresses)

    def __call__(self, data: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
        """One run. Gives the arrays that it writes and its results, keyed as `tepal.run` keys them."""
        return finished(self._run(data))

    async def _run(self, data: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
        kernel, interface, caller = self._design.kernel, self._design.interface, self._caller
        inputs = self._design.inputs(data)
        words = words_of(inputs, kernel.function)
        await caller.prepare({port.key: words[port.key][0] for port in interface.scalars})
        for port in interface.externals:
            if port.is_argument:
                await caller.write(port, next(words[key] for key in port.keys if key in words))
        await caller.start()
        types = {field.key: field.type for field in arguments(kernel.function) + results(kernel.function)}
        outputs = {key: from_bits([word], types[key], ()) for key, word in (await caller.finish()).items()}
        for port in (port for port in interface.externals if port.writes):
            patterns = await caller.read(port)
            for key in port.keys:
                flat = from_bits(patterns, types[key], (-1,))
                outputs[key] = flat.reshape(port.shape if flat.size == port.words else port.shape[:-1])
        return outputs
