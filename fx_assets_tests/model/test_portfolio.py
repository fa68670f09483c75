from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fx_assets.model.backtest import forecasts_on
from fx_assets.portfolio import book_backtest
from fx_assets.portfolio.assessment import FIGURES, shares
from fx_assets.portfolio.book import Net, schedule
from fx_assets.portfolio.book_backtest import HISTORICAL, OURS, RISKMETRICS, Verdict
from fx_assets.portfolio.measures import MEASURES
from fx_assets_tests.model import trials
from fx_assets_tests.model.markets import as_rates, ecb

pytestmark = pytest.mark.filterwarnings("error")

BOOK = {"EUR": 2e6, "GBP": -5e5, "JPY": 9e7}


def flat_forecasts(rates, sigma):
    index = pd.MultiIndex.from_product([rates.index, rates.columns], names=["as_of", "currency"])
    inner, outer = sigma * MEASURES["var95"], sigma * MEASURES["var99"]
    return index.to_frame(index=False).assign(q01=-outer, q05=-inner, q95=inner, q99=outer)


def risk(rates, book, horizon=1, sigma=0.5):
    """A key of the book is a currency, or one with its due day."""
    lines = {key if isinstance(key, tuple) else (key, None): Net(n) for key, n in book.items()}
    plan = schedule(lines, horizon, rates.index[-1].date())
    found = shares(rates, flat_forecasts(rates.tail(1), sigma), plan, "XXX")
    return found.groupby("currency")[FIGURES].sum()


def record(rates, forecasts, book, horizon, days):
    return book_backtest.record(rates, forecasts, pd.DataFrame(book, [horizon]), days)


def known_market(rng, fixings=3000):
    shocks = rng.standard_normal((fixings, 4)) / np.sqrt(rng.chisquare(8, (fixings, 1)) / 6)
    return as_rates(0.5 * (0.8 * shocks[:, :1] + 0.6 * shocks[:, 1:]))


def test_the_multiples_are_those_of_students_t():
    t = stats.t(8)
    expected = [t.ppf(0.95), t.ppf(0.99), t.expect(lb=t.ppf(0.975), conditional=True)]
    assert list(MEASURES.values()) == pytest.approx(np.array(expected) / t.std())


@pytest.mark.parametrize("horizon", [1, 21])
def test_a_market_whose_truth_is_known_is_breached_as_often_as_it_should_be(horizon):
    def breaches(seed):
        rates = known_market(np.random.default_rng(seed))
        book = dict(zip(rates.columns, [1, 1, -0.5], strict=True))
        past = record(rates, flat_forecasts(rates, 0.5), book, horizon, rates.index[500:])
        return past.scores().loc[OURS]

    # Overlapping horizons leave few independent outcomes in one market, so several are pooled.
    pooled = sum(map(breaches, range(8))) / 8
    assert pooled["over_var95_pct"] == pytest.approx(5, abs=0.5 if horizon == 1 else 1.5)
    assert pooled["over_var99_pct"] == pytest.approx(1, abs=0.2 if horizon == 1 else 0.5)


@pytest.mark.parametrize("seed", range(8))
def test_any_book_has_ordered_figures_that_scale_and_shares_that_add_up(usd, seed):
    rng = np.random.default_rng(seed)
    rates = usd[: str(rng.integers(2003, 2022))].tail(600).dropna(axis=1)
    held = rng.choice(rates.columns, rng.integers(1, 15), replace=False)
    book = {code: rng.normal() * 1e6 * rates[code].iloc[-1] for code in held}
    horizon = int(rng.integers(1, 64))
    total = risk(rates, book, horizon).sum()
    assert 0 < total["var95"] < total["var99"] < total["es975"]
    doubled = {code: 2 * units for code, units in reversed(book.items())}
    assert list(risk(rates, doubled, horizon).sum()) == pytest.approx(list(2 * total))
    past = record(rates, flat_forecasts(rates.tail(9), 0.5), book, horizon, rates.index[-9:])
    assert list(past.figures.iloc[-1][list(MEASURES)]) == pytest.approx(list(total[list(MEASURES)]))


def test_a_hedge_has_a_negative_share_and_lowers_the_risk(usd):
    rates = usd[:"2021"]
    hedged = risk(rates, {"EUR": 1e6, "DKK": -5e6})["var99"]
    assert hedged["DKK"] < 0 < hedged.sum() < 0.4 * risk(rates, {"EUR": 1e6})["var99"].sum()


def test_a_holding_never_loses_more_than_it_is_worth(usd):
    held = risk(usd[:"2021"], {"TRY": 1e6}, horizon=63, sigma=40).sum()
    assert 0.9 * held["value"] < held["es975"] < held["value"]


def test_owing_a_currency_that_only_slides_is_still_a_risk():
    rates = as_rates(np.random.default_rng(0).normal(0.2, 0.01, (300, 1)))
    assert risk(rates, {"C00": -1}, horizon=63, sigma=0.2)["var95"].sum() > 0


