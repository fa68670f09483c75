from datetime import date

import numpy as np
import pandas as pd
import pytest

from fx_assets.errors import FxError, UsageError
from fx_assets.model.backtest import backtest
from fx_assets.model.replay import replay
from fx_assets_tests.model import trials

FIRST, LAST = date(2003, 12, 1), date(2004, 2, 27)


@pytest.fixture(scope="module")
def result(usd):
    return backtest(usd, FIRST, LAST)


def test_a_row_for_each_target_day_and_currency(usd, result):
    made, days = result.forecasts, usd[str(FIRST) : str(LAST)]
    expected = set(days.stack().index)
    assert {"EUR", "HKD"} <= set(made["currency"])
    assert sorted(zip(made["target_day"], made["currency"], strict=True)) == sorted(expected)
    assert (made["model_version"] == made["target_day"].dt.year).all()
    assert result.scores["days"] == len(days)


@pytest.mark.parametrize("day", ["2003-12-31", "2004-01-02", "2004-02-10"])
def test_no_look_ahead(usd, result, day):
    changed = usd.copy()
    changed.loc[day:] *= np.random.default_rng(0).uniform(0.5, 2, changed[day:].shape)
    before, after = result.forecasts, backtest(changed, FIRST, LAST).forecasts
    made_earlier = before["target_day"] <= day
    pd.testing.assert_frame_equal(before[made_earlier], after[made_earlier], check_exact=True)
    assert (before["sigma"] != after["sigma"])[~made_earlier].all()


@pytest.mark.parametrize(
    ("run", "first", "last", "error", "words"),
    [
        (backtest, LAST, FIRST, UsageError, "before it starts"),
        (replay, LAST, FIRST, UsageError, "before it starts"),
        (backtest, date(2040, 1, 1), date.max, FxError, "No fixing is stored"),
        (backtest, date.min, LAST, FxError, "needs 1,000 fixings"),
        (replay, date.min, date(1999, 3, 1), FxError, "choose a later end"),
    ],
)
def test_ranges_that_cannot_work(usd, run, first, last, error, words):
    with pytest.raises(error, match=words):
        run(usd, first, last)


@pytest.mark.slow
def test_the_loop_learns_from_the_drift_that_set_it_off():
    result, promotions, gain = trials.after_a_lasting_change(0, trials.news_changes_weekday)
    winner = next(attempt for attempt in result.attempts[1:] if attempt.promoted)
    assert winner.trigger == "drift"
    assert not result.attempts[1].promoted, "the first challenger cannot have seen the change"
    assert 120 < promotions[0] < 250
    assert gain > 10
    until_then = result.losses[: str(winner.as_of)]
    assert until_then["loop"].equals(until_then["never_retrained"])


@pytest.mark.slow
def test_skill_and_tails_from_2005_to_2021(usd):
    scores = backtest(usd, date(2005, 1, 1), date(2021, 12, 31)).scores
    assert scores["skill_pct"] > 2.4
    assert 0.8 < scores["below_q01_pct"] < 1.4
    assert 0.8 < scores["above_q99_pct"] < 1.4


@pytest.mark.slow
def test_replay_from_2005_to_2021(usd):
    result = replay(usd, date(2005, 1, 1), date(2021, 12, 31))
    assert {"2008-10", "2020-03"} <= {f"{alarm.day:%Y-%m}" for alarm in result.alarms}
    assert len(result.alarms) <= 0.3 * 17
    rows = usd.index.get_indexer(pd.DatetimeIndex([a.as_of for a in result.attempts]))
    assert (np.diff(rows).min(), np.diff(rows).max()) == (60, 250)
    assert result.gain_pct > 0.5
