"""A book's lines, and for how many fixings each is at risk."""

from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from numbers import Integral
from typing import NamedTuple

import pandas as pd

from fx_assets.errors import UsageError, plain
from fx_assets.model.returns import Days, next_fixing


class Net(NamedTuple):
    # Negative if owed.
    units: float
    # How many of the user's lines they are the sum of.
    lines: int = 1


# By currency and due day, which is None for lines without one.
Book = Mapping[tuple[str, date | None], Net]
# A number of fixings, a day, or one of `PERIOD_ENDS`. None leaves it to the due days.
Horizon = int | str | date | None

# A year. Longer ones could not be scored: see docs/scores.md.
LONGEST_HORIZON = 260
# A quarter. From here on the figures have shown no skill over the usual methods.
ROUGH_HORIZON = 63
# With the number of months in each.
PERIOD_ENDS = {"month-end": 1, "quarter-end": 3}


@dataclass(frozen=True, eq=False)
class Schedule:
    """A book as seen from one fixing."""

    # `currency, due, amount`, and the number of `fixings` that the line is at risk for.
    lines: pd.DataFrame
    horizon: int
    until: date
    # Whether the horizon was left to the due days, and the last is further off than the longest.
    cut_short: bool

    def positions(self, base: str) -> pd.DataFrame:
        """As the measures take them. Money in the base cannot lose against it."""
        foreign = self.lines[self.lines["currency"] != base]
        return foreign.groupby(["fixings", "currency"])["amount"].sum().unstack(fill_value=0)


def schedule(book: Book, horizon: Horizon, as_of: date, no_fixings: Days = ()) -> Schedule:
    """A line is at risk until the fixing in force on its day, or the horizon if that is sooner.

    One that is overdue, or has no day, stays open. Any other is at risk for at least one fixing.
    """
    ahead = [next_fixing(as_of, no_fixings)]
    while len(ahead) <= LONGEST_HORIZON:
        ahead.append(next_fixing(ahead[-1], no_fixings))
    dues = {due for _, due in book if due and due >= as_of}
    distances: dict[date | None, int] = {due: max(1, bisect_right(ahead, due)) for due in dues}
    last = max(distances.values(), default=1)
    fixings = min(last, LONGEST_HORIZON) if horizon is None else _count(horizon, as_of, ahead)
    lines = pd.DataFrame(
        [
            (code, due, net.units, min(distances.get(due, fixings), fixings))
            for (code, due), net in book.items()
        ],
        columns=["currency", "due", "amount", "fixings"],
    )
    return Schedule(lines, fixings, ahead[fixings - 1], horizon is None and last > fixings)


def _count(horizon: object, as_of: date, ahead: list[date]) -> int:
    """A period's end is that of the next fixing's period, so it is never zero fixings away."""
    if isinstance(horizon, str):
        if horizon in PERIOD_ENDS:
            periods = [(day.year, (day.month - 1) // PERIOD_ENDS[horizon]) for day in ahead]
            return periods.count(periods[0])
        with suppress(ValueError):
            horizon = int(horizon) if horizon.isdecimal() else date.fromisoformat(horizon)
    if isinstance(horizon, date):
        day = horizon.date() if isinstance(horizon, datetime) else horizon
        if not ahead[0] <= day < ahead[-1]:
            raise UsageError(
                f"The horizon must be 1 to {LONGEST_HORIZON} fixings after that of {as_of}, so a "
                f"day from {ahead[0]} to {ahead[-2]}, not {day}."
            )
        return bisect_right(ahead, day)
    if not isinstance(horizon, Integral):
        raise UsageError(
            f"'{plain(horizon)}' is not a number of fixings, a day as YYYY-MM-DD, "
            f"{' or '.join(PERIOD_ENDS)}."
        )
    if not 1 <= int(horizon) <= LONGEST_HORIZON:
        raise UsageError(f"The horizon must be 1 to {LONGEST_HORIZON} fixings, not {horizon}.")
    return int(horizon)
