"""fx-assets beside stock Dagster, dlt, Airflow and CurrencyConverter, on the same data.

`python -m benchmarks.speed [PART ...]` runs the named parts, or all of them.
"""

import os
import shutil
import sys
import tempfile
from datetime import date
from functools import cached_property
from itertools import product
from pathlib import Path
from statistics import median
from string import ascii_uppercase

import dagster as dg
import duckdb

from benchmarks import books, conversion, files, storages, ui
from benchmarks.measuring import (
    IMPORTS,
    PEERS,
    forget_settings,
    measure,
    megabytes,
    ours,
    peer,
    report,
    timed,
)
from fx_assets import calendar
from fx_assets.definitions import build_definitions
from fx_assets.defs import commands
from fx_assets.defs.commands import runner
from fx_assets.defs.instance import open_instance
from fx_assets.defs.partitions import green_days
from fx_assets.settings import Settings
from fx_assets_tests.stand_in import HISTORY, StandIn, answer, ecb_history, later_days, zipped

LAST = date(2026, 11, 23)
NEW_DAYS = calendar.open_days_before(LAST, 20)
PARTS = [
    "history",
    "storages",
    "day",
    "model_day",
    "ticks",
    "dev",
    "backfill",
    "wide",
    "conversion",
    "books",
    "files",
    "month",
]


