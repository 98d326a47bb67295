"""The variables that one iteration of a loop hands to the next.

Their types and ranges show only at the end of the body: `total = 0` becomes an `f32` by `total += a[i]`.
So each trial of the body starts from a guess, and the guess is widened until a trial bears it out.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from xdsl.ir import Attribute, SSAValue

from ....ir.limits import MAX_INTEGER_WIDTH, MAX_MEMORY_WORDS
from ....ir.spans import Span, hull, linear_span, signed_width
from ...names import give_name
from ..builder import Builder
from ..scalars import ranges
from ..scalars.conversions import carrier, cast, require_within, resize
from ..scalars.ranges import Form
from ..types import BOOL, INT, Kind, Type
from ..values import UNREAD, Mixed, Number, Unusable, Value, Variables, alternatives, is_same, scalar_type
from .branches import RESULT
from .layouts import Layout, Part, Role, assemble, layout_of, split

SET_INSIDE = Unusable("is set in a loop, and may have no value here; give it one before the loop")

_UNCHANGED = Span(0, 0)  # as what an iteration adds
_GUESSES = 4  # at the range of an `int`, before it is given all the bits that it may need
# A sum of 64-bit words gets this many more bits than a word, when their number is not known.
_HEADROOM, _WIDEST_TERM = 32, 66

_Key = tuple[str, Part]


@dataclass
class _Slot:
    """The guess for one part of a variable.

    An iteration adds at most `step` to an `int`; or else leaves it within `reach`. With neither, it may be
    any value of the loop's width, and the software run stops at one that is wider.
    """

    is_kept: bool  # no iteration changes it, so it need not be carried
    constant: Value = UNREAD  # that it is kept at, if it has no value before the loop
    is_natural: bool = True  # never negative
    step: Span | None = _UNCHANGED
    reach: Span | None = None
    left: Span | None = None  # by the last trial
    guesses: int = 0


@dataclass
class Carried:
    """What the trials of one loop have shown."""

    layouts: dict[str, Layout | Unusable] = field(default_factory=dict)
    slots: dict[_Key, _Slot] = field(default_factory=dict)
    width: int = INT.width
    has_grown: bool = False  # whether `width` allows for growth by a factor


class Trial:
    """One translation of a loop's body. `trips` bounds its iterations, if they are counted."""

    def __init__(
        self, b: Builder, carried: Carried, names: Collection[str], before: Variables, trips: Span | None
    ) -> None:
        self.has_held = False
        self._b, self._carried, self._trips = b, carried, trips
        self._layouts: dict[str, Layout] = {}
        self._lost: Variables = {}
        self._entry: dict[_Key, Value] = {}
        for name in dict.fromkeys([*names, *carried.layouts]):
            value = before.get(name, UNREAD if name.startswith(RESULT) else SET_INSIDE)
            if isinstance(layout := self._widened(name, value), Unusable):
                self._lost[name] = layout
            else:
                self._layouts[name] = layout
                self._entry |= self._split(name, value)
        for key in self._entry:
            self._slot(key)
        self._slots = {key: slot for key, slot in carried.slots.items() if key[0] in self._layouts}
        self._start = {
            key: self._entry.get(key, slot.constant) for key, slot in self._slots.items() if slot.is_kept
        }
        self._bounds = {key: self._guess(key) for key, slot in self._slots.items() if not slot.is_kept}
        self._forms: dict[_Key, Form] = {}
        self._given: Variables = {}
        self._end: Variables = {}
        self._left: dict[_Key, Span] = {}

    @property
    def types(self) -> list[Attribute]:
        return [carrier(part.type, bounds) for (_, part), bounds in self._bounds.items()]

    def enter(self) -> list[SSAValue]:
        """What the first iteration is given."""
        return self._send(self._entry)

    def receive(self, values: Sequence[SSAValue]) -> Variables:
        """The variables at the start of an iteration."""
        for key, bounds in self._bounds.items():
            self._b.carried.update(self._forms.setdefault(key, ranges.between(*bounds)).terms)
        self._given = self._variables(values, self._forms, self._start)
        return self._given

    def hand_on(self, end: Variables) -> list[SSAValue] | None:
        """What the next iteration is given; None if the guess was wrong, which widens it."""
        names = dict.fromkeys(
            [*self._layouts, *(x for x in end if x.startswith(RESULT) and x not in self._lost)]
        )
        self._end = {name: end[name] for name in names if end[name] is not UNREAD}
        # A delay line would take a trial for each of its variables, were what one learns not passed down it.
        starts = {id(value): name for name, value in self._given.items() if isinstance(value, Number | Mixed)}
        copies = {name: starts[id(value)] for name, value in self._end.items() if id(value) in starts}
        if [x for x, value in self._end.items() if self._widened(x, value) != self._layouts.get(x)]:
            for name in _downstream(copies):
                self._widened(name, self._carried.layouts[copies[name]])
            return None
        parts = {key: x for name, value in self._end.items() for key, x in self._split(name, value).items()}
        if [key for key, value in parts.items() if not self._holds(key, value)]:
            for name in _downstream(copies):
                self._follow(name, copies[name])
            return None
        for key, value in parts.items():
            if key in self._bounds and key[1].type.is_int and self._is_checked(key):
                bits = signed_width(*self._bounds[key])
                message = (
                    f"'{key[0]}' needs more than {bits} bits; mask it in the loop, or cast it to a wider type"
                )
                require_within(self._b, value, self._bounds[key], message)
        self.has_held = True
        return self._send(parts)

    def leave(self, values: Sequence[SSAValue]) -> Variables:
        """The variables after the loop."""
        variables = self._variables(
            values, {key: self._final(key) for key in self._bounds}, dict(self._start)
        )
        if self._trips and self._trips[0]:  # then only the types that an iteration leaves remain
            for name, end in self._end.items():
                types, value = set(map(scalar_type, alternatives(end))), variables[name]
                if isinstance(value, Mixed) and scalar_type(value.main) in types:
                    cases = {type: case for type, case in value.cases.items() if type in types}
                    variables[name] = Mixed(value.main, cases) if cases else value.main
        return variables

    def _widened(self, name: str, value: Value) -> Layout | Unusable:
        """The variable's layout, made to hold `value` too."""
        layouts, slots = self._carried.layouts, self._carried.slots
        if value is UNREAD:
            return layouts[name]
        wider = layout_of([layouts.get(name, UNREAD), value])
        if isinstance(old := layouts.get(name), Layout) and isinstance(wider, Layout):
            if wider.has_types_of(old):
                return old
            for key in [key for key in slots if key[0] == name]:
                del slots[key]
        layouts[name] = wider
        return wider

    def _split(self, name: str, value: Value) -> dict[_Key, Value]:
        return {(name, part): x for part, x in split(self._b, value, self._layouts[name]).items()}

    def _slot(self, key: _Key) -> _Slot:
        return self._carried.slots.setdefault(key, _Slot(is_kept=key[1].role is Role.CASE))

    def _guess(self, key: _Key) -> Span:
        """The range of a part at the start of any iteration, and after the last."""
        slot, type = self._slots[key], key[1].type
        if type.kind is not Kind.INTEGER:
            return type.ends
        entry = self._b.bounds(self._entry.get(key, 0))
        slot.is_natural &= entry[0] >= 0
        if type.is_int:
            if slot.step == _UNCHANGED:
                return entry
            if slot.step and (summed := self._summed(entry, slot.step)):
                return summed
            slot.step = None
            if slot.reach:
                return entry | slot.reach
            type = Type(Kind.INTEGER, max(self._carried.width, signed_width(*entry)))
        return Span(0, type.ends.high) if slot.is_natural else type.ends

    def _summed(self, entry: Span, step: Span) -> Span | None:
        """Where the steps can lead. A count of trips that only a type bounds justifies no wider hardware."""
        if self._trips is None:
            return None
        most = self._trips[1]
        summed = linear_span(0, [(entry, 1), (step, most)])
        is_sized = most <= MAX_MEMORY_WORDS and signed_width(*summed) < MAX_INTEGER_WIDTH
        return summed if is_sized or INT.holds(*summed) else None

    def _is_checked(self, key: _Key) -> bool:
        return self._slots[key].step is None and self._slots[key].reach is None

    def _holds(self, key: _Key, value: Value) -> bool:
        """Whether the guess allows an iteration to leave `value`. If not, it is widened."""
        slot, type = self._slot(key), key[1].type
        if key not in self._slots:
            slot.constant = UNREAD if isinstance(value, Number) else value
            slot.is_kept &= slot.constant is not UNREAD
            return False
        if slot.is_kept:
            start = self._start[key]
            slot.is_kept = is_same(value, start) or (
                isinstance(start, Number) and getattr(value, "value", 0) is start.value
            )
            return slot.is_kept
        if type.kind is not Kind.INTEGER:
            return True
        left = self._left[key] = self._b.bounds(value)
        slot.is_natural &= left[0] >= 0
        if not type.is_int:
            return self._bounds[key].holds(left)
        added = self._b.facts.bounds(cast(self._b, value, type).form - self._forms[key])
        if self._is_checked(key):
            return (left[0] >= 0 or self._bounds[key][0] < 0) and self._is_wide_enough(key, left, added)
        if slot.step.holds(added) if slot.step else self._bounds[key].holds(left):
            return True
        self._guess_again(key, left, added)
        return False

    def _guess_again(self, key: _Key, left: Span, added: Span) -> None:
        """A sum at first, if it may be one; then the range that it was left in; at last the loop's width."""
        carried, slot = self._carried, self._slots[key]
        is_large = signed_width(*added) >= INT.width
        if slot.guesses == 0 and is_large and not INT.holds(*left) and signed_width(*added) <= _WIDEST_TERM:
            carried.width = max(carried.width, min(signed_width(*left) + _HEADROOM, MAX_INTEGER_WIDTH))
        is_settled = slot.left is not None and slot.left.holds(left)
        adds_unbounded = is_large and any(map(self._is_checked, self._bounds))
        step = slot.step | added if slot.step and key in self._entry else None
        is_sum = step and not (is_settled or adds_unbounded) and self._summed(self._bounds[key], step)
        slot.guesses += 1 if is_sum or is_settled else 2
        # What creeps up often ends where another variable began, as the ends of a binary search do.
        others = (
            self._b.bounds(x) for (_, part), x in self._entry.items() if part.type.is_int and not is_settled
        )
        reach = hull([left, *(each for each in others if signed_width(*each) < INT.width)])
        slot.step, slot.reach, slot.left = (step, None, left) if is_sum else (None, reach, left)
        if slot.guesses > _GUESSES + is_settled:
            slot.step = slot.reach = None

    def _follow(self, name: str, source: str) -> None:
        """Widens the guess for an integer that is given the value which another had."""
        part = Part((), Role.MAIN, next(iter(self._layouts[name].types), BOOL))
        key, other = (name, part), (source, part)
        if (
            key in self._bounds
            and other in self._bounds
            and not self._guess(key).holds(reach := self._guess(other))
        ):
            slot = self._slots[key]
            slot.is_natural &= reach.low >= 0
            is_checked = self._is_checked(key) or self._is_checked(other)
            slot.step, slot.reach = None, None if is_checked else reach | self._guess(key)

    def _is_wide_enough(self, key: _Key, left: Span, added: Span) -> bool:
        """What grows by a factor in each of a few iterations, as a product does, gets bits for them all."""
        carried, bits = self._carried, signed_width(*self._bounds[key])
        if carried.has_grown or self._trips is None or signed_width(*added) < bits - 1:
            return True
        entry = signed_width(*self._b.bounds(self._entry.get(key, 0)))
        needed = entry + self._trips[1] * (signed_width(*left) - bits)
        if not bits < needed <= MAX_INTEGER_WIDTH // 2:
            return True
        carried.width, carried.has_grown = needed, True
        return False

    def _final(self, key: _Key) -> Form:
        """A sum stays an offset from where it began, for the loop around this one."""
        slot, bounds, entry = self._slots[key], self._bounds[key], self._entry.get(key, 0)
        if not key[1].type.is_int:
            return ranges.between(*bounds)
        low, high = self._b.bounds(entry) | self._left.get(key, self._b.bounds(entry))
        if slot.step and self._trips and isinstance(entry, Number):
            return entry.form + ranges.between(*(self._trips[1] * end for end in slot.step))
        return ranges.between(max(low, bounds[0]), min(high, bounds[1]))

    def _send(self, parts: dict[_Key, Value]) -> list[SSAValue]:
        numbers = (cast(self._b, parts.get(key, 0), key[1].type) for key in self._bounds)
        return [resize(self._b, *each) for each in zip(numbers, self.types, strict=True)]

    def _variables(
        self, values: Sequence[SSAValue], forms: dict[_Key, Form], parts: dict[_Key, Value]
    ) -> Variables:
        for (name, part), value in zip(self._bounds, values, strict=True):
            give_name(value, part.name(name))
            parts[name, part] = self._b.number(part.type, value, forms[name, part])
        by_name: dict[str, dict[Part, Value]] = {name: {} for name in self._layouts}
        for (name, part), value in parts.items():
            by_name[name] |= {} if value is UNREAD else {part: value}
        found = {
            name: assemble(self._layouts[name], each) if each else UNREAD for name, each in by_name.items()
        }
        return self._lost | found


def _downstream(copies: Mapping[str, str]) -> list[str]:
    """The variables that copy others, each after the one that it copies, but for rings."""
    order: dict[str, None] = {}
    for name in copies:
        chain: dict[str, None] = {}
        while name in copies and name not in order and name not in chain:
            chain[name], name = None, copies[name]
        order |= dict.fromkeys(reversed(chain))
    return list(order)
