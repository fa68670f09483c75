"""Dated amounts converted in SQL and in pandas, beside the CurrencyConverter package."""

import duckdb
import numpy as np
import pandas as pd
from currency_converter import CurrencyConverter

import fx_assets
from benchmarks.measuring import report, timed
from fx_assets_tests.stand_in import HISTORY, ecb_history


def orders(size):
    rng, codes = np.random.default_rng(size), np.array(list(ecb_history()["2026-11-23"]), object)
    return pd.DataFrame(
        {
            "amount": rng.uniform(1, 1000, size),
            "currency": rng.choice(codes, size),
            "day": pd.Timestamp("1999-01-04") + pd.to_timedelta(rng.integers(0, 10186, size), "D"),
        }
    )


def in_sql(home, frame, provider=None, macro="fx_convert"):
    with duckdb.connect() as con:
        con.execute("SET enable_progress_bar = false").register("frame", frame)
        con.execute("CREATE TABLE orders AS SELECT amount, currency, day::DATE AS day FROM frame")
        con.execute(f"ATTACH '{home}/fx.duckdb' AS fx (READ_ONLY); SET search_path = 'memory,fx'")
        named = f", provider := '{provider}'" if provider else ""
        query = f"SELECT sum({macro}(amount, currency, 'USD', day{named})) FROM orders"
        return timed(lambda: con.execute(query).fetchall(), 5)


def as_money(home, frame, provider=None):
    return in_sql(home, frame.round({"amount": 2}), provider, "fx_money")


def in_pandas(home, frame, provider=None):
    return timed(lambda: fx_assets.convert(frame, to="USD", provider=provider, home=home), 5)


def converter(**options):
    return CurrencyConverter(
        str(HISTORY),
        fallback_on_missing_rate=True,
        fallback_on_wrong_date=True,
        fallback_on_missing_rate_method="last_known",
        **options,
    )


def compare(home):
    peer = converter()
    for size in (1000, 1_000_000):
        frame = orders(size)
        rows = list(zip(frame["amount"], frame["currency"], frame["day"].dt.date, strict=True))
        theirs = timed(lambda rows=rows: [peer.convert(a, c, "USD", d) for a, c, d in rows], 3)
        report(f"{size:,} amounts, CurrencyConverter (already loaded)", theirs)
        million = {way: way(home, frame) for way in (in_sql, in_pandas)}
        for way, seconds in million.items():
            report(f"{size:,} amounts, {way.__name__}", seconds, f"{theirs / seconds:.2f}x as fast")
    frame = orders(10_000_000)
    for way, seconds in million.items():
        ten = way(home, frame)
        report(f"10,000,000 amounts, {way.__name__}", ten, f"{ten / seconds:.1f}x a million's time")
