"""Exact money and closes, beside CurrencyConverter in its decimal mode."""

import sys
from decimal import ROUND_HALF_UP, Decimal
from functools import partial

import duckdb
import numpy as np
import pandas as pd

import fx_assets
from benchmarks.conversion import converter
from benchmarks.measuring import IMPORTS, interleaved, measure, ours, report, timed
from fx_assets_tests.stand_in import ecb_history

CENT = Decimal("0.01")
COLUMNS = ["cents", "currency", "day"]


def invoices(size, first, last):
    """Lines that all have a rate, so that neither side can skip any."""
    rng, quotes = np.random.default_rng(size), ecb_history()
    codes = sorted(set.intersection(*(set(quotes[day]) for day in quotes if day >= first)))
    return pd.DataFrame(
        {
            "cents": rng.integers(100, 10**7, size),
            "currency": rng.choice(np.array([*codes, "EUR"], object), size),
            "day": rng.choice(pd.date_range(first, last), size),
        }
    )


def in_sql(home, frame):
    with duckdb.connect() as con:
        con.execute("SET enable_progress_bar = false").register("frame", frame)
        con.execute(
            """CREATE TABLE invoices AS SELECT (cents * 0.01)::DECIMAL(18, 2) AS amount, currency,
            day::DATE AS day FROM frame"""
        )
        con.execute(f"ATTACH '{home}/fx.duckdb' AS fx (READ_ONLY); SET search_path = 'memory,fx'")
        query = "SELECT sum(fx_money(amount, currency, 'USD', day)) FROM invoices"
        return timed(lambda: con.execute(query).fetchall(), 5)


def compare_amounts(home):
    peer = converter(decimal=True)
    history = "1999-01-04", "2026-11-23"
    for size in (1000, 1_000_000):
        frame = invoices(size, *history)
        frame["amount"] = [cents * CENT for cents in frame["cents"].tolist()]
        rows = list(zip(frame["amount"], frame["currency"], frame["day"].dt.date, strict=True))

        def convert_each(rows=rows):
            return [peer.convert(a, c, "USD", d).quantize(CENT, ROUND_HALF_UP) for a, c, d in rows]

        report(f"{size:,} exact amounts, CurrencyConverter", theirs := timed(convert_each, 3))
        in_pandas = partial(fx_assets.convert, frame, to="USD", exact=True, home=home)
        seconds = {"fx_money": in_sql(home, frame[COLUMNS]), "exact=True": timed(in_pandas, 3)}
        for way, taken in seconds.items():
            report(f"{size:,} exact amounts, {way}", taken, f"{theirs / taken:.2f}x as fast")
    ten = in_sql(home, invoices(10_000_000, *history))
    slower = f"{ten / seconds['fx_money']:.1f}x a million's time"
    report("10,000,000 exact amounts, fx_money", ten, slower)


def time_closes(home, scratch):
    """Each close is of a December that is still open, so its means cover a whole year."""
    years = iter(range(2025, 2000, -1))

    def close_with_workbook():
        year = next(years)
        return ours(f"close {year}-12 --out {scratch}/{year}.xlsx", FX_HOME=home)

    work = {
        "The four imports": partial(measure, sys.executable, "-c", IMPORTS),
        "close": lambda: ours(f"close {next(years)}-12", FX_HOME=home),
        "close --out": close_with_workbook,
    }
    costs = interleaved(work.values(), 5)
    for what, cost in zip(work, costs, strict=True):
        report(what, cost.seconds, f"{cost.seconds / costs[0].seconds:.2f}x the imports")


def compare(home, scratch):
    compare_amounts(home)
    time_closes(home, scratch)
