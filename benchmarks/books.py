"""Exact money in SQL, and a converted workbook, beside CurrencyConverter in its decimal mode."""

import sys
from decimal import ROUND_HALF_UP, Decimal

import duckdb
import numpy as np
import pandas as pd
import xlsxwriter

from benchmarks.conversion import converter
from benchmarks.measuring import PEERS, measure, ours, report, timed
from fx_assets_tests.stand_in import HISTORY, ecb_history

CENT = Decimal("0.01")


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


def compare_sql(home):
    peer = converter(decimal=True)
    history = "1999-01-04", "2026-11-23"
    frame = invoices(1_000_000, *history)
    amounts = [cents * CENT for cents in frame["cents"].tolist()]
    rows = list(zip(amounts, frame["currency"], frame["day"].dt.date, strict=True))
    theirs = timed(
        lambda: [peer.convert(a, c, "USD", d).quantize(CENT, ROUND_HALF_UP) for a, c, d in rows], 3
    )
    report("1,000,000 exact amounts, CurrencyConverter", theirs)
    million = in_sql(home, frame)
    report("1,000,000 exact amounts, fx_money", million, f"{theirs / million:.1f}x as fast")
    ten = in_sql(home, invoices(10_000_000, *history))
    report("10,000,000 exact amounts, fx_money", ten, f"{ten / million:.1f}x a million's time")


def write_workbook(path, size):
    frame = invoices(size, "2023-01-02", "2025-12-31")
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["invoice", "customer", "amount", "currency", "day"])
        for n, (cents, code, day) in enumerate(frame.itertuples(index=False), 1):
            sheet.write_row(n, 0, [f"INV-{n}", f"Customer {n % 997}", cents / 100, code, day])
    return path


def compare_workbooks(home, scratch):
    def convert(path):
        return ours(f"convert-file {path} {scratch}/ours.xlsx --to USD", FX_HOME=home)

    path = write_workbook(scratch / "invoices.xlsx", 100_000)
    peer = sys.executable, "-P", PEERS / "pandas_workbook.py", HISTORY, path, scratch / "peer.xlsx"
    rounds = [(measure(*peer), convert(path)) for _ in range(3)]
    theirs, cost = (sorted(costs)[1] for costs in zip(*rounds, strict=True))
    report("100,000 lines, pandas and openpyxl", theirs.seconds, f"{theirs.megabytes:.0f} MB")
    ratio = f"{theirs.seconds / cost.seconds:.1f}x as fast"
    report("100,000 lines, convert-file", cost.seconds, f"{cost.megabytes:.0f} MB", ratio)
    ten = convert(write_workbook(path, 1_000_000))
    slower, larger = (big / small for big, small in zip(ten, cost, strict=True))
    ratios = f"{slower:.1f}x the time, {larger:.1f}x the memory"
    report("1,000,000 lines, convert-file", ten.seconds, f"{ten.megabytes:.0f} MB", ratios)


def compare(home, scratch):
    compare_sql(home)
    compare_workbooks(home, scratch)
