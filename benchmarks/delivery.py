"""Delivery to Postgres beside dlt: `python -m benchmarks.delivery day`, `history` or `money`.

It starts Debian's Postgres on loopback, with fsync on. Each tool gets a schema of its own.
"""

import os
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import date
from functools import partial
from pathlib import Path
from statistics import median
from subprocess import PIPE, Popen

import psycopg

from benchmarks.measuring import PEERS, forget_settings, ours, peer, report, timed
from fx_assets import calendar
from fx_assets_tests.conftest import load_history
from fx_assets_tests.system.postgres import running_postgres

ROUNDS = 9
# All history ends on the first. The others are new days, for whole processes and for a warm one.
DAYS = calendar.open_days_before(date(2026, 11, 23), 2 * ROUNDS + 2)
TABLES = ("fx_rates", "fx_rates_daily", "fx_rates_monthly")
DLT_COLUMNS = [f"NORMALIZE__PARQUET_NORMALIZER__ADD_DLT_{name}" for name in ("ID", "LOAD_ID")]
OURS = """
import sys, time
from fx_assets.settings import Settings
from fx_assets import home
from fx_assets.delivery import transfer
for line in sys.stdin:
    start = time.perf_counter()
    transfer.deliver(home.Home(Settings(home=line.strip(), publish_schema=sys.argv[1])), sys.exit)
    print(time.perf_counter() - start, flush=True)
"""


class Tools:
    def __init__(self, scratch):
        dlt = peer("dlt-postgres") / "python", PEERS.absolute() / "dlt_postgres.py"
        self.scratch, self.history = scratch, scratch / "history"
        self.commands = {
            "ours": (sys.executable, "-c", OURS),
            "dlt from rows": (*dlt, "rows"),
            "dlt from Arrow": (*dlt, "arrow"),
        }
        load_history(self.history, DAYS[0])

    def start(self, tool, schema, **env):
        pipes = {"stdin": PIPE, "stdout": PIPE, "text": True}
        return Popen(
            [*self.commands[tool], schema], cwd=self.scratch, env=os.environ | env, **pipes
        )

    def send(self, tool, schema, home, **env):
        """The seconds of a whole process, and those of the work inside it."""
        start = time.perf_counter()
        with self.start(tool, schema, **env) as process:
            inside = ask(process, home)
            process.communicate()
        return time.perf_counter() - start, inside


def ask(process, home):
    print(home, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def run_sql(query):
    with psycopg.connect(os.environ["FX_PUBLISH_URL"], autocommit=True) as con:
        cursor = con.execute(query)
        return cursor.fetchall() if cursor.description else None


def require_same_rows(schemas):
    counts = [[run_sql(f"SELECT count(*) FROM {s}.{table}") for table in TABLES] for s in schemas]
    assert all(count == counts[0] for count in counts), counts


def compare(what, seconds):
    for tool, taken in seconds.items():
        ratio = median(taken) / median(seconds["ours"])
        report(f"{what}, {tool}", median(taken), *[f"{ratio:.2f}x ours"] * (tool != "ours"))


def history(tools):
    whole, inside, schemas = {}, {}, []
    # dlt takes half a minute from rows, which is too long for noise to matter.
    for tool in [*("ours", "dlt from Arrow") * 3, "dlt from rows"]:
        schemas.append(f"history{len(schemas)}")
        seconds, work = tools.send(tool, schemas[-1], tools.history)
        whole.setdefault(tool, []).append(seconds)
        inside.setdefault(tool, []).append(work)
        run_sql("VACUUM ANALYZE")
    require_same_rows(schemas)
    compare("All history, whole process", whole)
    compare("All history, inside the process", inside)


def day(tools):
    homes = [tools.history]
    for new in DAYS[1:]:
        homes.append(shutil.copytree(homes[-1], tools.scratch / str(new)))
        load_history(homes[-1], new, new)
    schemas = {tool: tool.lower().replace(" ", "_") for tool in tools.commands}
    for tool, schema in schemas.items():
        # Arrow is the quick way to fill both of dlt's schemas. Rows need dlt's own two columns.
        own = dict.fromkeys(DLT_COLUMNS, str(tool == "dlt from rows"))
        tools.send(tool.replace("rows", "Arrow"), schema, tools.history, **own)
    run_sql("VACUUM ANALYZE")
    whole = {tool: [] for tool in schemas}
    for home in homes[1 : ROUNDS + 1]:
        for tool, schema in schemas.items():
            whole[tool].append(tools.send(tool, schema, home)[0])
    with ExitStack() as stack:
        processes = {t: stack.enter_context(tools.start(t, schemas[t])) for t in schemas}
        rounds = [[ask(p, home) for p in processes.values()] for home in homes[ROUNDS + 1 :]]
    # The first day of a process is left out, since it pays for late imports.
    warm = dict(zip(schemas, zip(*rounds[1:], strict=True), strict=True))
    require_same_rows(schemas.values())
    compare("A new day, whole process", whole)
    compare("A new day, in a warm process", warm)
    _in_sync(tools)


def money(tools):
    """fx_money beside the join that a user would write, which knows no pence or legal rates."""
    tools.send("ours", "fx", tools.history)
    run_sql(
        """CREATE TABLE orders AS SELECT row_number() OVER () AS id, day, currency,
            round(1000 * random()::numeric, 2) AS amount
        FROM fx.fx_rates_daily ORDER BY random() LIMIT 100000; ANALYZE"""
    )
    function = "SELECT fx.fx_money(amount, currency, 'USD', day) AS usd FROM orders"
    join = """SELECT round(o.amount::numeric(50, 30)
        * max(r.rate_per_eur) FILTER (WHERE r.currency = 'USD')
        / max(r.rate_per_eur) FILTER (WHERE r.currency = o.currency), 2) AS usd
    FROM orders o
    LEFT JOIN fx.fx_rates_daily r ON r.day = o.day AND r.currency IN (o.currency, 'USD')
    GROUP BY o.id, o.amount"""
    for name, query in (("fx_money", function), ("a join", join)):
        seconds = timed(partial(run_sql, f"SELECT sum(usd) FROM ({query}) t"), 5)
        report(f"100,000 amounts, {name}", seconds)


def _in_sync(tools):
    """What a user waits for, which also has Dagster's run and the check of every value."""
    sync, seconds = "sync --offline --no-model", {"": [], os.environ["FX_PUBLISH_URL"]: []}
    for new in DAYS[:6]:
        for number, (url, taken) in enumerate(seconds.items()):
            home = tools.scratch / f"sync{number}"
            taken.append(ours(sync, FX_HOME=home, FX_UNTIL=new, FX_PUBLISH_URL=url).seconds)
    for what, taken in zip(("without", "with"), seconds.values(), strict=True):
        report(f"A new day, all of `sync` {what} Postgres", median(taken[1:]))


if __name__ == "__main__":
    forget_settings()
    with (
        tempfile.TemporaryDirectory() as scratch,
        running_postgres(Path(scratch) / "postgres.log", durable=True) as postgres,
    ):
        os.environ.update(RUNTIME__DLTHUB_TELEMETRY="false", RUNTIME__LOG_LEVEL="ERROR")
        os.environ["FX_PUBLISH_URL"] = postgres.url()
        {"day": day, "history": history, "money": money}[sys.argv[1]](Tools(Path(scratch)))
