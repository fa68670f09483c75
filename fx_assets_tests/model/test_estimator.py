from datetime import date

import numpy as np
import pandas as pd
import pytest

from fx_assets import calendar
from fx_assets.errors import FxError
from fx_assets.model.estimator import fit
from fx_assets.model.returns import Returns
from fx_assets_tests.model.markets import as_rates, ecb, garch_moves

BANDS = ["q01", "q05", "q95", "q99"]


def days_forecast(model, rates, currency, since):
    made = model.forecast(rates, since)
    return pd.DatetimeIndex(made.loc[made["currency"] == currency, "as_of"])


def test_every_band_in_history_is_finite_and_ordered(usd, model_2004):
    made = model_2004.forecast(usd, date(1999, 1, 1))
    assert set(made["currency"]) == set(usd.columns)
    assert np.isfinite(made.select_dtypes("number")).all(axis=None)
    assert (np.diff(made[BANDS], axis=1) > 0).all()
    assert (made["q05"] < 0).all() and (made["q95"] > 0).all()
    days = made[["as_of", "target_day"]].drop_duplicates()
    assert days["target_day"].dt.date.tolist() == [*map(calendar.next_open, days["as_of"].dt.date)]


def test_bands_as_rates_surround_the_fixing_before_easter(usd, model_2004):
    made = model_2004.forecast(usd[:"2004-04-08"], date(2004, 4, 8)).set_index("currency")
    assert set(made["target_day"]) == {pd.Timestamp("2004-04-13")}
    yen = made.loc["JPY"]
    assert yen["rate_q99"] == pytest.approx(usd.at["2004-04-08", "JPY"] * np.exp(yen["q99"] / 100))
    assert 0.5 < yen["sigma"] < 1.5


def test_a_forecast_is_the_same_whenever_it_is_made(usd, model_2004):
    on_the_day = model_2004.forecast(
        usd[:"2008-10-24"].dropna(axis=1, how="all"), date(2008, 10, 24)
    )
    later = model_2004.forecast(usd[:"2010"], date(2008, 10, 24))
    pd.testing.assert_frame_equal(on_the_day, later[later["as_of"] == "2008-10-24"], rtol=1e-12)


def test_pegs_get_narrow_bands_that_are_not_empty():
    rates = ecb("EUR")[:"2004"]
    made = fit(rates).forecast(rates, date(2004, 12, 31)).set_index("currency")
    assert rates["EEK"].nunique() == 1
    assert 0 < made.at["EEK", "q99"] < 0.02
    assert made.at["DKK", "q99"] < 0.1 < 0.8 < made.at["USD", "q99"]


@pytest.mark.filterwarnings("error")
def test_a_market_of_hard_pegs_and_one_that_breaks():
    moves = garch_moves(0, 1200)
    moves[:, 5:] = 0
    moves[900, 5] = 30
    rates = as_rates(moves)
    made = fit(rates).forecast(rates, rates.index[-1].date())
    assert made["sigma"][:5].between(0.1, 1.5).all()
    assert made["sigma"][6:].between(1e-6, 0.01).all()
    assert (made["q01"] <= made["q99"]).all()


def test_currencies_that_start_end_and_return(usd, model_2004):
    krona = days_forecast(model_2004, usd[:"2018"], "ISK", date(2008, 12, 9))
    back = usd["ISK"]["2009":].dropna().index
    assert list(krona[:2]) == [pd.Timestamp("2008-12-09"), back[60]]
    first_rupee = days_forecast(model_2004, usd[:"2009"], "INR", date(1999, 1, 1))[0]
    assert first_rupee == usd["INR"].dropna().index[60]


@pytest.mark.parametrize("whole_days", [True, False])
@pytest.mark.parametrize(("gap", "wait"), [(1, 0), (5, 0), (6, 60)])
def test_only_a_long_gap_restarts_the_warm_up(usd, model_2004, whole_days, gap, wait):
    rates = usd.iloc[:400].copy()
    rates.loc[rates.index[300 : 300 + gap], "JPY"] = np.nan
    if whole_days:
        rates = rates.dropna(subset="JPY")
    days = days_forecast(model_2004, rates, "JPY", usd.index[300].date())
    assert days.equals(usd.index[300 + gap + wait : 400])


def test_the_move_across_a_held_day_is_not_a_return(usd, model_2004):
    rates = usd.iloc[:400].drop(usd.index[398])
    jumped = rates.copy()
    jumped.iloc[-1] *= 1.5
    sigmas = [model_2004.forecast(r, usd.index[399].date())["sigma"] for r in (rates, jumped)]
    assert len(sigmas[0]) > 20 and sigmas[0].equals(sigmas[1])


def test_a_day_without_a_fixing_counts_as_closed(usd, model_2004):
    before, skipped, after = usd.index[397:400]
    rates = usd.iloc[:400].drop(skipped)[["JPY"]]
    closed = {skipped.date()}
    assert model_2004.forecast(rates[:before], before.date(), closed)["target_day"].tolist() == [
        after
    ]
    move = 100 * np.log(usd.at[after, "JPY"] / usd.at[before, "JPY"])
    assert Returns(rates[rates.index <= after], closed).pct[-1, 0] == pytest.approx(move)


@pytest.mark.parametrize("fixings", [0, 1, 60])
def test_too_few_rates(usd, model_2004, fixings):
    made = model_2004.forecast(usd.iloc[:fixings], date(1999, 1, 1))
    assert made.empty
    assert made.dtypes.equals(model_2004.forecast(usd.iloc[:61], date(1999, 1, 1)).dtypes)
    with pytest.raises(FxError, match="enough consecutive fixings"):
        fit(usd.iloc[:fixings])
