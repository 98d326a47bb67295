"""What is known about integers, so that no hardware is built for a sign or an overflow that cannot occur.

Each integer has a form: a quasi-affine function of unknowns, whose own ranges are its domain. The loops and
conditions around a statement give facts about the same unknowns.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import count

import islpy as isl

Form = isl.PwAff

# Forms and facts that print longer than this are given up, which keeps isl quick.
_LONGEST_FORM = 2400
_LONGEST_FACTS = 4800

_unknowns = count()


def exactly(number: int) -> Form:
    return Form(f"{{ [({number})] }}")


def between(low: int, high: int) -> Form:
    """A new unknown."""
    name = f"x{next(_unknowns)}"
    return exactly(low) if low == high else Form(f"[{name}] -> {{ [({name})] : {low} <= {name} <= {high} }}")


def floor_quotient(form: Form, divisor: int) -> Form:
    return form.div(exactly(divisor)).floor()


def indicator(where: isl.Set) -> Form:
    """The form of a truth value."""
    return where.indicator_function().coalesce()


def is_unwieldy(form: Form) -> bool:
    return len(str(form)) > _LONGEST_FORM


@dataclass(frozen=True)
class Facts:
    known: isl.Set = field(default_factory=lambda: isl.Set("{ : }"))

    def assuming(self, more: isl.Set) -> Facts:
        known = self.known.intersect(more).coalesce()
        return self if len(str(known)) > _LONGEST_FACTS else Facts(known)

    def bounds(self, form: Form) -> tuple[int, int]:
        """The least and greatest value. In code that never runs, any answer is true."""
        here = form.intersect_params(self.known)
        low, high = here.min_val(), here.max_val()
        return (0, 0) if low.is_nan() else (int(str(low)), int(str(high)))
