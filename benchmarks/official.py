"""What a national bank costs: `python -m benchmarks.official`."""

import os
import shutil
import tempfile
from datetime import date
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import conversion
from benchmarks.measuring import forget_settings, imports, ours, report
from fx_assets import calendar
from fx_assets_tests.extra.conftest import pegged
from fx_assets_tests.official.conftest import CODES, invented
from fx_assets_tests.stand_in import StandIn, ecb_history

NEW_DAYS = calendar.open_days(date(2026, 10, 12), date(2026, 10, 23))
BANK = {"FX_OFFICIAL_RATES": f"NBP:{','.join(CODES)}"}


def compare(what, pairs):
    plain, named = map(median, zip(*pairs, strict=True))
    report(f"{what}, without a bank", plain)
    report(f"{what}, with one", named, f"{named / plain:.2f}x")


def first_load(scratch):
    """A new home with a bank and two extra currencies, under the default settings."""
    end, bare = max(ecb_history()), imports()
    named = {"FX_OFFICIAL_RATES": "NBP:EUR,USD", "FX_EXTRA_CURRENCIES": "AED,EGP", "FX_UNTIL": end}
    with StandIn() as server:
        server.banks["NBP"] = invented("NBP", "2002-01-02", end, ["EUR", "USD"])
        server.extra = {day: pegged(day) for day in ecb_history()}
        named |= {"FX_FRANKFURTER_URL": server.url, "FX_ECB_URL": f"{server.url}/history.zip"}
        for number, line in enumerate(("sync --no-model", "sync")):
            server.requests.clear()
            seconds = ours(line, FX_HOME=scratch / f"first{number}", **named).seconds
            requests = f"{len(server.requests)} requests"
            report(f"The first {line}", seconds, f"{seconds / bare:.1f}x the imports", requests)


def speed(scratch):
    plain, sync = scratch / "plain", "sync --no-model"
    with StandIn() as server:
        os.environ.update(FX_SOURCE="bundled", FX_FRANKFURTER_URL=server.url)
        server.banks["NBP"] = invented("NBP", "2002-01-02", str(NEW_DAYS[-1]))
        ours(sync, FX_HOME=plain, FX_UNTIL=NEW_DAYS[0])
        full = shutil.copytree(plain, scratch / "full")
        cost = ours(sync, FX_HOME=full, FX_UNTIL=NEW_DAYS[0], **BANK)
        report("25 years of five currencies", cost.seconds, f"{len(server.requests)} requests")
        rounds = [
            (
                ours(sync, FX_HOME=plain, FX_UNTIL=day).seconds,
                ours(sync, FX_HOME=full, FX_UNTIL=day, **BANK).seconds,
            )
            for day in NEW_DAYS[1:]
        ]
    compare("A new day", rounds)
    orders = conversion.orders(1_000_000)
    orders["currency"] = np.random.default_rng(0).choice(CODES, len(orders))
    for way in (conversion.in_sql, conversion.as_money, conversion.in_pandas):
        pairs = [(way(plain, orders), way(full, orders, "NBP")) for _ in range(3)]
        compare(f"A million, {way.__name__}", pairs)


if __name__ == "__main__":
    forget_settings()
    with tempfile.TemporaryDirectory() as scratch:
        first_load(Path(scratch))
        speed(Path(scratch))