def test_a_hard_peg_and_a_closed_position_have_figures():
    rates = ecb("EUR")["2016":"2021"]
    assert 0 < risk(rates, {"BGN": 1e6}, sigma=0.005)["var99"].sum() < 100
    assert (risk(rates, {"USD": 0.0}) == 0).all(axis=None)


def test_the_loss_is_positive_when_a_held_currency_falls(usd):
    rates, day = usd[:"2016"], pd.DatetimeIndex(["2016-06-23"])
    past = record(rates, flat_forecasts(rates.loc[day], 0.5), {"GBP": 1e6}, 2, day)
    before, after = 1e6 / rates.loc[["2016-06-23", "2016-06-27"], "GBP"]
    assert past.figures["loss"].item() == pytest.approx(before - after)
    assert before - after > 150_000


def test_the_rivals_are_the_textbook_methods(usd):
    rates = usd[:"2010"]
    past = record(rates, flat_forecasts(rates.tail(1), 0.5), BOOK, 4, rates.index[-1:])
    values = pd.Series(BOOK) / rates[list(BOOK)].iloc[-1]
    losses = -(1 / rates[list(BOOK)]).pct_change() @ values
    spread = np.sqrt((losses**2).ewm(alpha=0.06).mean().iloc[-1])
    assert past.quantiles[HISTORICAL][0, 3] == pytest.approx(2 * losses.tail(250).quantile(0.99))
    assert past.quantiles[RISKMETRICS][0, 3] == pytest.approx(2 * 2.32635 * spread, rel=1e-4)


def test_no_figure_uses_a_later_rate(usd):
    rates, cut = usd.loc[:"2005-02", list(BOOK)], date(2004, 12, 30)
    days, later = rates["2004-12":].index, rates.index.date > cut
    changed = rates.copy()
    changed[later] *= np.random.default_rng(0).uniform(0.7, 1.4, changed[later].shape)
    real, other = (record(r, forecasts_on(r, days), BOOK, 5, days) for r in (rates, changed))
    known = days.date <= cut
    for method, quantiles in real.quantiles.items():
        assert np.array_equal(quantiles[known], other.quantiles[method][known])
        assert (quantiles[~known] != other.quantiles[method][~known]).any()
    assert real.figures["es975"][known].equals(other.figures["es975"][known])


@pytest.mark.slow
def test_books_with_due_days_pass_their_99_percent_figure_once_in_a_hundred():
    passed = [share for seed in range(40) for share in trials.dated_books(seed, 2, longest=63)]
    assert 0.7 <= np.mean(passed) <= 1.4


def test_flows_that_cancel_are_at_risk_between_their_days(usd):
    rates, soon, later = usd[:"2021-03-01"], date(2021, 3, 8), date(2021, 4, 1)

    def var(book):
        return risk(rates, book, 30)["var99"].sum()

    assert var({("JPY", soon): 4e8, ("JPY", None): -4e8}) > var({("JPY", soon): -4e8}) > 0
    assert var({("JPY", soon): 4e8}) == pytest.approx(risk(rates, {"JPY": 4e8}, 5)["var99"].sum())
    spread = var({("JPY", soon): 4e8, ("JPY", later): -4e8})
    assert spread == pytest.approx(risk(rates, {"JPY": -4e8}, 23 - 5)["var99"].sum(), rel=0.1)


def test_a_backtest_closes_each_line_on_its_own_day(usd):
    rates, day = usd[:"2016"], pd.DatetimeIndex(["2016-06-22"])
    positions = pd.DataFrame({"GBP": [1e6, 0], "JPY": [0, -1e8]}, [1, 3])
    past = book_backtest.record(rates, flat_forecasts(rates.loc[day], 0.5), positions, day)
    worth = 1 / rates.loc["2016-06-22":"2016-06-27"]
    pounds, yen = worth["GBP"].iloc[0] - worth["GBP"].iloc[1], worth["JPY"].diff(3).iloc[3]
    assert past.figures["loss"].item() == pytest.approx(1e6 * pounds + 1e8 * yen)


@pytest.mark.parametrize(
    ("sigma", "horizon", "verdict"),
    [
        (0.5, 1, Verdict.HELD),
        (0.3, 1, Verdict.TOO_LOW),
        (0.9, 1, Verdict.TOO_HIGH),
        (0.5, 63, Verdict.TOO_FEW),
    ],
)
def test_a_backtest_has_a_verdict(sigma, horizon, verdict):
    rates = known_market(np.random.default_rng(0), 1000)
    past = record(rates, flat_forecasts(rates, sigma), {"C00": 1}, horizon, rates.index[500:])
    assert past.verdict == verdict


@pytest.mark.slow
def test_a_currency_that_slides_seldom_passes_its_figure(usd):
    days = usd["2022":].index
    made = forecasts_on(usd, days, targets=usd[["TRY"]])
    past = record(usd, made, {"TRY": 5e7}, 63, days).scored
    passed = past["loss"] > past["var95"]
    assert passed.mean() <= 0.12 and passed["2025":].mean() <= 0.12
