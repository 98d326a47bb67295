"""A test bench's calls of the kernel: from its memory to inputs, and from outputs back to its memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument

from ...frontend.c.module import Translation
from ...frontend.c.ports import Port
from ...ir.errors import TepalError
from ...ir.functions import top_function
from ...ir.limits import MAX_MEMORY_WORDS
from ..benches.host import Outputs
from ..comparison import Output, mismatch
from ..data.arrays import Field, arguments, from_bits, output_words, results
from ..flows import approximate_outputs
from ..reference import Execution, Reference
from ..reference.runtime import BoundsFault, FaultError
from .bench import Bench
from .images import Image, Shape


@dataclass(frozen=True)
class _Object:
    """An argument or the result, in the bench's memory."""

    port: Port
    fields: Sequence[Field]
    address: int
    image: Image
    data: bytes


@dataclass(frozen=True)
class Call:
    objects: Sequence[_Object]
    inputs: dict[str, np.ndarray]  # an array of open length may be shorter than the hardware's
    reference: Execution | None  # None from the first call on that does something undefined


class Caller:
    """Where nothing gives the length of a pointer, it is as much as the reference run uses."""

    def __init__(self, module: ModuleOp, c: Translation, sizes: Mapping[str, Shape], bench: Bench) -> None:
        self._module, self._bench, self._function = module, bench, top_function(module)
        self._ports = [*c.arguments, *filter(None, [c.result])]
        fields = iter([*arguments(self._function), *results(self._function)])
        self._fields = [list(islice(fields, len(port.leaves))) for port in self._ports]
        self._approximate = approximate_outputs(module, self._function)
        self._reference: Reference | None = Reference(module)
        self._has_state = self._reference.has_state
        self.sizes = dict(sizes)  # that the hardware must have, for the calls so far
        self._growing = set[Port]()
        for port, own in zip(self._ports, self._fields, strict=True):
            if any(None in each.shape[1:] and each.key not in sizes for each in own):
                raise TepalError(
                    f"give the shape of {own[0].name} under `sizes` in the settings", port.declaration.place
                )
            if port.is_open and own[0].key not in sizes:
                self._growing.add(port)
                self._resize(port, 1)
        self.history: list[Call] = []  # the calls before this one, if a new design would have to repeat them
        self.warnings: list[str] = []
        self._count = 0

    def _resize(self, port: Port, length: int) -> None:
        for each in self._fields[self._ports.index(port)]:
            self.sizes[each.key] = (length, *(size or 0 for size in each.shape[1:]))

    def _shapes(self, at: int, length: int | None = None) -> list[Shape]:
        shapes = [
            self.sizes.get(each.key) or tuple(size or 0 for size in each.shape) for each in self._fields[at]
        ]
        return shapes if length is None else [(length, *shape[1:]) for shape in shapes]

    def _room(self, at: int, addresses: Sequence[int]) -> int:
        """How many of a port's elements lie before the next argument."""
        gaps = [each - addresses[at] for each in addresses if each > addresses[at]]
        return (
            max(min(gaps) // Image(self._ports[at], self._shapes(at, 1)).size, 1)
            if gaps
            else MAX_MEMORY_WORDS
        )

    def next(self) -> Call | None:
        if (addresses := self._bench.next_call()) is None:
            return None
        self._count += 1
        growing = [at for at, port in enumerate(self._ports) if port in self._growing]
        lengths = {at: min(self._shapes(at)[0][0], self._room(at, addresses)) for at in growing}
        while True:
            call = self._read(addresses, lengths)
            try:
                reference = self._reference and self._reference(call.inputs)
            except TepalError as error:
                if self._grow(error, lengths, addresses):
                    continue
                if self._growing or _is_assertion(error):
                    raise
                self._reference = reference = None
                unchecked = f"from call {self._count:,} on, only the bench checks the hardware"
                self.warnings.append(f"{error.place}: warning: {error.message}; {unchecked}")
            self.warnings += [
                each for each in (reference.warnings if reference else ()) if each not in self.warnings
            ]
            return Call(call.objects, call.inputs, reference)

    def _read(self, addresses: Sequence[int], lengths: Mapping[int, int]) -> Call:
        objects, inputs = list[_Object](), dict[str, np.ndarray]()
        for at, (port, fields, address) in enumerate(zip(self._ports, self._fields, addresses, strict=True)):
            image = Image(port, self._shapes(at, lengths.get(at)))
            objects.append(
                _Object(port, fields, address, image, data := self._bench.read(address, image.size))
            )
            for each, words, shape in zip(fields, image.words(data), image.shapes, strict=True):
                inputs |= {each.key: from_bits(words, each.type, shape)} if each.key.startswith("arg") else {}
        return Call(objects, inputs, None)

    def _grow(self, error: TepalError, lengths: dict[int, int], addresses: Sequence[int]) -> bool:
        """Lengthens the array that the run went past, if it may be, and takes the statics back."""
        fault = error.fault if isinstance(error, FaultError) else None
        if not isinstance(fault, BoundsFault) or not isinstance(fault.array, BlockArgument):
            return False
        key, index = f"arg{fault.array.index}", fault.indices[0]
        at = next(at for at, own in enumerate(self._fields) if any(each.key == key for each in own))
        if at not in lengths or not lengths[at] <= index < MAX_MEMORY_WORDS:
            return False
        length, room = 1 << index.bit_length(), self._room(at, addresses)
        lengths[at] = min(length, room) if index < room else length
        self._resize(self._ports[at], max(length, self._shapes(at)[0][0]))
        if self._has_state:
            self._reference = Reference(self._module)
            for earlier in self.history:
                self._reference(earlier.inputs)
        return True

    def padded(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """In the hardware's shapes."""
        found = dict(inputs)
        for key, shape in self.sizes.items():
            found[key] = np.zeros(shape, inputs[key].dtype)
            found[key][: len(inputs[key])] = inputs[key]
        return found

    def answer(self, call: Call, outputs: Outputs) -> None:
        """Holds the hardware's outputs to the reference's, gives them to the bench, and lets it go on."""
        got = {
            each.key: outputs[each.key][: int(np.prod(shape))]
            for one in call.objects
            for each, shape in zip(one.fields, one.image.shapes, strict=True)
        }
        if call.reference:
            wanted = output_words(call.reference.outputs, self._function)
            exact = (x for own in self._fields for x in own if x.key in wanted.keys() - self._approximate)
            shaped = [Output(each, call.reference.outputs[each.key].shape) for each in exact]
            if fault := mismatch(shaped, got, wanted, "the reference"):
                raise TepalError(f"in call {self._count:,}, {fault}")
        for one in call.objects:
            data = one.image.updated(one.data, [[word or 0 for word in got[each.key]] for each in one.fields])
            for start, stop in _changes(one.data, data):
                _check_apart(one, one.address + start, one.address + stop, call.objects)
                self._bench.write(one.address + start, data[start:stop])
        self.history += [call] * (self._has_state and bool(self._growing))
        self._bench.resume()


def _is_assertion(error: TepalError) -> bool:
    """Whether the program itself would have stopped there."""
    return error.message.startswith(("assertion failed: assert(", "assertion failed: the kernel calls"))


def _changes(old: bytes, new: bytes) -> Iterator[tuple[int, int]]:
    """From the first byte that differs to the last."""
    differs = np.flatnonzero(np.frombuffer(old, np.uint8) != np.frombuffer(new, np.uint8))
    if differs.size:
        yield int(differs[0]), int(differs[-1]) + 1


def _check_apart(written: _Object, start: int, stop: int, objects: Sequence[_Object]) -> None:
    for other in objects:
        is_shared = other.port.is_reference and written.port.is_reference and other is not written
        if is_shared and start < other.address + other.image.size and other.address < stop:
            names = (
                f"'{written.port.variable.name}', which overlaps '{other.port.variable.name}' in the bench"
            )
            advice = "in hardware each is a memory of its own, so pass a copy"
            raise TepalError(f"the kernel writes {names}; {advice}", written.port.declaration.place)
