"""The function's memories as arrays of banks, and the logic behind their host ports."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, StringAttr
from xdsl.ir import SSAValue
from xdsl.traits import SymbolTable

from ...hardware.area.memories import write_ports
from ...hardware.arithmetic import floor_divide
from ...hardware.graph import BIT, Graph, Kind, Node, Span
from ...hardware.names import Names
from ...hardware.scheduling.problem import Order, Problem, Timing
from ...hardware.scheduling.schedule import pipeline, timing_of
from ...hardware.schemes import Scheme, SchemeKind
from ...hardware.selection import selected
from ...hardware.storage import Array, Bank, RamKind, bank_depth, merged_dimensions
from ...ir import marks
from ...ir.constants import dense_bits
from ...ir.dialects import memref
from ...ir.errors import TepalError
from ...ir.types import bit_width, element_type
from ...passes.analysis.diagonals import diagonal_place
from ...passes.analysis.linear import Linear
from ...passes.analysis.memories import scheme_of
from ...passes.analysis.queries import dimensions_of, flat_index, settings_of
from ...targets.family import Fabric
from ..design import HostLogic, ScheduledDesign
from ..interface import ArrayPort, places


@dataclass(frozen=True, eq=False, kw_only=True)
class Crossbar(Bank):
    """The banks of a scheme, seen as one memory whose addresses are row-major positions.

    On diagonals, an address is instead the bank's number above the address in it: that takes no division.
    """

    shape: tuple[int, ...]
    scheme: Scheme
    banks: tuple[Bank, ...]

    def locate(self, address: Node) -> tuple[Node, Node]:
        """The number of the bank, and the address in it."""
        if self.scheme.kind is not SchemeKind.DIAGONAL:
            return _located(self.scheme, self.depth, address)
        width = self.banks[0].address_width
        return (address >> width).within(0, len(self.banks) - 1), address.wrap(width)


def address_of(
    indices: Sequence[Linear], array: Array, bank: Bank, form: Callable[[Linear, int], Node]
) -> Node:
    """`form` builds so many low bits of an index."""
    if not (isinstance(bank, Crossbar) and bank.scheme.kind is SchemeKind.DIAGONAL):
        return form(flat_index(indices, array.bank_shape), bank.address_width).wrap(bank.address_width)
    number, address = diagonal_place(indices, bank.shape, bank.scheme)
    bits, width = (len(bank.banks) - 1).bit_length(), bank.banks[0].address_width
    return form(number, bits).wrap(bits).append(form(address, width), width)


class Memories:
    """Where each memref value lives. A `memref.subview` is a bank: its strides are the array's factors."""

    def __init__(self) -> None:
        self.arrays: dict[SSAValue, Array] = {}
        self._banks: dict[SSAValue, tuple[Array, Bank]] = {}
        self._names = Names()  # bank 0 of `a` is not the array `a_0`

    def add(self, root: SSAValue, name: str) -> Array:
        shape, width = dimensions_of(root), bit_width(element_type(root.type))
        views = [use.operation for use in root.uses if isinstance(use.operation, memref.SubviewOp)]
        factors = tuple(views[0].static_strides.get_values()) if views else (1,) * len(shape)
        whole = Array(name, shape, width, factors, ())
        if scheme := scheme_of(root):
            factors = (*factors[:-1], scheme.count(prod(shape)))
        shares, depth = _shares(_contents(root), shape, factors, scheme), bank_depth(shape, factors, scheme)
        banks: dict[tuple[int, ...], Bank] = {}
        for index, share in zip(product(*map(range, factors)), shares, strict=True):
            stem = "_".join([name, *(str(n) for n, f in zip(index, factors, strict=True) if f > 1)])
            banks[index] = Bank(self._names.take(stem), name, depth, width, tuple(share), _kind_of(root))
        array = self.arrays[root] = Array(name, shape, width, factors, tuple(banks.values()), scheme)
        self._banks[root] = (array, array.banks[0])
        if scheme:
            self._banks[root] = (
                whole,
                Crossbar(name, name, prod(shape), width, shape=shape, scheme=scheme, banks=array.banks),
            )
        self._banks |= {
            view.result: (array, banks[tuple(view.static_offsets.get_values())]) for view in views
        }
        return array

    def __getitem__(self, memory: SSAValue) -> tuple[Array, Bank]:
        return self._banks[memory]


def _kind_of(root: SSAValue) -> RamKind | None:
    asked = settings_of(root).get(marks.STORAGE)
    return next((kind for kind in RamKind if asked == StringAttr(kind.value)), None)


