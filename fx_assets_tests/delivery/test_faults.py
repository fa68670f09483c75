"""Outages, kills and secrets, through the commands and the sensor."""

import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import date
from urllib.parse import quote

import psycopg
import pytest

from fx_assets.definitions import build_definitions
from fx_assets.defs.delivery import CHECK
from fx_assets.defs.instance import queries
from fx_assets.errors import DeliveryError, UsageError
from fx_assets.home import Home
from fx_assets.settings import load_settings
from fx_assets.upkeep import incidents
from fx_assets_tests.conftest import free_port, load_history
from fx_assets_tests.delivery.conftest import deliver, load_days, problems
from fx_assets_tests.system.postgres import PASSWORD
from fx_assets_tests.system.processes import BIN, run, wait_for

SECRET_WORDS = ("Zebra7", "Quill", "Mossy", "Fjord", "Lynxes", "Onyxes")
SUMS = """SELECT (SELECT (count(*), sum(rate_per_eur))::text FROM fx.fx_rates),
    (SELECT (count(*), sum(rate_per_eur))::text FROM fx.fx_rates_daily),
    (SELECT sum(fixings) FROM fx.fx_rates_monthly)"""


@contextmanager
def outage(postgres):
    postgres.stop()
    try:
        yield
    finally:
        postgres.start()


def assert_no_secret(home, *texts):
    """Searches each file byte for byte. DuckDB compresses text, so its tables are read too."""
    with Home(load_settings()).warehouse.reading() as con:
        texts += tuple(con.execute(f"FROM {name}").fetchall() for name in ("notices", "delivery"))
    places = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    places |= {repr(text): repr(text).encode() for text in texts}
    words = [word.encode() for word in SECRET_WORDS]
    assert [place for place, text in places.items() if any(word in text for word in words)] == []


@pytest.mark.slow
def test_in_an_outage_rates_load_sync_fails_and_one_alert_goes_out(
    server, postgres, pg, load, fx, home, stored_days, assert_equal, monkeypatch
):
    monkeypatch.setenv("FX_UNTIL", "2024-03-06")
    said = [load("2024-03-04", "2024-03-04")]
    assert_equal()
    with outage(postgres):
        said += [load(day, day, code=1) for day in ("2024-03-05", "2024-03-06")]
        assert f"Could not deliver to Postgres at 127.0.0.1:{postgres.port}: " in said[-1].err
        assert len(stored_days()) == 3
        assert "Connection refused" in fx("status --check", code=1).err
        assert "refused" in json.loads(fx("status --json").out)["delivery"]["error"]
        fx("check")
        with monkeypatch.context() as elsewhere:
            elsewhere.delenv("FX_PUBLISH_URL")
            incidents.deliver(Home(load_settings()))
            fx("status --check")
    said.append(fx("sync --no-model --from 2024-03-06"))
    assert_equal()
    fx("status --check")
    loaded = "rates loaded"
    assert server.titles() == [loaded, f"delivery failed, {loaded}", loaded, "recovered"]
    assert_no_secret(home, said, server.messages)


@pytest.mark.slow
def test_a_close_is_delivered_by_its_own_command(spring, fx, pg, seed_instance, assert_equal):
    seed_instance()
    fx("close 2024-02 --year-starts 2")
    assert pg("SELECT count(*) FROM fx.fx_closes") != [(0,)]
    assert_equal()


@pytest.mark.slow
def test_the_sensor_follows_changes_backs_off_and_catches_up(
    spring,
    home,
    postgres,
    pg,
    tick,
    clock,
    assert_equal,
    instance,
):
    def runs_at(moment):
        clock(f"2026-01-05 {moment}")
        return len(tick("delivery_sensor"))

    load_days(home, "2024-03-27")
    assert [runs_at("10:00"), runs_at("10:01")] == [1, 0]
    assert_equal()
    load_days(home, "2024-03-28")
    with outage(postgres):
        assert [runs_at("10:02"), runs_at("10:02:10"), runs_at("10:02:20")] == [1, 0, 1]
        tick("alert_sensor")
        assert "Connection refused" in tick.reason("delivery_sensor")
        tick("health_sensor")
        shown = queries.shown_checks(instance, [CHECK])[CHECK]
        assert "Connection refused" in shown.evaluation.description
    assert [runs_at("10:04"), runs_at("10:05")] == [1, 0]
    assert_equal()
    pg("TRUNCATE fx.fx_rates_daily")
    assert [runs_at("16:00"), runs_at("16:05")] == [0, 1]
    assert_equal()
    incidents.deliver(Home(load_settings()))
    titles = ", ".join(spring.titles())
    assert [titles.count(word) for word in ("failed", "recovered")] == [1, 1]


