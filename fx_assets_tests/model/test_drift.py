from datetime import date

import numpy as np
import pandas as pd
import pytest

from fx_assets.model.drift import (
    LOSING,
    SHIFTED,
    TOO_NARROW,
    TOO_WIDE,
    Alarm,
    Shock,
    situation,
    watch,
)
from fx_assets.model.policy import retraining_due
from fx_assets_tests.model import trials
from fx_assets_tests.model.markets import as_rates

SINCE = date(2004, 1, 2)
BANDS = ["q01", "q05", "q95", "q99"]


@pytest.fixture(scope="module")
def forecasts(usd, model_2004):
    return model_2004.forecast(usd, SINCE)


@pytest.fixture(scope="module")
def drift(usd, forecasts):
    return watch(usd, forecasts, SINCE)


def test_crises_alarm_and_quiet_years_do_not(drift):
    months = {f"{alarm.day:%Y-%m}" for alarm in drift.alarms if alarm.day.year < 2022}
    assert months == {"2008-10", "2014-05", "2020-03"}


def test_shocks_are_found_on_the_day(drift):
    shocks = {(str(shock.day), shock.currency): shock for shock in drift.shocks}
    assert {("2016-06-24", "GBP"), ("2018-08-10", "TRY"), ("2022-02-28", "RUB")} <= shocks.keys()
    assert shocks["2015-01-15", "CHF"].move_pct == pytest.approx(-15, abs=0.5)


@pytest.mark.parametrize("day", [date(2008, 9, 30), date(2008, 10, 30), date(2020, 3, 20)])
def test_looking_back_gives_what_was_seen_on_the_day(usd, forecasts, drift, day):
    then = watch(usd[: str(day)], forecasts[forecasts["as_of"] <= str(day)], SINCE)
    back = drift.until(day)
    pd.testing.assert_frame_equal(then.signals, back.signals)
    assert (then.alarms, then.shocks, then.lasting) == (back.alarms, back.shocks, back.lasting)


@pytest.mark.parametrize(
    ("stretch", "signals"), [(0.4, {TOO_NARROW, LOSING}), (1, set()), (2.5, {TOO_WIDE, LOSING})]
)
def test_wrong_bands_alarm_by_name(usd, forecasts, stretch, signals):
    wrong = forecasts.assign(**(forecasts[BANDS] * stretch))
    drift = watch(usd[:"2006"], wrong, date(2006, 1, 2))
    assert {alarm.signal for alarm in drift.alarms} == set(drift.lasting) == signals


def test_a_shift_outlasts_a_promotion_without_a_second_alarm(usd, forecasts, drift):
    promoted = date(2008, 10, 1)
    assert Alarm(promoted, SHIFTED) in drift.alarms

    def after(fixings):
        rates = usd.iloc[: usd.index.get_loc(str(promoted)) + 1 + fixings]
        seen = watch(rates, forecasts[:0], promoted)
        assert not seen.alarms
        return seen.lasting, retraining_due(situation(rates, seen, promoted)).trigger

    assert after(0) == after(59) == ((SHIFTED,), None)
    assert after(60) == ((SHIFTED,), "drift")
    assert after(200) == ((), None)


def test_an_alarm_soon_after_an_attempt_waits_and_is_answered_once(usd, drift):
    def due(day, last_attempt):
        return retraining_due(situation(usd[: str(day)], drift.until(day), last_attempt))

    assert due(date(2020, 3, 20), date(2020, 3, 2)).trigger is None
    assert "alarmed on 2020-03-20" in due(date(2020, 6, 1), date(2020, 3, 2)).reason
    assert due(date(2020, 6, 1), date(2020, 3, 2)).trigger == "drift"
    assert due(date(2020, 12, 1), date(2020, 6, 1)).trigger is None


def test_pegs_and_currencies_that_come_and_go_raise_no_alarm():
    # Moves of constant volatility, so that any alarm is a false one.
    rates = as_rates(np.random.default_rng(0).standard_t(6, (900, 30)) / 2)
    rates.iloc[:600, :8] = rates.iloc[650:, 8:16] = np.nan
    pegged = rates.assign(**{f"P{n}": 7.8 for n in range(30)})
    since, model = rates.index[500].date(), trials.champion(0)
    plain, drift = (watch(r, model.forecast(r, since), since) for r in (rates, pegged))
    assert drift.alarms == ()
    assert np.isfinite(drift.signals).all(axis=None)
    pd.testing.assert_frame_equal(drift.signals, plain.signals)


def test_nothing_to_watch_yet(usd):
    drift = watch(usd[:0], pd.DataFrame(), SINCE)
    assert drift.levels == {TOO_NARROW: 0, TOO_WIDE: 0, LOSING: 0, SHIFTED: 0}
    assert drift.alarms == drift.shocks == drift.lasting == ()
    assert "there are 0" in retraining_due(situation(usd[:0], None, None)).reason


def test_a_stationary_market_rarely_alarms():
    assert len(trials.stationary_alarms(0, years=20)) <= 6


def test_doubled_volatility_is_caught():
    assert sum(map(trials.doubling_is_caught, range(10))) >= 8


@pytest.mark.parametrize(("factor", "shown"), [(100, "+9,900.0%"), (0.5, "-50.0%")])
def test_a_shock_is_told_as_the_change_of_the_rate(factor, shown):
    shock = Shock(date(2020, 1, 2), "JPY", 100 * np.log(factor), sigma=1)
    assert str(shock).startswith(f"JPY {shown} on 2020-01-02")
