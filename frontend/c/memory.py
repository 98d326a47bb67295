"""Loads and stores through addresses, whatever the types of the objects behind them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import gcd

from xdsl.dialects.builtin import IntegerType

from ...ir.dialects import arith
from ...ir.types import INDEX
from ...passes.analysis.linear import Linear
from .builder import FALSE, TRUE, Known, Term, known
from .objects import ZERO, Part, Position, Reach, Variable
from .storage import OFFSET, TAG, TAG_TYPE, Storage
from .types import Arithmetic, Float, Integer, Opaque, Pointer, Type
from .values import Address, Number

_AS_NUMBER = "this uses a pointer as a number, or a union to hold one; keep an index in its place"


@dataclass(frozen=True)
class _Piece:
    """`width` bits of a leaf, from `at.offset` on, that are those of a value from `start` on."""

    at: Position
    width: int
    start: int
    guard: Term


def address_of(variable: Variable) -> Address:
    return Address(variable.type, ((TRUE, Position(variable.root)),))


def null(type: Type) -> Address:
    return Address(type, ((TRUE, None),))


class Memory:
    def __init__(self, storage: Storage) -> None:
        self.storage, self.b = storage, storage.b

    def load(self, address: Address) -> Number | Address:
        """Of a scalar."""
        b, type = self.b, address.type
        if isinstance(type, Pointer):
            found = [case for piece in self._pointers(address) for case in self._load_pointer(piece)]
            return Address(type.target, tuple(found))
        type, total = self._arithmetic(type), None
        for guard, at in self._cases(address):
            if _is_whole(at, type):
                term = b.when(guard, partial(self.storage.load, at.part, "", at.indices), type.ir)
            else:
                term = known(0, IntegerType(type.size))
                for piece in self._pieces(at, type.size, 0, guard):
                    bits = self._shifted(
                        arith.ShLIOp, b.resize(self._read(piece), term.type), Linear(piece.start)
                    )
                    term = bits if term == known(0, term.type) else b.op(arith.OrIOp, term, bits)
                term = self._from_bits(term, type)
            total = term if total is None else b.select(guard, term, total)
        return Number(type, total or known(0, type.ir))

    def store(self, address: Address, value: Number | Address) -> None:
        """Of a scalar that has the address's type."""
        b = self.b
        if isinstance(value, Address):
            for piece in self._pointers(address):
                b.when(piece.guard, partial(self._store_pointer, piece.at, value))
            return
        for guard, at in self._cases(address):
            if _is_whole(at, value.type):
                b.when(guard, partial(self.storage.store, at.part, "", at.indices, value.term))
                continue
            whole = self._to_bits(value.term, value.type)
            for piece in self._pieces(at, value.type.size, 0, guard):
                bits = self._shifted(arith.ShRUIOp, whole, Linear(piece.start))
                b.when(piece.guard, partial(self._write, piece, b.resize(bits, IntegerType(piece.width))))

    def _arithmetic(self, type: Type) -> Arithmetic:
        if not isinstance(type, Arithmetic):
            raise self.b.error(type.refusal if isinstance(type, Opaque) else "expected a number here")
        return type

    def _cases(self, address: Address) -> Iterator[tuple[Term, Position]]:
        """Each position that is not null, with the condition for it."""
        b, size = self.b, address.type.size
        for guard, at in address.cases or [(TRUE, None)]:
            if at is None:
                b.require(b.negated(guard), "this pointer is null, or was never set")
                continue
            at = at.enclosing(size)
            if not at.part.element and not (
                at.offset.constant is not None and at.part.holds(at.offset.offset, size)
            ):
                is_inside = b.compare("ult", b.index(at.offset), max(at.part.size - size + 1, 0))
                b.require(b.select(guard, is_inside, TRUE), f"this access is outside '{at.part.name}'")
            yield guard if len(address.positions) > 1 else TRUE, at

    def _pieces(self, at: Position, width: int, start: int, guard: Term) -> Iterator[_Piece]:
        part, offset = at.part, at.offset
        if part.is_leaf:
            if offset.terms or part.holds(offset.offset, width):
                yield _Piece(at, width, start, guard)
        elif part.element:
            if not (size := part.element.size):
                raise self.b.error("the rows of this array have no constant length; subscript it as it is")
            for done, count in _chunks(offset, width, gcd(size, at.step)):
                inner = Position(part.element, (*at.indices, (offset + done) // size), (offset + done) % size)
                yield from self._pieces(inner, count, start + done, guard)
        elif not offset.terms:
            for member in part.members:
                first, last = (
                    max(offset.offset, member.offset),
                    min(offset.offset + width, member.offset + member.size),
                )
                if first < last:
                    inner = Position(member, at.indices, Linear(first - member.offset))
                    yield from self._pieces(inner, last - first, start + first - offset.offset, guard)
        else:
            step = gcd(at.step, *(bits for member in part.members for bits in (member.offset, member.size)))
            for done, count in _chunks(offset, width, step):
                for member in part.members:
                    inner = Position(member, at.indices, offset + done - member.offset)
                    is_here = self.b.compare("ult", self.b.index(inner.offset), member.size)
                    yield from self._pieces(inner, count, start + done, self.b.both(guard, is_here))

    def _to_bits(self, term: Term, type: Arithmetic) -> Term:
        if isinstance(type, Float):
            return self.b.op(arith.BitcastOp, term, to=IntegerType(type.size))
        return self.b.resize(term, IntegerType(type.size), is_signed=type.is_signed)

    def _from_bits(self, bits: Term, type: Arithmetic) -> Term:
        return (
            self.b.op(arith.BitcastOp, bits, to=type.ir)
            if isinstance(type, Float)
            else self.b.resize(bits, type.ir)
        )

    def _shifted(self, kind: type[arith.ShLIOp | arith.ShRUIOp], bits: Term, by: Linear) -> Term:
        return bits if by == ZERO else self.b.op(kind, bits, self.b.resize(self.b.index(by), bits.type))

    def _word(self, at: Position) -> Term:
        if isinstance(at.part.type, Pointer):
            raise self.b.error(_AS_NUMBER)
        return self._to_bits(self.storage.load(at.part, "", at.indices), self._arithmetic(at.part.type))

    def _read(self, piece: _Piece) -> Term:
        def read() -> Term:
            return self.b.resize(self._shifted(arith.ShRUIOp, self._word(piece.at), piece.at.offset), kind)

        kind = IntegerType(piece.width)
        return self.b.when(piece.guard, read, kind)

    def _write(self, piece: _Piece, bits: Term) -> None:
        b, at = self.b, piece.at
        if isinstance(at.part.type, Pointer):
            if bits != known(0, bits.type):
                raise b.error(_AS_NUMBER)
            return self._store_pointer(at, null(at.part.type.target))
        if piece.width < at.part.size:
            old = self._word(at)
            mask = self._shifted(arith.ShLIOp, known((1 << piece.width) - 1, old.type), at.offset)
            kept = b.op(arith.AndIOp, old, b.op(arith.XOrIOp, mask, -1))
            bits = b.op(arith.OrIOp, kept, self._shifted(arith.ShLIOp, b.resize(bits, old.type), at.offset))
        self.storage.store(at.part, "", at.indices, self._from_bits(bits, self._arithmetic(at.part.type)))

    def _pointers(self, address: Address) -> Iterator[_Piece]:
        for guard, at in self._cases(address):
            for piece in self._pieces(at, address.type.size, 0, guard):
                if not isinstance(piece.at.part.type, Pointer) or piece.width < address.type.size:
                    raise self.b.error(_AS_NUMBER)
                yield piece

    def _load_pointer(self, piece: _Piece) -> Iterator[tuple[Term, Position | None]]:
        b, storage, part = self.b, self.storage, piece.at.part
        slots: dict[str, Term] = {}

        def read(slot: str) -> Term:
            if slot not in slots:
                load = partial(storage.load, part, slot, piece.at.indices)
                slots[slot] = b.when(piece.guard, load, storage.type_of(part, slot))
            return slots[slot]

        storage.assume(part)
        targets = {None: Reach(False, 0), **part.targets} if part.owner.contents is not None else part.targets
        for target, reach in list(targets.items()):
            is_it = b.compare("eq", read(TAG), storage.lessons.tag(target)) if len(targets) > 1 else TRUE
            if (guard := b.both(piece.guard, is_it)) == FALSE:
                continue
            if target is None:
                yield guard, None
                continue
            indices = tuple(b.form(read(str(axis))) for axis in range(len(target.shape)))
            offset = b.form(read(OFFSET)) // reach.step * reach.step if reach.step else ZERO
            yield guard, Position(target, indices, offset, reach.is_flat)

    def _store_pointer(self, at: Position, pointer: Address) -> None:
        b, storage, slots = self.b, self.storage, dict[str, Term]()
        for guard, target in pointer.cases:
            self._note_target(at.part, target)
            own: dict[str, Term] = {TAG: storage.lessons.tag(target and target.part)}
            if target:
                own |= {str(axis): b.index(index) for axis, index in enumerate(target.indices)}
                own[OFFSET] = b.index(target.offset)
            slots |= {
                slot: b.select(guard, term, slots[slot]) if slot in slots else term
                for slot, term in own.items()
            }
        for slot, term in slots.items():
            storage.store(
                at.part, slot, at.indices, b.resize(term, storage.type_of(at.part, slot), is_signed=True)
            )

    def _note_target(self, pointer: Part, target: Position | None) -> None:
        part, reach = (target.part, target.reach) if target else (None, Reach(False, 0))
        earlier = pointer.targets.get(part)
        if earlier is None or earlier | reach != earlier:
            pointer.targets[part] = reach | (earlier or reach)
            self.storage.learn(pointer)
        if part and not part.owner.is_target:
            part.owner.is_target = True
            if not all(leaf.shape for leaf in part.owner.root.leaves()):
                self.storage.learn((part.owner, "home"))

    def owner_and_offset(self, address: Address, unit: int) -> tuple[Term, Term]:
        """A number for the object that `address` is in, and its distance from the start, in `unit` bits."""
        found: tuple[Term, Term] | None = None
        for guard, at in address.cases:
            owner: Term = self.storage.lessons.tag(at and at.part.owner)
            offset = self.b.index(at.from_root() // unit if at else ZERO)
            if found is not None:
                owner, offset = self.b.select(guard, owner, found[0]), self.b.select(guard, offset, found[1])
            found = owner, offset
        return found or (Known(TAG_TYPE, 0), Known(INDEX, 0))


def _is_whole(at: Position, type: Arithmetic) -> bool:
    """Whether a value of `type` is just the leaf that is here."""
    own = at.part.type
    is_alike = own == type or (isinstance(own, Integer) and own.ir == type.ir and own.size == type.size)
    return is_alike and at.offset == ZERO


def _chunks(offset: Linear, width: int, step: int) -> Iterator[tuple[int, int]]:
    """`width` bits from `offset`, cut at the multiples of `step`: the start and the length of each run."""
    done = 0
    while done < width:
        count = min(width - done, step - (offset.offset + done) % step)
        yield done, count
        done += count
