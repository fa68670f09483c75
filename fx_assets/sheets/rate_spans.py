"""How the rows of one pair follow each other in time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from fx_assets import calendar
from fx_assets.errors import some

_DAY = timedelta(days=1)
_GAPS_NAMED = 3


class Row(NamedTuple):
    line: int
    as_of: date
    base: str
    quote: str
    rate: Decimal
    until: date | None

    @property
    def pair(self) -> tuple[str, str]:
        """The same in either direction."""
        return min(self.base, self.quote), max(self.base, self.quote)


def until_next(rows: Sequence[Row]) -> list[Row]:
    """Each holds until its pair's next row, and the last to the end of its month."""
    following = {(row.pair, row.as_of): after for row, after in _with_next_days(rows)}
    found = []
    for row in rows:
        after = following.get((row.pair, row.as_of))
        found.append(row._replace(until=after - _DAY if after else calendar.month_end(row.as_of)))
    return found


def gaps(rows: Sequence[Row], open_days: int) -> list[str]:
    """What to say of the days between rows, if one without an end holds for `open_days`."""
    found = [
        f"{row.base}/{row.quote} from {row.as_of + open_days * _DAY} to {after - _DAY}"
        for row, after in _with_next_days(rows)
        if not row.until and (after - row.as_of).days > open_days
    ]
    if not found:
        return []
    return [
        f"A row without an end holds for {open_days} days, so the file has no rate for "
        f"{some(found, _GAPS_NAMED)}. With --until next, each holds until its pair's next row."
    ]


def _with_next_days(rows: Sequence[Row]) -> Iterator[tuple[Row, date]]:
    by_pair: dict[tuple[str, str], dict[date, Row]] = defaultdict(dict)
    for row in rows:
        by_pair[row.pair][row.as_of] = row
    for by_day in by_pair.values():
        for day, after in pairwise(sorted(by_day)):
            yield by_day[day], after
