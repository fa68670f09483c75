"""What extra currencies cost, and what their gate does to other banks' real rates.

`python -m benchmarks.extra speed` needs nothing. `python -m benchmarks.extra gate FOLDER` needs the
files sbp, fred, nbp and cbg (.csv.gz, with the columns date, base, quote and rate).
"""

import os
import shutil
import sys
import tempfile
from datetime import date
from itertools import islice, product
from pathlib import Path
from statistics import median
from string import ascii_uppercase

import numpy as np

from benchmarks import conversion
from benchmarks.measuring import forget_settings, megabytes, ours, report
from fx_assets import calendar
from fx_assets_tests.extra import banks
from fx_assets_tests.stand_in import StandIn, ecb_history

NEW_DAYS = calendar.open_days_before(date(2026, 11, 23), 8)
CODES = ["".join(code) for code in islice(product("Q", ascii_uppercase, ascii_uppercase), 260)]


def invented(count):
    """Random walks for every fixing, beside the ECB's own rates as in a real reply."""
    rng, days = np.random.default_rng(count), sorted(ecb_history())
    logs = rng.uniform(0, 8, count) + rng.normal(0, 0.005, (len(days), count)).cumsum(axis=0)
    return {
        day: ecb_history()[day] | dict(zip(CODES, map("{:.4f}".format, rates), strict=False))
        for day, rates in zip(days, np.exp(logs), strict=True)
    }


def speed(scratch):
    plain, sync = scratch / "plain", "sync --no-model"
    with StandIn() as server:
        os.environ.update(FX_SOURCE="bundled", FX_FRANKFURTER_URL=server.url)
        ours(sync, FX_HOME=plain, FX_UNTIL=NEW_DAYS[0])
        for count in (12, 120):
            server.extra, server.requests = invented(count), []
            full = shutil.copytree(plain, scratch / str(count))
            cost = ours(sync, FX_HOME=full, FX_UNTIL=NEW_DAYS[0], FX_EXTRA_CURRENCIES="all")
            sizes = (
                f"{cost.megabytes:.0f} MB",
                f"home grew {megabytes(full) - megabytes(plain):.0f} MB",
            )
            report(
                f"28 years of {count} extra",
                cost.seconds,
                *sizes,
                f"{len(server.requests)} requests",
            )
        rounds = [
            (
                ours(sync, FX_HOME=plain, FX_UNTIL=day).seconds,
                ours(sync, FX_HOME=full, FX_UNTIL=day, FX_EXTRA_CURRENCIES="all").seconds,
            )
            for day in NEW_DAYS[1:]
        ]
    compare("A new day", rounds)
    orders = conversion.orders(1_000_000)
    mixed = orders.assign(
        currency=np.random.default_rng(0).choice(
            [*CODES[:120], *orders["currency"].unique()], len(orders)
        )
    )
    for way in (conversion.in_sql, conversion.in_pandas):
        for name, amounts in (("the same", orders), ("all", mixed)):
            pairs = [(way(plain, orders), way(full, amounts)) for _ in range(3)]
            compare(f"A million, {way.__name__}, {name} currencies", pairs)


def compare(what, pairs):
    plain, full = map(median, zip(*pairs, strict=True))
    report(f"{what}, the ECB alone", plain)
    report(f"{what}, with 120 extra", full, f"{full / plain:.2f}x")


def gate(scratch, folder):
    for bank in banks.BANKS:
        rates = banks.per_euro(Path(folder), bank)
        errors, units = banks.with_hindsight(rates)
        real = banks.load(scratch / bank, rates, units)
        spoiled, seeded = banks.with_errors(rates)
        passed = seeded & banks.load(scratch / f"{bank}-seeded", spoiled, units).loaded
        others = sorted(rates.keys() - errors - real.loaded)
        print(
            f"{bank}: {len(rates):,} rates, {len(real.loaded):,} loaded after {len(real.accepted)} "
            f"acceptances; {len(errors & real.loaded)} of {len(errors)} own errors and "
            f"{len(passed)} of {len(seeded):,} seeded errors loaded; others held: {others}",
            flush=True,
        )


if __name__ == "__main__":
    forget_settings()
    with tempfile.TemporaryDirectory() as scratch:
        {"speed": speed, "gate": gate}[sys.argv[1]](Path(scratch), *sys.argv[2:])
