"""Dagster on Postgres, steps on two Celery workers through Redis, and an MLflow server."""

import json
import os
import signal
import socket
from contextlib import ExitStack
from datetime import date

import pytest

from fx_assets import calendar
from fx_assets_tests.conftest import free_port
from fx_assets_tests.stand_in import wide_csv
from fx_assets_tests.system.postgres import running_postgres
from fx_assets_tests.system.processes import BIN, background, run, serving, wait_for
from fx_assets_tests.test_docs import in_shell, recipe

pytestmark = pytest.mark.cluster

CHAMPION_MADE, BAD_DAY, LAST_DAY = "2006-06-30", "2008-12-10", "2008-12-19"
TABLES = {
    "fx_rates": "* EXCLUDE loaded_at",
    "fx_rates_monthly": "*",
    "fx_quarantine": "* EXCLUDE held_at",
    "fx_forecasts": "*",
}


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def start_cluster(server, home, tmp_path, monkeypatch):
    def start():
        redis, mlflow = free_port(), free_port()
        services = {
            "redis": ["redis-server", "--bind", "127.0.0.1", "--port", redis, "--save", ""],
            "mlflow": [BIN / "mlflow", "server", "--port", mlflow, "--workers", "1"],
        }
        quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        for name, command in services.items():
            log = tmp_path / f"{name}.log"
            stack.enter_context(background(*command, log=log, cwd=tmp_path, env=os.environ | quiet))
        postgres = stack.enter_context(running_postgres(tmp_path / "postgres.log"))
        monkeypatch.setenv("DAGSTER_POSTGRES_URL", postgres.url(scheme="postgresql+psycopg2"))
        monkeypatch.setenv("FX_CELERY_BROKER_URL", f"redis://127.0.0.1:{redis}")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{mlflow}")
        monkeypatch.setenv("DAGSTER_HOME", str(home / "dagster"))
        wait_for(lambda: listening(redis) and listening(mlflow))
        in_shell(recipe("docs/deployment.md", "echo 'storage"))

    def start_worker(name):
        command = [BIN / "celery", "-A", "fx_assets.defs.worker", "worker", "-c", "1", "-n", name]
        log = tmp_path / f"{name}.log"
        return stack.enter_context(background(*command, "-l", "info", log=log, cwd=tmp_path))

    with ExitStack() as stack:
        start.worker = start_worker
        yield start


def test_the_cluster_ends_with_the_tables_of_one_machine(
    start_cluster, server, home, sql, tmp_path, monkeypatch
):
    # Seven years, with a promotion at their end.
    server.scale(BAD_DAY, "JPY", 100)
    years = {day: quotes for day, quotes in server.days.items() if "2002" < day <= LAST_DAY}
    (tmp_path / "rates.csv").write_text(wide_csv(years))
    monkeypatch.setenv("FX_SOURCE", str(tmp_path / "rates.csv"))
    monkeypatch.setenv("FX_UNTIL", LAST_DAY)
    alone = tmp_path / "alone"
    # The manual's recipe for the cluster starts with this day too.
    run("sync --offline --no-model --to 1999-01-04", FX_HOME=str(alone))
    run("sync", FX_HOME=str(alone), FX_UNTIL=CHAMPION_MADE)
    run("sync", code=1, FX_HOME=str(alone))

    start_cluster()
    run("sync", FX_UNTIL=CHAMPION_MADE)
    doomed = start_cluster.worker("doomed")
    command = (BIN / "dagster", "dev", "-m", "fx_assets.definitions")
    env = os.environ | {"DAGSTER_HOME": str(home / "dagster")}
    with serving(tmp_path / "dagster.log", command, env=env, cwd=tmp_path) as ui:
        wait_for(lambda: list((home / "running").glob("*.lock")), every=0.01)
        os.killpg(doomed.pid, signal.SIGKILL)
        for name in ("one", "two"):
            start_cluster.worker(name)
        wait_for(lambda: [r["status"] for r in ui.runs("retrain")] == ["SUCCESS"] * 2, 400)
        assert ui.runs("load_rates")[1]["status"] == "FAILURE"

        # The model may get its turn before the good days of the failed load are marked.
        ui.wait_until_idle("catch_up_sensor")
        before = len(ui.runs())
        ui.backfill(calendar.days(date(2008, 12, 1), date(2008, 12, 19)))
        wait_for(lambda: len(ui.runs()) == before + 3 and ui.partitions()[1:] == (1, 0))
        wait_for(
            lambda: [r["status"] for r in ui.runs()[before:]] == ["FAILURE", "SUCCESS", "SUCCESS"]
        )

    for table, columns in TABLES.items():
        query = f"SELECT {columns} FROM {table} ORDER BY ALL"
        assert sql(query) == sql(query, alone) != []
    attempts = json.loads(run("model history --json").stdout)
    assert [(a["trigger"], a["decision"]) for a in attempts] == [
        ("first", "promoted"),
        ("drift", "promoted"),
    ]
    assert all("succeeded" in (tmp_path / f"{name}.log").read_text() for name in ("one", "two"))
    assert not (home / "mlflow" / "mlflow.db").exists()
    # Only the run that made the home is in SQLite.
    assert len(list((home / "dagster" / "history" / "runs").glob("*-*.db"))) == 1