@contextmanager
def watching(pg):
    """A reader that asks again and again. It yields each state that it has seen."""
    seen, done = set(), threading.Event()

    def watch():
        with psycopg.connect(pg.url, autocommit=True) as con:
            while not done.wait(0.01):
                seen.add(con.execute(SUMS).fetchone())

    (reader := threading.Thread(target=watch)).start()
    try:
        yield seen
        wait_for(lambda: pg(SUMS)[0] in seen, 10, 0.01)
    finally:
        done.set()
        reader.join()


@pytest.mark.slow
def test_a_kill_in_mid_delivery_leaves_the_old_tables_and_no_reader_sees_half(
    server, home, pg, assert_equal
):
    load_history(home, date(1999, 1, 28))
    deliver()
    (before,) = pg(SUMS)
    load_history(home, date(2002, 12, 31))
    command = [BIN / "fx-assets", "sync", "--offline", "--no-model", "--to", "1999-01-04"]
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted"
    with watching(pg) as seen:
        # This lock stops the delivery after it has written two of the tables.
        with psycopg.connect(pg.url) as other:
            other.execute("SELECT FROM fx.fx_rates_monthly FOR UPDATE")
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
                wait_for(lambda: pg(waiting), 60, 0.05)
                process.kill()
        assert pg("SELECT pg_relation_size('fx.fx_rates_daily') > 2e6") == [(True,)]
        assert pg(SUMS) == [before]
        program = (
            "from fx_assets_tests.delivery.conftest import deliver; print(flush=True); deliver()"
        )
        for delay in sorted(random.Random(15).uniform(0.1, 0.9) for _ in range(3)):
            with subprocess.Popen(
                [sys.executable, "-c", program], stdout=subprocess.PIPE
            ) as process:
                process.stdout.readline()
                time.sleep(delay)
                process.kill()
        run("sync --offline --no-model --to 1999-01-04")
    assert_equal()
    assert seen == {before, *pg(SUMS)}


@pytest.mark.slow
def test_a_connection_that_is_cut_in_mid_delivery_changes_nothing(spring, home, pg, assert_equal):
    load_days(home, "2024-03-27")
    before = pg(SUMS)
    cut = "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted"
    with psycopg.connect(pg.url) as other:
        other.execute("SELECT FROM fx.fx_rates_monthly FOR UPDATE")
        threading.Thread(target=wait_for, args=(lambda: pg(cut), 20, 0.05)).start()
        with pytest.raises(DeliveryError, match="terminating connection"):
            deliver()
    assert pg(SUMS) == before
    deliver()
    assert_equal()
    assert problems() == {}


