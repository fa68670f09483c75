"""A book's risk against historical simulation and RiskMetrics, over seeded random books.

Run from the checkout: python -m benchmarks.risk [--from YEAR] [--to YEAR] [BASE ...]
With --speed [commands] [long_book] [challenge] it times the commands instead.
"""

import argparse
import sys
import tempfile
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import IMPORTS, imports, interleaved, measure, ours, report
from fx_assets.model.backtest import fixings_between, forecasts_on
from fx_assets.portfolio.book_backtest import HISTORICAL, OURS, RISKMETRICS, record
from fx_assets_tests.model import trials
from fx_assets_tests.model.markets import ecb

BOOKS, CURRENCIES_IN_A_BOOK = 40, 5
HORIZONS = (1, 5, 21, 63, 126, 260)


def books(rates, days):
    """Normal positions, long or short, in currencies that are quoted on all of the days."""
    quoted = rates.loc[days].dropna(axis=1)
    rng = np.random.default_rng(0)
    for _ in range(BOOKS):
        held = rng.choice(quoted.columns, CURRENCIES_IN_A_BOOK, replace=False)
        yield {code: 1e6 * rng.normal() * quoted[code].iloc[0] for code in held}


def compare(base, first_year, last_year):
    rates = ecb(base)[: str(last_year)]
    days = fixings_between(rates, date(first_year, 1, 1), date(last_year, 12, 31))
    forecasts = forecasts_on(rates, days)
    for horizon in HORIZONS:
        scores = [
            record(rates, forecasts, pd.DataFrame(book, [horizon]), days).scores()
            for book in books(rates, days)
        ]
        mean = sum(scores) / len(scores)
        yield {
            "base": base,
            "horizon": horizon,
            "% below HS": mean.loc[HISTORICAL, "gain_pct"],
            "% below RM": mean.loc[RISKMETRICS, "gain_pct"],
            "books ahead of RM": sum(s.loc[RISKMETRICS, "gain_pct"] > 0 for s in scores),
            "mean DM, RM": mean.loc[RISKMETRICS, "dm"],
            "over VaR95 %": mean.loc[OURS, "over_var95_pct"],
            "over VaR99 %": mean.loc[OURS, "over_var99_pct"],
            "HS": mean.loc[HISTORICAL, "over_var99_pct"],
            "RM": mean.loc[RISKMETRICS, "over_var99_pct"],
        }


def sliding():
    """How often a holding of TRY alone has passed its 95% figure at 63 fixings."""
    rates = ecb()
    days = rates["2022":].index
    made = forecasts_on(rates, days, targets=rates[["TRY"]])
    past = record(rates, made, pd.DataFrame({"TRY": 5e7}, [63]), days).scored
    for year in ("2022", "2025"):
        share = (past["loss"] > past["var95"])[year:].mean()
        print(f"TRY alone passed its 95% figure on {share:.1%} of fixings since {year}.")


def simulated():
    """Books with due days, in markets whose volatility comes in spells."""
    for longest in (21, 63, 260):
        passed = [share for seed in range(40) for share in trials.dated_books(seed, 2, longest)]
        print(f"Due within {longest} fixings: the 99% figure was passed on {np.mean(passed):.2f}%.")


def long_book(folder):
    """Lines in every current currency, due within a year."""
    rng, codes, work = np.random.default_rng(0), ecb().iloc[-1].dropna().index, []
    for count in (30, 100_000):
        due = ecb().index[-1] + pd.to_timedelta(rng.integers(1, 360, count), "D")
        amounts = rng.normal(0, 1e4, count).round(2)
        lines = pd.DataFrame({"currency": np.resize(codes, count), "amount": amounts, "due": due})
        lines.to_csv(book := Path(folder, f"{count}.csv"), index=False)
        work.append(partial(ours, f"risk {book}", FX_HOME=folder))
    short, long = (cost.seconds for cost in interleaved(work, 5))
    report("risk, 30 dated lines", short)
    report("risk, 100,000 dated lines", long, f"{long / short:.2f}x as long")


def challenge(folder):
    """The challenger is a copy of our champion, which as a user's model is called once a day."""
    (model,) = Path(folder, "mlflow").rglob("MLmodel")
    line = f"model challenge {model.parent} --trained-until {ecb().index[-121].date()}"
    taken = ours(line, FX_HOME=folder).seconds
    report("model challenge, 121 calls", taken, f"{taken / imports():.1f}x the imports")


def commands(folder):
    """A book of three currencies, and one of every current currency."""
    work = {"The four imports": partial(measure, sys.executable, "-c", IMPORTS)}
    backtest = "model backtest --to 2025-12-31"
    for codes in (["EUR", "GBP", "JPY"], ["USD", *ecb().iloc[-1].dropna().index]):
        book = Path(folder, f"{len(codes)}.csv")
        book.write_text("currency,amount\n" + "".join(f"{code},1000000\n" for code in codes))
        lines = {
            "risk": f"risk {book} --horizon 21",
            "risk --out": f"risk {book} --out {folder}/risk.html",
            "backtest of 2025": f"{backtest} --from 2025-01-01 --exposures {book}",
        }
        for what, line in lines.items():
            work[f"{what}, {len(codes)} currencies"] = partial(ours, line, FX_HOME=folder)
    long = f"{backtest} --from 2005-01-01 --exposures {folder}/3.csv"
    work["backtest of 21 years, 3 currencies"] = partial(ours, long, FX_HOME=folder)
    costs = interleaved(work.values(), 3)
    for what, cost in zip(work, costs, strict=True):
        report(what, cost.seconds, f"{cost.seconds / costs[0].seconds:.2f}x the imports")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("bases", nargs="*", default=["USD", "EUR", "GBP"])
    parser.add_argument("--from", dest="first", type=int, default=2022)
    parser.add_argument("--to", dest="last", type=int, default=ecb().index[-1].year)
    timings = {part.__name__: part for part in (commands, long_book, challenge)}
    parser.add_argument("--speed", nargs="*", choices=timings)
    asked = parser.parse_args()
    if asked.speed is not None:
        with tempfile.TemporaryDirectory() as home:
            ours("sync --offline", FX_HOME=home)
            for name in asked.speed or timings:
                timings[name](home)
    else:
        rows = [row for base in asked.bases for row in compare(base, asked.first, asked.last)]
        print(pd.DataFrame(rows).round(2).to_string(index=False))
        sliding()
        simulated()
