"""`convert-file` beside a script with pandas and CurrencyConverter.

python -m benchmarks.files            the speed, in about three minutes
python -m benchmarks.files --limits   the memory for the worst files within the limits
"""

import csv
import sys
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.books import invoices
from benchmarks.measuring import BIN, PEERS, interleaved, measure, ours, report
from fx_assets_tests.conftest import load_history
from fx_assets_tests.stand_in import HISTORY

MILLION = 1_000_000
YEARS = "2023-01-02", "2025-12-31"


def plain(path, size):
    """Five clean columns."""
    frame = invoices(size, *YEARS)
    lines = pd.DataFrame(
        {
            "invoice": [f"INV-{n}" for n in range(size)],
            "customer": [f"Customer {n % 997}" for n in range(size)],
            "amount": frame["cents"] / 100,
            "currency": frame["currency"],
            "day": frame["day"].dt.date,
        }
    )
    to_excel = partial(lines.to_excel, engine="xlsxwriter")
    write = {".csv": lines.to_csv, ".parquet": lines.to_parquet, ".xlsx": to_excel}
    write[path.suffix](path, index=False)


def german(path, size):
    """A bank's statement: semicolons, every cell in quotes, accents, -1.234,50 and 14.03.2024."""
    frame, marks = invoices(size, *YEARS), str.maketrans(",.", ".,")
    days = {day: f"{day:%d.%m.%Y}" for day in frame["day"].unique()}
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=";", quoting=csv.QUOTE_ALL)
        writer.writerow(["day", "Empfänger", "Zweck", "amount", "currency"])
        columns = frame["day"].map(days), frame["cents"] * np.resize([1, -1, -1], size) / 100
        writer.writerows(
            (day, f"Müller {n % 997}", f"Nr. {n}; netto", f"{amount:,.2f}".translate(marks), code)
            for n, (day, amount, code) in enumerate(zip(*columns, frame["currency"], strict=True))
        )


def orders(path, size):
    """A shop's export from a database: timestamps, decimals and a column of flags."""
    frame, rng = invoices(size, *YEARS), np.random.default_rng(0)
    columns = {
        "order": np.arange(size),
        "day": frame["day"] + pd.to_timedelta(rng.integers(86_400, size=size), "s"),
        "currency": frame["currency"],
        "amount": pa.array(frame["cents"] / 100).cast(pa.decimal128(18, 2)),
        "email": [f"user{n}@example.com" for n in rng.integers(size, size=size)],
        "paid": rng.random(size) < 0.9,
    }
    pq.write_table(pa.table(columns), path)


def compare(home, scratch):
    files = [(plain, "csv"), (german, "csv"), (plain, "parquet"), (orders, "parquet")]
    cases = [(*file, 100_000, 5) for file in files] + [(*file, MILLION, 1) for file in files]
    for write, kind, size, rounds in [*cases, (plain, "xlsx", 100_000, 3)]:
        path, out = scratch / f"in.{kind}", scratch / f"out.{kind}"
        write(path, size)
        script = PEERS / "pandas_file.py", HISTORY, path, out, write.__name__
        peer = partial(measure, sys.executable, "-P", *script)
        convert = partial(ours, f"convert-file {path} {out} --to USD", FX_HOME=home)
        theirs, cost = interleaved([peer, convert], rounds)
        report(
            f"{size:,} lines of {kind}, {write.__name__}",
            cost.seconds,
            f"{cost.megabytes:.0f} MB",
            f"pandas {theirs.seconds:.2f} s and {theirs.megabytes:.0f} MB",
            f"{theirs.seconds / cost.seconds:.2f}x as fast",
            f"{theirs.cpu_seconds / cost.cpu_seconds:.2f}x in CPU time",
        )


def worst_files(scratch):
    days = [str(date(2000, 1, 3) + timedelta(n)) for n in range(90_000)]
    codes = ["EUR", "GBP", "JPY", "CHF", "SEK", "NOK", "DKK", "PLN", "CZK", "HUF", "CAD", "AUD"]
    texts = {
        "20 million cells": lambda n: f"{days[n % 9000]},EUR,{n}.5,😀" + ",abc" * 16,
        "ragged rows without a rate": lambda n: (
            f'{days[n % 90_000]},{codes[n // 90_000]},{n}.5, "😀"' + ",abcdefg" * (n % 17)
        ),
        "a total without a word after each line": lambda n: (
            f",EUR,{n - 1}.5" if n % 2 else f"{days[n % 9000]},EUR,{n}.5" + ",abc" * 17
        ),
        "a total after each line": lambda n: (
            f"Total,EUR,{n - 1}.5" if n % 2 else f"{days[n % 9000]},EUR,{n}.5"
        ),
    }
    for what, line in texts.items():
        with (scratch / "in.csv").open("w", encoding="utf-8") as file:
            file.write("day,currency,amount" + "".join(f",c{n}" for n in range(17)) + "\n")
            file.writelines(f"{line(n)}\n" for n in range(MILLION))
        yield what, scratch / "in.csv"
    rows = np.arange(MILLION)
    lines = {"day": pa.array(days).take(rows % 9000), "currency": pa.repeat("EUR", MILLION)}
    tables = {
        "20 million cells": {"amount": rows} | {f"c{n}": rows % 999 / 7 for n in range(17)},
        "repeated text": {"amount": rows, "memo": pa.repeat('😀"' + "x" * 170, MILLION)},
        "long unreadable amounts": dict.fromkeys(["amount", "memo"], pa.repeat("x" * 88, MILLION)),
        "huge cells": {"amount": rows[:1000]}
        | {name: [f"{n:104000}" for n in range(1000)] for name in "ab"},
    }
    for what, columns in tables.items():
        own = {name: cells[: len(columns["amount"])] for name, cells in lines.items()}
        pq.write_table(pa.table(own | columns), scratch / "in.parquet", compression="zstd")
        yield what, scratch / "in.parquet"


def limits(home, scratch):
    for what, path in worst_files(scratch):
        for out in (scratch / "out.csv", scratch / "out.parquet"):
            out.unlink(missing_ok=True)
            # Lines with problems are part of the test, and a refusal is not.
            command = BIN / "fx-assets", "convert-file", path, out, "--to", "USD"
            cost = measure("sh", "-c", f'"$@"; test -s {out}', "sh", *command, FX_HOME=home)
            report(
                f"{what}, {path.suffix} to {out.suffix}", cost.seconds, f"{cost.megabytes:.0f} MB"
            )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        load_history(Path(folder, "home"))
        (limits if "--limits" in sys.argv else compare)(Path(folder, "home"), Path(folder))
