"""Seeded trials of the loop on simulated markets. Tests run a few, benchmarks/loop.py many."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from fx_assets.model.drift import watch
from fx_assets.model.estimator import fit
from fx_assets.model.policy import HOLDOUT_FIXINGS
from fx_assets.model.promotion import judge
from fx_assets.model.replay import replay
from fx_assets.model.returns import Returns
from fx_assets.model.scores import QUANTILES, gain_pct, outcomes
from fx_assets.portfolio.book_backtest import record
from fx_assets_tests.model.markets import as_rates, garch_moves

TRAINED = 1500
YEAR = 256


@cache
def champion(number):
    """Fitted on a market of its own, of the same kind as those it is tried on."""
    return fit(as_rates(garch_moves([0, number], TRAINED)))


def _alarms(model, moves, start):
    rates = as_rates(moves)
    since = rates.index[start - 1].date()
    return watch(rates, model.forecast(rates, since), since).alarms


def stationary_alarms(seed, years):
    return _alarms(champion(seed), garch_moves([1, seed], TRAINED + years * YEAR), TRAINED)


def doubling_is_caught(seed):
    """Whether anything alarms in the 60 fixings after volatility doubles, a year into a reign."""
    moves = garch_moves([2, seed], 3 * YEAR + 60)
    moves[-60:] *= 2
    change = as_rates(moves).index[-60].date()
    return any(alarm.day >= change for alarm in _alarms(champion(seed // 10), moves, 2 * YEAR))


@cache
def worse_by_two_percent(number, wider):
    """The champion with its bands stretched or shrunk until its loss over 40 years is 2% higher."""
    model, rates = champion(number), as_rates(garch_moves([3, number], TRAINED + 40 * YEAR))
    returns, made = Returns(rates), model.forecast(rates, model.trained_to)

    def loss(factor):
        return outcomes(returns, made.assign(**(made[list(QUANTILES)] * factor)))["loss"].mean()

    goal = 1.02 * loss(1)
    factor = brentq(lambda f: loss(f) - goal, 1, 2 if wider else 0.5, xtol=1e-3)
    return replace(model, scale=model.scale * factor)


def worse_challenger_wins(seed):
    rates = as_rates(garch_moves([4, seed], TRAINED + HOLDOUT_FIXINGS))
    number = seed // 100
    return judge(rates, worse_by_two_percent(number, seed % 2 == 0), champion(number)).promoted


def crawling_devaluation(moves, days, changed):
    """Every currency starts to slide against the base, so the bands lean the wrong way."""
    return moves + 0.7 * np.outer(changed, moves.std(axis=0))


def news_changes_weekday(moves, days, changed):
    """The champion has learnt that Thursday and Friday are wild; now Monday and Tuesday are."""
    wild = np.where(changed, days.weekday <= 1, days.weekday >= 3)
    return moves * np.where(wild, 1.3, 0.8)[:, None]


def after_a_lasting_change(seed, change):
    """The replay to three years on, the wait for each promotion, and the third year's gain."""
    moves = garch_moves([5, seed], TRAINED + 3 * YEAR)
    days = as_rates(moves).index
    moves = change(moves, days, np.arange(len(days)) >= TRAINED)
    result = replay(as_rates(moves), days[TRAINED - 1].date(), days[-1].date())
    later = result.losses.tail(YEAR)
    promotions = [
        days.get_loc(str(attempt.as_of)) - TRAINED
        for attempt in result.attempts
        if attempt.promoted
    ]
    return result, promotions[1:], gain_pct(later["loop"], later["never_retrained"])


def dated_books(seed, books, longest):
    """The percent of days on which each random book with due days passed its 99% figure."""
    rng, rates = np.random.default_rng([6, seed]), as_rates(garch_moves([6, seed], 3000, 6))
    days = rates.index[500:]
    made = champion(0).forecast(rates, days[0].date())
    for _ in range(books):
        fixings = np.sort(rng.choice(np.arange(1, longest + 1), 4, replace=False))
        positions = pd.DataFrame(
            rng.normal(size=(4, 3)), fixings, rng.choice(rates.columns, 3, False)
        )
        past = record(rates, made, positions, days).scored
        yield 100 * (past["loss"] > past["var99"]).mean()
