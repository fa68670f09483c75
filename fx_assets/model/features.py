"""What the model sees. Returns are measured in each currency's own unit, so one model fits all."""

import numpy as np

from fx_assets.model.returns import Floats, Mask, Returns, ewma

# In units. One devaluation must not set a currency's trend, or its weekday habit, for months.
LARGEST_SIGNED, LARGEST_SURPRISE = 6, 4
THURSDAY, FRIDAY = 3, 4


def unit(returns: Returns) -> Floats:
    """The size of return in which features and targets are measured."""
    return returns.size(21)


def _weekday_habit(returns: Returns) -> Floats:
    """How much more than usual a currency moves on the target's weekday: its own news has one."""
    surprise = np.full_like(returns.pct, np.nan)
    surprise[1:] = np.minimum(np.abs(returns.pct[1:]) / unit(returns)[:-1], LARGEST_SURPRISE)
    usual = ewma(surprise, 500)
    habit = usual.copy()
    for weekday in range(5):
        fixed, targeted = returns.days.weekday == weekday, returns.target_days.weekday == weekday
        habit[targeted] = ewma(np.where(fixed[:, None], surprise, np.nan), 500)[targeted]
    # The 0.2 keeps the ratio of a peg, which hardly moves on any day, near one.
    return np.nan_to_num(np.log((habit + 0.2) / (usual + 0.2)))


def _of_the_currency(returns: Returns) -> list[Floats]:
    size = unit(returns)
    signed = np.clip(returns.pct / size, -LARGEST_SIGNED, LARGEST_SIGNED)
    trends = [ewma(signed, half_life) for half_life in (5, 21)]
    # A mean of square roots barely notices one jump, so it tells a jump from a turbulent spell.
    robust_size = np.maximum(ewma(np.sqrt(np.abs(returns.pct)), 10) ** 2, 0.003)
    return [
        np.log(size),
        *(np.log(returns.size(half_life) / size) for half_life in (2, 5, 63, 250)),
        np.log(returns.riskmetrics() / size),
        np.log(robust_size / size),
        np.log(returns.rms(250) / returns.size(250)),
        *trends,
        *(np.abs(trend) for trend in trends),
        _weekday_habit(returns),
    ]


def _of_the_day(returns: Returns) -> list[Floats | Mask]:
    """Rates are fixed at 14:15 in Frankfurt, so American news lands in the following fixing."""
    day, target = returns.days, returns.target_days
    start, end = day.to_numpy("datetime64[D]"), target.to_numpy("datetime64[D]")
    after_payrolls = (day.weekday == FRIDAY) & (day.day <= 7)
    # The Fed's quarterly meeting mostly ends on the third Wednesday; the SNB's is the day after.
    after_fed = (target.weekday == THURSDAY) & (target.month % 3 == 0)
    after_fed &= (target.day >= 15) & (target.day <= 22)
    return [
        (end - start).astype(int) > 2,
        np.log(np.maximum(np.busday_count(start, end), 1)),
        target.weekday >= THURSDAY,
        after_payrolls,
        after_fed,
        (target.month == 12) & (target.day >= 23),
        (target.month == 1) & (target.day <= 5),
    ]


def features(returns: Returns, wanted: Mask) -> Floats:
    """A row for each wanted day and currency, in the order of `np.nonzero(wanted)`."""
    rows = np.nonzero(wanted)[0]
    return np.column_stack(
        [x[wanted] for x in _of_the_currency(returns)] + [x[rows] for x in _of_the_day(returns)]
    )
