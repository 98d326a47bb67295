"""The errors for a budget that no design meets, which say how near one comes and what holds it back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.ir import Operation

from ..ir import marks
from ..ir.errors import Place, TepalError, place_of
from ..passes.budget.choosing import Plan
from ..targets.family import Area
from .candidates import Built, number_of


class TooLarge(TepalError):
    """Even the smallest design is beyond the limits."""

    def __init__(self, limits: Mapping[str, float], smallest: Area, place: Place | None) -> None:
        needs = ((name.upper(), getattr(smallest, name), int(limit)) for name, limit in limits.items())
        short = " and ".join(f"{n:,} {name} of {limit:,}" for name, n, limit in needs if n > limit)
        super().__init__(f"no design fits; the smallest needs {short}", place)


class TooSlow(TepalError):
    """No design meets the cycles. `least` is a forecast unless it `is_exact`."""

    def __init__(self, asked: int, least: int, is_exact: bool, cause: str, place: Place | None) -> None:
        least_is = f"the least period is {'' if is_exact else 'about '}{least:,}"
        super().__init__(f"no design takes at most {asked:,} cycles; {least_is}{cause}", place)
        self.least, self.is_exact, self.cause = least, is_exact, cause

    @staticmethod
    def by_forecast(asked: int, plan: Plan) -> TooSlow:
        shares = {nest: nest.cycles(option) for nest, option in zip(plan.nests, plan.options, strict=True)}
        slowest = max(shares, key=shares.__getitem__)
        cause = (
            f". This loop takes {round(shares[slowest]):,} of them: {plan.cause(plan.nests.index(slowest))}"
        )
        return TooSlow(asked, round(plan.cycles), False, cause, _place(slowest.loops))

    @staticmethod
    def by_design(asked: int, fastest: Built, plan: Plan | None) -> TooSlow:
        """`plan` is what the design was made of, if not of a factor."""
        design = fastest.design
        if not (slowest := max(design.pipelines, key=lambda x: fastest.shares[x.name], default=None)):
            return TooSlow(asked, fastest.period, True, "", design.place)
        took, schedule = f"takes {fastest.shares[slowest.name]:,} of them", slowest.schedule
        if not slowest.loops:
            cause = f". This code {took}: it is in no loop, so it has one unit of each kind"
            return TooSlow(asked, fastest.period, True, cause, slowest.place)
        limit, number = f" ({slowest.limit})" * bool(slowest.limit), number_of(slowest)
        causes = [f"its interval is {schedule.interval}{limit} and its depth {schedule.latency + 1}"]
        causes += [plan.cause(number)] if plan and number is not None else map(marks.note_of, slowest.loops)
        cause = f". This loop {took}: {'; '.join(filter(None, causes))}"
        return TooSlow(asked, fastest.period, True, cause, _place(slowest.loops))


def _place(loops: Sequence[Operation]) -> Place | None:
    """Of the loop that is innermost in the source."""
    return max(filter(None, map(place_of, loops)), default=None)