def check_ports(design: ScheduledDesign) -> None:
    """Refuses a pipeline that writes a bank more often in a cycle than the kind of RAM asked for allows."""
    family = design.fabric.family
    for user in (*design.pipelines, *design.hosts):
        for bank in (node.parameter for node in user.schedule.slots if node.kind is Kind.STORE):
            if bank.kind and not write_ports(bank.kind, family.rams):
                message = f"'{bank.array}' cannot be {bank.kind.value}: {family.name} has none to write to"
                raise TepalError(
                    f"{message}; use {RamKind.BLOCK.value}, or leave its storage open", design.place
                )
    for each in design.pipelines:
        ports: dict[Bank, set[int]] = {}
        for node, slot in each.schedule.slots.items():
            if node.kind is Kind.STORE:
                ports.setdefault(node.parameter, set()).add(slot)
        for bank, used in ports.items():
            if bank.kind and len(used) > (most := write_ports(bank.kind, family.rams)):
                raise TepalError(
                    f"'{bank.array}' cannot be {bank.kind.value}: this code writes {len(used)} words of one "
                    f"bank in a cycle, and {bank.kind.value} on {family.name} takes {most}; use "
                    f"{RamKind.BLOCK.value}, or give the array banks that part the stores",
                    each.place,
                )


def _contents(root: SSAValue) -> list[int]:
    source = root.owner
    table = (
        SymbolTable.lookup_symbol(source, source.name_) if isinstance(source, memref.GetGlobalOp) else None
    )
    data = table.initial_value if isinstance(table, memref.GlobalOp) else None
    return dense_bits(data) if isinstance(data, DenseIntOrFPElementsAttr) else []


def _shares(
    contents: Sequence[int], shape: tuple[int, ...], factors: tuple[int, ...], scheme: Scheme | None
) -> list[list[int]]:
    """Each bank's part of an array's initial contents; empty for zeros."""
    if not any(contents):
        return [[]] * prod(factors)
    shares = [[0] * bank_depth(shape, factors, scheme) for _ in range(prod(factors))]
    for (bank, at), word in zip(places(shape, factors, scheme), contents, strict=True):
        shares[bank][at] = word
    return shares


def host(array: Array, name: str, keys: tuple[str, ...], fabric: Fabric) -> HostLogic:
    port, graph = ArrayPort(name, keys, array.shape, array.width, latency=0), Graph()
    flat = graph.input("addr", Span.bits(port.address_width))
    wanted = graph.input("en", BIT) & (flat < port.words)
    writing, data = graph.input("we", BIT), graph.input("wdata", Span.bits(array.width))
    digits, address = _locate(flat.within(0, max(port.words - 1, 0)), array)
    loads, orders = [], []
    for bank, index in zip(array.banks, product(*(range(count) for _, count in digits)), strict=True):
        here = graph.all(digit.eq(at) for (digit, _), at in zip(digits, index, strict=True))
        loads.append(graph.intern(Kind.LOAD, (address,), Span.bits(array.width), bank))
        store = graph.effect(Kind.STORE, (address, data, wanted & writing & here), bank)
        orders += [Order(store, loads[-1], 1), Order(loads[-1], store, 1)]
    for digit, count in reversed(digits):
        loads = [
            selected(digit, dict(enumerate(loads[at : at + count]))) for at in range(0, len(loads), count)
        ]
    reading = wanted & ~writing
    graph.effect(Kind.OUTPUT, (reading.mux(loads[0], 0),), "rdata")
    graph.effect(Kind.OUTPUT, (reading,), "rvalid")

    def registered(node: Node) -> Timing:
        """The ports take a cycle each way, which leaves the user's logic the whole of its own."""
        return Timing(fabric.budget) if node.kind in (Kind.INPUT, Kind.OUTPUT) else timing_of(node, fabric)

    schedule = pipeline(Problem(graph, orders, fabric, registered)).schedule
    return HostLogic(replace(port, latency=schedule.latency), array, schedule)


def _locate(flat: Node, array: Array) -> tuple[list[tuple[Node, int]], Node]:
    """The bank of a row-major position, as digits with their radices, and the address within the bank."""
    if array.scheme:
        bank, address = _located(array.scheme, prod(array.shape), flat)
        return [(bank, len(array.banks))], address
    digits, address, pitch = [], flat.graph.node(0), 1
    for size, factor in reversed(merged_dimensions(array.shape, array.factors)):
        flat, index = _divmod(flat, max(size, 1))
        position, bank = _divmod(index, factor)
        digits.insert(0, (bank, factor))
        address, pitch = address + position * pitch, pitch * -(-size // factor)
    return digits, address.within(0, max(pitch - 1, 0))


def _located(scheme: Scheme, words: int, position: Node) -> tuple[Node, Node]:
    bank, address = scheme.locate(position, words, _divmod)
    return bank.within(0, scheme.count(words) - 1), address.within(0, scheme.depth(words) - 1)


def _divmod(value: Node, divisor: int) -> tuple[Node, Node]:
    quotient = floor_divide(value, divisor)
    if divisor & (divisor - 1) == 0:
        return quotient, value & (divisor - 1)
    return quotient, (value - quotient * divisor).within(0, divisor - 1)
