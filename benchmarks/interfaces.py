"""Every command, macro, Python function and page: `python -m benchmarks.interfaces [WORD ...]`.

Small is the ECB's history, with files of 100 lines. Large has ten times the currencies and a
national bank, with files of 100,000 lines. Words choose the rows.
"""

import os
import sys
import tempfile
from datetime import date
from functools import partial
from itertools import count, product
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import fx_assets
from benchmarks import extra, ui
from benchmarks.measuring import BIN, forget_settings, imports, ours, timed
from fx_assets.books import month_end
from fx_assets.home import Home
from fx_assets.model.registry import registry_of
from fx_assets.model.registry.alias import PRODUCTION
from fx_assets.settings import Settings
from fx_assets_tests.conftest import free_port
from fx_assets_tests.official.conftest import invented
from fx_assets_tests.stand_in import StandIn
from fx_assets_tests.system.processes import background, run, wait_for
from fx_assets_tests.test_registry import client

LAST = date(2026, 11, 20)
HELD, ABSENT = "2026-11-23", "2026-11-24"
# The lines of a file, and the currencies of a book.
SIZES = {"small": (100, 3), "large": (100_000, 30)}
# Each of these changes the home, so it is timed once.
WRITES = [
    "sync",
    "close 2026-09 --out {}/close.xlsx",
    "import-rates {}/rates.csv --name budget --reason Invented",
    "close 2026-09 --entity First --base GBP",
    "import-rates {}/wide.csv --name wide --base EUR --until next --reason Invented",
    "model train",
]
READS = [
    "status",
    "check",
    "convert 100 GBP JPY",
    "convert-file {}/lines.csv {}/out.csv --to GBP",
    "convert-file {}/lines.csv {}/out.csv --to GBP --rule month-average",
    "convert-file {}/lines.csv {}/out.csv --entity First",
    "convert-file {}/sides.csv {}/out.csv --to GBP --side side --negative Credit"
    " --revalue-on 2026-10-30 --booked booked",
    "export closes {}/closes.csv --entity First --decimals 4",
    "export monthly {}/budget.csv --provider wide",
    "export daily {}/daily.csv",
    "export monthly {}/monthly.xlsx",
    "forecast",
    "risk {}/book.csv",
    "risk {}/book.csv --out {}/risk.html",
    "model outcomes",
    "model history",
    "model backtest --from 2026-01-01 --to 2026-10-31",
    "model replay --from 2026-01-01 --to 2026-10-31",
]
MACROS = ["fx_money(amount, {})", "fx_convert(amount, {})", "fx_quote({}).rate"]