@pytest.mark.slow
def test_a_server_that_never_answers_is_given_up(server, home, monkeypatch):
    load_days(home, "2024-03-27")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("FX_PUBLISH_URL", f"postgresql://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("FX_TIMEOUT_SECONDS", "2")
        with pytest.raises(DeliveryError, match="timeout expired"):
            deliver()


@pytest.mark.slow
def test_no_fault_shows_the_password(server, pg, postgres, home, seed_instance, fx, monkeypatch):
    place, encoded = f"127.0.0.1:{postgres.port}/{pg.database}", quote(PASSWORD, safe="")
    faults = {
        f"postgresql://fx:{encoded}x@{place}": "password authentication failed",
        f"postgresql://{place}?user=fx&password={encoded}x": "password authentication failed",
        f"postgresql://fx:Zebra7%Quill@{place}": "must be percent-encoded",
        f"postgresql://fx:Zebra7%ffQuill@{place}": "must be percent-encoded",
        f"postgresql://{place}?password=Zebra7&Quill=Mossy": "unknown option",
    }
    seed_instance()
    line, said = "sync --offline --no-model --to 1999-01-04", []
    for url, cause in faults.items():
        monkeypatch.setenv("FX_PUBLISH_URL", url)
        said.append(fx(line, code=1))
        assert cause in said[-1].err
    # Dagster's own command shows every log line, and stack traces.
    job = ["job", "execute", "-m", "fx_assets.definitions", "-j", "deliver_to_postgres"]
    (stock := home / "stock").mkdir()
    (stock / "dagster.yaml").write_text("telemetry: {enabled: false}")
    env = os.environ | {"DAGSTER_HOME": str(stock)}
    said.append(subprocess.run([BIN / "dagster", *job], env=env, capture_output=True, text=True))
    assert "Could not deliver" in said[-1].stderr
    assert_no_secret(home, [getattr(s, "stderr", s) for s in said], server.messages)


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://fx:{PASSWORD}@127.0.0.1/db",
        "postgresql://fx:Zebra7@Quill@127.0.0.1/db",
        "postgresql://fx:123/Quill@127.0.0.1/db",
        "postgresql://fx:123?Quill@127.0.0.1/db",
        "postgresql://fx:Zebra7/db",
        "postgresql://me@127.0.0.1/shop&password=Zebra7",
        "postgresql://127.0.0.1?password=Zebra7@Quill",
        "postgresql:/fx:Zebra7@127.0.0.1/db",
        "mysql://fx:Zebra7@127.0.0.1/db",
        "host=127.0.0.1 password=Zebra7",
    ],
)
def test_a_malformed_url_is_refused_without_being_shown(url, monkeypatch):
    monkeypatch.setenv("FX_PUBLISH_URL", url)
    with pytest.raises(UsageError, match="FX_PUBLISH_URL: expected postgresql://") as refused:
        load_settings()
    assert refused.value.__context__ is None
    assert not any(word in str(refused.value) for word in SECRET_WORDS)


@pytest.mark.parametrize(
    ("url", "place"),
    [
        (" postgres://fx:Zebra7@db.example:5432/books\n", "db.example:5432/books"),
        (
            "postgresql+psycopg2://fx:a%40b@[::1]:1,other/books?sslmode=require",
            "[::1]:1,other/books",
        ),
        ("postgresql:///books?host=/run/postgresql&password=Zebra7", "/books"),
    ],
)
def test_the_usual_forms_of_a_url_are_taken(url, place, monkeypatch):
    monkeypatch.setenv("FX_PUBLISH_URL", url)
    settings = load_settings()
    assert settings.publish_place == f"{place}, schema fx"
    assert settings.publish_url.get_secret_value().startswith("postgresql://")


def test_a_schema_name_is_no_place_for_sql(monkeypatch):
    monkeypatch.setenv("FX_PUBLISH_SCHEMA", 'fx"; DROP SCHEMA public; --')
    with pytest.raises(UsageError, match="FX_PUBLISH_SCHEMA: expected at most 63 letters"):
        load_settings()


def test_the_asset_is_downstream_of_the_rates_and_has_no_partitions(monkeypatch):
    monkeypatch.setenv("FX_PUBLISH_URL", "postgresql://127.0.0.1:9/db")
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED")
    graph = build_definitions().resolve_asset_graph()
    (node,) = (node for node in graph.asset_nodes if node.key.path == ["postgres_tables"])
    parents = {key.path[0] for key in node.parent_keys}
    views = {"fx_rates_daily", "fx_rates_monthly"}
    assert parents == {"fx_rates", "fx_extra_rates", "fx_provider_rates", "fx_closes", *views}
    assert (node.partitions_def, [key.name for key in node.check_keys]) == (None, ["equal"])


@pytest.mark.slow
def test_without_the_extra_all_else_works_and_a_delivery_says_what_to_install(stored_days):
    program = """import sys; sys.modules["psycopg"] = None
from fx_assets.cli.app import main; main()"""
    command = [sys.executable, "-c", program, "sync", "--offline", "--no-model", "--to"]
    subprocess.run([*command, "1999-01-04"], check=True)
    env = os.environ | {"FX_PUBLISH_URL": f"postgresql://127.0.0.1:{free_port()}/db"}
    done = subprocess.run([*command, "1999-01-05"], env=env, capture_output=True, text=True)
    assert (done.returncode, len(stored_days())) == (1, 2)
    assert "pip install -c constraints.txt '.[postgres]'" in done.stderr
