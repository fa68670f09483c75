"""The rules for a national bank's rates: they stay near the ECB's crosses, and they move.

Neither rule looks at the bank's own earlier level, so an error is held however long it lasts.
"""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from fx_assets.calendar import LONGEST_BREAK
from fx_assets.rates.findings import DOUBTFUL, FAR, FROZEN, Breach

# Of six banks' 694,047 real rates, 291 lie further outside, and none of USD, EUR, GBP or CHF.
TOLERANCE = 1.03
# A rate whose distance from the ECB changes by more than this has another cause than the last.
SAME_CAUSE = 1.1


class Answers(NamedTuple):
    """What a bank's answers show as a whole."""

    frozen: set[date]
    newest: date


def with_crosses(rates: pd.DataFrame, crosses: pd.DataFrame) -> pd.DataFrame:
    """Add the range of the ECB's crosses at its fixings before, on and after each rate's day.

    `crosses` has a row for each fixing and a column for each currency. `low` and `high` are NaN
    where the ECB lacks the pair. `is_final` says that the fixing after has come.
    """
    days, fixings = rates["as_of"].to_numpy(), crosses.index.to_numpy()
    # The last row and column are empty, and stand for a fixing or a currency that is not there.
    table = np.pad(crosses.to_numpy(float), ((0, 1), (0, 1)), constant_values=np.nan)
    columns = crosses.columns.get_indexer(pd.Index(rates["currency"]))
    fixings = np.append(fixings, np.datetime64("NaT", "ns"))
    before = np.searchsorted(fixings[:-1], days) - 1
    after = np.searchsorted(fixings[:-1], days, side="right")
    rows = np.stack([before, np.where(after - before == 2, before + 1, -1), after])
    is_near = abs(fixings[rows] - days) <= np.timedelta64(LONGEST_BREAK)
    found = table[rows, columns]
    low = np.where(is_near, found, np.inf).min(axis=0)
    high = np.where(is_near, found, 0).max(axis=0)
    return rates.assign(
        low=np.where(is_near.any(axis=0), low, np.nan),
        high=np.where(is_near.any(axis=0), high, np.nan),
        is_final=after < len(crosses),
    )


def distance(rates: pd.DataFrame) -> pd.Series:
    """Each rate as a multiple of the nearest figure in its range, which is 1 within that."""
    nearest = np.clip(rates["rate"].to_numpy(), rates["low"].to_numpy(), rates["high"].to_numpy())
    return rates["rate"] / pd.Series(nearest, rates.index)


def is_far(rates: pd.DataFrame) -> pd.Series:
    multiple = distance(rates)
    return (multiple > TOLERANCE) | (multiple < 2 - TOLERANCE)


def answers(quotes: pd.DataFrame) -> Answers:
    """A feed is frozen from the second fixing running on which every quote repeats.

    `quotes` has a row for each fixing and a column for each currency, the dollar among them.
    The dollar alone has done this twice in six banks' histories, and never with the euro.
    """
    repeats = (quotes.eq(quotes.shift()) | quotes.isna()).all(axis="columns")
    frozen = quotes.index[repeats & repeats.shift(fill_value=False)]
    return Answers({day.date() for day in frozen}, quotes.index.max().date())


def judge(rates: pd.DataFrame, answers: Answers) -> Iterator[tuple[int, Breach]]:
    """The label of each row that is held, with the reason.

    `rates` is in the order of currency and day, with its crosses. Doubtful rates in a row are
    one run, and accepting any of them releases it.
    """
    multiple, far = distance(rates).fillna(1), is_far(rates)
    doubtful = far | rates["as_of"].isin(pd.to_datetime(sorted(answers.frozen)))
    goes_on = (
        doubtful.shift(fill_value=False)
        & rates["currency"].eq(rates["currency"].shift())
        & (multiple / multiple.shift()).between(1 / SAME_CAUSE, SAME_CAUSE)
    )
    run = (~(doubtful & goes_on)).cumsum()
    released = rates["accepted"].groupby(run).transform("any")
    for label in rates.index[doubtful & ~released & ~rates["trusted"]]:
        row = rates.loc[label]
        rule, detail = FROZEN, "repeats the two fixings before, as all the bank's rates do"
        if far[label]:
            rule, detail = FAR, describe(row["rate"], row["low"], row["high"])
        if row["as_of"].date() >= answers.newest or (far[label] and not row["is_final"]):
            rule, detail = DOUBTFUL, f"{detail}, and waits for the next fixing"
        yield label, Breach("plausible", rule, row["currency"], detail)


def describe(rate: float, low: float, high: float) -> str:
    nearest = low if rate < low else high
    return f"is {rate / nearest - 1:+.1%} from the ECB's nearest cross, {nearest:.6g}"