class Benchmark:
    def __init__(self, scratch, ecb):
        self.scratch, self.ecb = scratch, ecb

    def folder(self, like=None):
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        return shutil.copytree(like, folder, dirs_exist_ok=True) if like else folder

    @cached_property
    def full_load(self):
        homes = [self.folder() for _ in range(3)]
        costs = sorted(ours("sync --offline --no-model", FX_HOME=home) for home in homes)
        with open_instance(homes[0]) as instance:
            assert len(green_days(instance)) == 10_186
        size = f"home of {megabytes(homes[0]):.0f} MB"
        report("Full history, fx-assets", costs[1].seconds, f"{costs[1].megabytes:.0f} MB", size)
        return costs[1]

    @cached_property
    def full_home(self):
        """With a model, and some weeks short of the end."""
        ours("sync --offline", FX_HOME=(home := self.folder()), FX_UNTIL=NEW_DAYS[0])
        return home

    def stock_dagster(self, home, *days):
        (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
        command = [peer("dagster") / "dagster", "asset", "materialize", "--select", "*"]
        return measure(
            *command, "-f", PEERS / "stock_dagster.py", *days, cwd=home, DAGSTER_HOME=home
        )

    def history(self):
        command = peer("dlt") / "python", PEERS / "dlt_merge.py"
        for shape in ("rows", "arrow"):
            costs = sorted(measure(*command, shape, cwd=self.folder()) for _ in range(3))
            seconds, memory, _ = costs[1]
            ratio = f"{seconds / self.full_load.seconds:.2f}x ours"
            report(f"Full history, dlt from {shape}", seconds, f"{memory:.0f} MB", ratio)

    def airflow(self, **env):
        """A function that tests one of its DAGs on a day, and the folder that they work in."""
        command, folder = peer("airflow") / "airflow", self.folder()
        env |= {"AIRFLOW_HOME": folder, "AIRFLOW__CORE__LOAD_EXAMPLES": False, "cwd": folder}
        (folder / "dags").mkdir()
        shutil.copy(PEERS / "airflow_dag.py", folder / "dags")
        measure(command, "db", "migrate", **env)
        return lambda dag, day: measure(command, "dags", "test", dag, day, **env), folder

    def model_day(self):
        """Both have the same history, and run the same version of the model on it."""
        home = self.folder(self.full_home)
        ours("model history", FX_HOME=home)
        airflow, folder = self.airflow(MLFLOW_TRACKING_URI=f"sqlite:///{home}/mlflow/mlflow.db")
        with duckdb.connect(folder / "fx.duckdb") as con:
            con.execute(f"""ATTACH '{home}/fx.duckdb' AS ours (READ_ONLY);
                CREATE TABLE fx (d DATE, c TEXT, r DOUBLE, PRIMARY KEY (d, c));
                INSERT INTO fx SELECT as_of, currency, rate FROM ours.fx_rates""")
        live = {"FX_HOME": home, "FX_SOURCE": "frankfurter"}
        # Five fixings in a row, so that one of ours draws the week's pictures.
        rounds = [
            (airflow("fx_forecasts", day).seconds, ours("sync", FX_UNTIL=day, **live).seconds)
            for day in NEW_DAYS[1:6]
        ]
        with duckdb.connect(folder / "fx.duckdb") as con:
            assert con.execute("SELECT count(DISTINCT as_of) FROM forecasts").fetchone() == (5,)
        theirs, own = map(median, zip(*rounds, strict=True))
        report("One day with the model, Airflow", theirs)
        slowest = f"the slowest day took {max(seconds for _, seconds in rounds):.2f} s"
        report("One day with the model", own, f"Airflow takes {theirs / own:.2f}x", slowest)

    def day(self):
        home, stock, (airflow, _) = self.folder(self.full_home), self.folder(), self.airflow()
        days, live = iter(NEW_DAYS[1:]), {"FX_HOME": home, "FX_SOURCE": "frankfurter"}
        later = later_days("2026-12-31")
        later_ones, current = iter(later), self.folder(self.full_home)
        self.ecb.lasting_fault = answer(zipped(ecb_history() | later))
        ours("sync --no-model", FX_HOME=current, FX_UNTIL=next(later_ones))
        work = {
            "The four imports": lambda: measure(sys.executable, "-c", IMPORTS),
            "One day, Airflow": lambda: airflow("fx_rates", day),
            "One day, stock Dagster": lambda: self.stock_dagster(stock, "--partition", day),
            "One day, from Frankfurter": lambda: ours("sync --no-model", FX_UNTIL=day, **live),
            "One day, from the ECB's file": lambda: ours(
                "sync --no-model", FX_HOME=current, FX_UNTIL=next(later_ones)
            ),
            "sync --no-model with nothing to do": lambda: ours(
                "sync --no-model", FX_UNTIL=day, **live
            ),
            "convert": lambda: ours("convert 1 GBP JPY", **live),
            "status": lambda: ours("status", **live),
            "--help": lambda: ours("--help"),
        }
        rounds = []
        for _ in range(7):
            day = next(days)
            rounds.append({what: do().seconds for what, do in work.items()})
        seconds = {what: median(times[what] for times in rounds) for what in work}
        for what, taken in seconds.items():
            imports, their = (
                taken / seconds["The four imports"],
                seconds["One day, Airflow"] / taken,
            )
            versus = [f"Airflow takes {their:.2f}x"] if what.startswith("One day") else []
            report(what, taken, f"{imports:.2f}x the imports", *versus)

    def ticks(self):
        definitions = build_definitions(Settings(home=self.full_home, until=NEW_DAYS[0]))
        repository = definitions.get_repository_def()
        with open_instance(self.full_home) as instance:
            for sensor in definitions.sensors:

                def tick(sensor=sensor):
                    context = dg.build_sensor_context(instance, repository_def=repository)
                    return sensor.evaluate_tick(context)

                for event in tick().asset_events:
                    instance.report_runless_asset_event(event)
                report(f"Idle tick, {sensor.name}", timed(tick, 9))
            context = dg.build_schedule_context(instance, calendar.now(), repository_def=repository)
            report(
                "Idle tick, daily_fixing",
                timed(lambda: definitions.schedules[0].evaluate_tick(context), 9),
            )

    def storages(self):
        storages.compare(self.folder)

    def dev(self):
        ui.start_and_idle(self.folder)

    def backfill(self):
        ui.backfill_history(self.folder)

    def wide(self):
        real = sorted({code for quotes in ecb_history().values() for code in quotes})
        spare = ("Q" + "".join(pair) for pair in product(ascii_uppercase, repeat=2))
        copies = {(code, n): next(spare) if n else code for code in real for n in range(10)}
        days = {
            day: {
                copies[code, n]: f"{float(rate) * (n + 1):.6f}".rstrip("0").rstrip(".")
                for code, rate in quotes.items()
                for n in range(10)
            }
            for day, quotes in ecb_history().items()
        }
        # Only the ECB's own word passes with the largest real moves, which the copies share.
        self.ecb.lasting_fault = answer(zipped(days))
        real = self.full_load
        cost = ours(f"sync --no-model --source ecb --to {LAST}", FX_HOME=self.folder())
        slower, larger = cost.seconds / real.seconds, cost.megabytes / real.megabytes
        ratios = f"{slower:.1f}x the time, {larger:.1f}x the memory"
        report("Full history, ten times the currencies", cost.seconds, ratios)

    def month(self):
        home = self.folder()
        ours("sync --offline", FX_HOME=home, FX_UNTIL=date(2026, 9, 30))
        before = megabytes(home)
        for day in calendar.days(date(2026, 10, 1), date(2026, 10, 31)):
            settings = Settings(home=home, until=day, source="bundled")
            with runner.running(settings, lambda _: None) as daily:
                assert not commands.sync(daily)
        print(f"A month of daily runs adds {megabytes(home) - before:.1f} MB", flush=True)

    def conversion(self):
        ours("sync --offline --no-model", FX_HOME=(home := self.folder(self.full_home)))
        conversion.compare(home)

    def books(self):
        ours("sync --offline --no-model", FX_HOME=(home := self.folder(self.full_home)))
        books.compare(home, self.scratch)

    def files(self):
        ours("sync --offline --no-model", FX_HOME=(home := self.folder(self.full_home)))
        files.compare(home, self.scratch)


def main():
    parts = sys.argv[1:] or PARTS
    with (
        StandIn() as api,
        StandIn() as files,
        StandIn() as ecb,
        tempfile.TemporaryDirectory() as scratch,
    ):
        files.lasting_fault = answer(HISTORY.read_bytes())
        forget_settings()
        os.environ.update(
            FX_FRANKFURTER_URL=api.url,
            FX_ECB_URL=f"{ecb.url}/history.zip",
            HISTORY_URL=f"{files.url}/history.zip",
            RUNTIME__DLTHUB_TELEMETRY="false",
        )
        benchmark = Benchmark(Path(scratch), ecb)
        for part in parts:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
