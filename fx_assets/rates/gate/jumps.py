"""The rules for one currency's rates, in the order of their days.

A jump is held until the next fixing tells a devaluation from a typing error. A much larger one is
a change of unit, or an error of unit, and only a person can tell which.
"""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from math import inf, log, sqrt
from typing import NamedTuple

from fx_assets.currencies import UNIT_CHANGE
from fx_assets.providers import Limits
from fx_assets.rates.findings import FOLLOWS, Breach

# A doubling, less what the euro itself may move. It is a jump however wild the currency is.
JUMP = 1.9
# Nearer to parity than this, an inverted rate cannot be told from a real move.
SMALLEST_INVERSION = 1.2
# An inversion is believed when undoing it leaves less than this power of the factor.
UNEXPLAINED = 0.25
# A rate that is older than this says nothing about the next.
MEMORY = timedelta(days=366)
# A jump is judged by the first of this many fixings that is not itself far off.
WITNESSES = 3
# The usual move is an average with a half-life of 21 fixings. The floor is for pegs.
DECAY, USUAL_FLOOR = 0.5 ** (1 / 21), 0.05


class Point(NamedTuple):
    day: date
    rate: float
    # Whether the rate is loaded already, or someone has accepted it.
    trusted: bool
    # The loaded rate that this one would revise, or else 0.
    stored: float = 0


def factor(rate: float, other: float) -> float:
    return max(rate / other, other / rate)


class _UsualMove:
    """A move is an absolute log change in percent, divided by the root of the fixings between."""

    def __init__(self) -> None:
        self._sum, self._weight = 0.0, 1e-12

    def learn(self, size: float, fixings: int) -> None:
        self._sum = DECAY * self._sum + 100 * log(size) / sqrt(fixings)
        self._weight = DECAY * self._weight + 1

    def largest_change(self, limits: Limits, fixings: int) -> float:
        usual = max(self._sum / self._weight, USUAL_FLOOR)
        return max(limits.extreme_move, limits.extreme_multiple * usual) * sqrt(fixings)


def _weekdays_between(first: date, last: date) -> int:
    (weeks, day), (later_weeks, later_day) = (divmod(d.toordinal() - 1, 7) for d in (first, last))
    return max(5 * (later_weeks - weeks) + later_day - day, 1)


def judge(code: str, points: Sequence[Point], limits: Limits) -> Iterator[tuple[int, Breach]]:
    """The position of each rate that is held or unusual, with the reason."""
    # The last rate that passed, and the last one in a unit that nobody has accepted.
    level = other_unit = 0.0
    breach: Breach | None = None
    passed_on, usual = date.max, _UsualMove()
    for position, point in enumerate(points):
        if position and point.day - points[position - 1].day > MEMORY:
            level = other_unit = 0
        later = points[position + 1 : position + 1 + WITNESSES]
        known = point.stored or level or _reference_for_first(point, later)
        fixings = _weekdays_between(passed_on, point.day)
        if point.trusted or not known:
            breach = None
        elif other_unit and _is_in_unit(point.rate, other_unit, known):
            breach = Breach("plausible", FOLLOWS, code, "follows a change of unit that is held")
        elif breach and breach.rule == FOLLOWS and not _is_back(point, known, passed_on):
            # A unit that has lasted gives way to a third, which may be near the first by chance.
            breach = _unit_change(code, point.rate, other_unit or known)
        else:
            largest = usual.largest_change(limits, 1 if point.stored else fixings)
            # A first rate is compared with a later one, and the move may have come after it.
            breach = _jump(code, point, known, later, largest if point.stored or level else inf)
        if breach:
            yield position, breach
        if not breach or breach.check == "unusual":
            if level and factor(point.rate, level) < UNIT_CHANGE:
                usual.learn(factor(point.rate, level), fixings)
            level, other_unit, passed_on = point.rate, 0, point.day
        else:
            level = point.stored or level
            other_unit = point.rate if breach.rule in (FOLLOWS, "unit_change") else other_unit


def _reference_for_first(point: Point, later: Sequence[Point]) -> float:
    """A first rate in the wrong unit would get every right one held, so later rates outvote it."""
    outvoted = len(later) == WITNESSES and all(
        factor(other.rate, point.rate) >= UNIT_CHANGE and factor(other.rate, later[0].rate) < JUMP
        for other in later
    )
    return later[0].rate if later and (later[0].trusted or outvoted) else 0


def _is_in_unit(rate: float, unit: float, level: float) -> bool:
    """Inflation may bring a new unit to the old level, so only a jump can lead back to that."""
    return factor(rate, unit) < max(factor(rate, level), JUMP)


def _is_back(point: Point, level: float, passed_on: date) -> bool:
    """Whether an error of unit has ended. After a year the old level proves nothing."""
    return factor(point.rate, level) < JUMP and point.day - passed_on <= MEMORY


def _change(rate: float, known: float) -> str:
    return f"by a factor of {factor(rate, known):,.2f} from {known:.12g}"


def _unit_change(code: str, rate: float, known: float) -> Breach:
    detail = f"has moved {_change(rate, known)}, as if in a new unit"
    return Breach("plausible", "unit_change", code, detail)


def _jump(
    code: str, own: Point, known: float, later: Sequence[Point], largest: float
) -> Breach | None:
    rate, size = own.rate, factor(own.rate, known)
    inverted = size >= SMALLEST_INVERSION and factor(1 / rate, known) < size**UNEXPLAINED
    if size < JUMP and 100 * log(size) <= largest and not inverted:
        return None
    if size >= UNIT_CHANGE:
        return _unit_change(code, rate, known)
    change = _change(rate, known)
    rule, how = ("inverted", "looks inverted, having moved") if inverted else ("jump", "has moved")
    for point in later:
        to_new, to_old = factor(point.rate, rate), factor(point.rate, known)
        if point.trusted or min(to_new, to_old) < UNIT_CHANGE:
            if to_new < to_old:
                return Breach("unusual", "large_move", code, f"has moved {change}, and stayed")
            return Breach("plausible", rule, code, f"{how} {change}, and the next fixing undid it")
    return Breach("plausible", rule, code, f"{how} {change}, and waits for the next fixing")