def write_files(home, lines, currencies):
    rng = np.random.default_rng(lines)
    with duckdb.connect(home / "fx.duckdb", read_only=True) as con:
        query = """SELECT currency FROM fx_rates_daily WHERE day = '2026-11-19'
            AND currency NOT IN ('USD', 'EUR') ORDER BY hash(currency)"""
        codes = con.sql(query).df()["currency"].to_numpy()
    frame = pd.DataFrame(
        {
            "amount": rng.normal(0, 5000, lines).round(2),
            "currency": rng.choice(codes, lines),
            "day": rng.choice(pd.date_range("2024-01-02", "2026-10-31"), lines),
        }
    )
    frame.to_csv(home / "lines.csv", index=False)
    book = frame.assign(currency=rng.choice(codes[:currencies], lines)).drop(columns="day")
    book.to_csv(home / "book.csv", index=False)
    rates = frame.drop_duplicates(["currency", "day"]).head(lines // 10)
    rates = rates.assign(base="EUR", quote=rates["currency"], rate=1.5)
    rates[["base", "quote", "rate", "day"]].to_csv(home / "rates.csv", index=False)
    wide = rates.pivot(index="day", columns="quote", values="rate")
    wide.iloc[:, :currencies].ffill().bfill().to_csv(home / "wide.csv")
    side = np.where(frame["amount"] < 0, "Credit", "Debit")
    sides = frame.assign(amount=frame["amount"].abs(), side=side, booked=frame["amount"].abs())
    sides.to_csv(home / "sides.csv", index=False)
    return frame, book


def in_sql(home, frame, call):
    with duckdb.connect() as con:
        con.register("frame", frame)
        con.execute("CREATE TABLE lines AS SELECT * REPLACE (day::DATE AS day) FROM frame")
        con.execute(f"ATTACH '{home}/fx.duckdb' AS fx (READ_ONLY); SET search_path = 'memory,fx'")
        query = "SELECT sum({}) FROM lines".format(call.format("currency, 'GBP', day"))
        return timed(lambda: con.execute(query).fetchall(), 3)


def rollback(home):
    """From a copy of the champion, to which the alias has been moved by hand."""
    registry = registry_of(Settings(home=home))
    mlflow = client(registry)
    champion = mlflow.get_model_version_by_alias(registry.name, PRODUCTION)
    copy = mlflow.create_model_version(registry.name, champion.source, champion.run_id)
    mlflow.set_registered_model_alias(registry.name, PRODUCTION, copy.version)
    return ours("model rollback").seconds


def in_a_group(home):
    """Sixty closes stand, all of which are compared with today's rates in every command."""
    stored = Home(Settings(home=home))
    for entity, month in product(range(10), range(1, 7)):
        month_end.close(stored, month_end.Request(date(2026, month, 1), "GBP", entity=f"E{entity}"))
    return ours("close 2026-07 --entity E0").seconds


def mlflow_ui(home):
    log = home / "mlflow.log"
    with background(BIN / "fx-assets", "model", "ui", "--port", free_port(), log=log):
        return timed(lambda: wait_for(lambda: "serving on" in log.read_text(), every=0.05))


def accept(server):
    server.scale(HELD, "JPY", 100)
    run("sync --no-model --source frankfurter", code=1, FX_UNTIL=HELD)
    server.reset()
    return ours(f"accept {HELD} --reason Invented", FX_UNTIL=HELD).seconds


def no_fixing():
    return ours(f"no-fixing {ABSENT} --reason Invented", FX_UNTIL=ABSENT).seconds


def measure_home(server, home, lines, currencies, words):
    ours("sync", FX_UNTIL=date(2026, 11, 19))
    frame, book = write_files(home, lines, currencies)

    def command(line, rounds):
        return timed(partial(ours, line.replace("{}", str(home))), rounds)

    work = {line: partial(command, line, 1 if line in WRITES else 3) for line in WRITES + READS}
    work |= {call: partial(in_sql, home, frame, call) for call in MACROS}
    numbers = count()
    calls = {
        "fx_assets.convert": partial(fx_assets.convert, frame, to="GBP"),
        "fx_assets.convert, exact": partial(fx_assets.convert, frame, to="GBP", exact=True),
        "fx_assets.risk": partial(fx_assets.risk, book),
        "fx_assets.import_rates": lambda: fx_assets.import_rates(
            home / "rates.csv", f"plan{next(numbers)}", "Invented"
        ),
    }
    work |= {name: partial(timed, call, 3) for name, call in calls.items()}
    seconds = chosen(work, words)
    if not words:
        with ui.dev(home, LAST) as served:
            served.wait_until_idle("health_sensor")
            seconds |= ui.pages(served)
    # These come last, because they leave a home that the others should not be timed on.
    rare = {
        "close, with ten entities' half year closed": partial(in_a_group, home),
        "model ui": partial(mlflow_ui, home),
        "model rollback": partial(rollback, home),
        "accept": partial(accept, server),
        "no-fixing": no_fixing,
    }
    return seconds | chosen(rare, words)


def chosen(work, words):
    return {
        name.replace("{}/", ""): do()
        for name, do in work.items()
        if not words or name == "sync" or any(word in name for word in words)
    }


def main(scratch, words):
    print(f"The imports take {imports():.2f} s.")
    found = {}
    with StandIn() as server:
        server.extra = extra.invented(260)
        server.banks["NBP"] = invented("NBP", "2002-01-02", str(LAST))
        os.environ.update(FX_SOURCE="bundled", FX_FRANKFURTER_URL=server.url)
        for size, facts in SIZES.items():
            os.environ.update(FX_HOME=str(scratch / size), FX_UNTIL=str(LAST))
            if size == "large":
                named = ",".join(extra.CODES)
                os.environ.update(FX_EXTRA_CURRENCIES=named, FX_OFFICIAL_RATES="NBP:EUR,USD,GBP")
            found[size] = measure_home(server, scratch / size, *facts, words)
    print(pd.DataFrame(found).round(3).to_string())


if __name__ == "__main__":
    forget_settings()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), sys.argv[1:])
