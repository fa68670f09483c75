"""How soon the whole history can be queried, on each of Dagster's storages."""

import os
import subprocess
import time

import duckdb
import psycopg

from benchmarks.measuring import BIN, imports, report
from fx_assets.defs.instance import open_instance, prepare
from fx_assets.defs.partitions import green_days
from fx_assets_tests.system.postgres import running_postgres


def compare(folder):
    """`folder` makes an empty one. Each home is new, and so are its Dagster tables."""

    def ours(home):
        pass

    def stock(home):
        (prepare(home) / "dagster.yaml").write_text("telemetry: {enabled: false}")

    def on_postgres(home):
        with psycopg.connect(postgres.url(), autocommit=True) as con:
            con.execute(f'CREATE DATABASE "{home.name}"')
        url = postgres.url(home.name, "postgresql+psycopg2")
        with (prepare(home) / "dagster.yaml").open("a") as settings:
            settings.write(f'storage: {{postgres: {{postgres_url: "{url}"}}}}')

    with running_postgres(folder() / "log", durable=True) as postgres:
        for name, set_up in (
            ("ours", ours),
            ("Postgres", on_postgres),
            ("stock SQLite", stock),
        ):
            bare = imports()
            set_up(home := folder())
            first, last = load(home)
            remarks = f"{first / bare:.2f}x the imports", f"all green after {last:.1f} s"
            report(f"Full history can be queried, {name}", first, *remarks)


def load(home):
    """The seconds until a reader has every rate, and until the command has ended."""
    command, start = [BIN / "fx-assets", "sync", "--offline", "--no-model"], time.perf_counter()
    env, file = os.environ | {"FX_HOME": str(home)}, home / "fx.duckdb"
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as process:
        # The file that an empty home starts with is far smaller.
        while not (file.exists() and file.stat().st_size > 8e6):
            assert process.poll() is None
            time.sleep(0.01)
        queried = time.perf_counter() - start
        with duckdb.connect(file, read_only=True) as con:
            assert con.sql("SELECT count(*) FROM fx_rates").fetchall() == [(229_308,)]
    ended = time.perf_counter() - start
    with open_instance(home) as instance:
        assert (process.returncode, len(green_days(instance))) == (0, 10_186)
    return queried, ended
