"""Faults of the home, the settings and the receivers: each gets a sentence, and one alert."""

import json
import os
import re
import signal
import threading

import duckdb
import pytest
import yaml

import fx_assets
from fx_assets.alerts import notify
from fx_assets.rates import rate_tables
from fx_assets_tests.system.processes import ROOT

DAY = "2024-03-13"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("storage: [\npassword: hush", "line 2 is not valid YAML"),
        ("run_queue: {max_concurrent_runs: hush}", "at run_queue.max_concurrent_runs"),
        ("colour: hush", "field not defined"),
        ("instance_class: {module: hush, class: Nothing}", "it leads to a"),
        ("- hush", "it leads to a"),
    ],
)
def test_a_malformed_dagster_yaml_is_named_and_told_once(server, load, home, text, cause):
    (home / "dagster").mkdir(parents=True)
    (home / "dagster" / "dagster.yaml").write_text(text)
    for _ in range(2):
        error = load(DAY, DAY, code=1).err
        assert ("dagster.yaml" in error, cause in error, "hush" in error) == (True, True, False)
    assert server.titles() == ["run failed"]


@pytest.mark.parametrize("name", ["what?", "no#1", "a%20b"])
def test_a_home_that_no_url_can_name_is_refused(fx, tmp_path, monkeypatch, name):
    monkeypatch.setenv("FX_HOME", str(tmp_path / name))
    assert "FX_HOME: the databases cannot work in a folder" in fx("sync --offline", code=2).err
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_during_a_query_ends_the_command(server, fx, monkeypatch):
    def slow_query(*_):
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        duckdb.connect().execute("SELECT sum(hash(range)) FROM range(200_000_000)")

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        monkeypatch.setattr(rate_tables, "write_fixings", slow_query)
        assert "Forecasting" not in fx(f"sync --from {DAY} --to {DAY}", code=130).err
        monkeypatch.setattr("fx_assets.warehouse.no_fixings.days", slow_query)
        fx("sync", code=130)
    finally:
        signal.signal(signal.SIGINT, before)


def test_status_names_a_forgotten_fx_until(server, load, fx, clock, monkeypatch):
    monkeypatch.setenv("FX_UNTIL", DAY)
    clock(f"{DAY} 18:00")
    load(DAY, DAY)
    assert "FX_UNTIL" not in fx("status --check").out
    clock("2024-04-18 18:00")
    assert f"FX_UNTIL stops the loads at {DAY}. Without it, 2024-04-18" in fx("status").out
    assert json.loads(fx("status --json").out)["until"] == DAY
    monkeypatch.delenv("FX_UNTIL")
    assert "The rates are stale" in fx("status --check", code=1).err


@pytest.mark.parametrize(
    "urls",
    [
        "{0},",
        ",{0}",
        "{0},,{0}",
        "{0}, slak://a/b",
        "{0},slack:/a/b",
        "{0} hooks.example/hush",
        "{0}/x,example/hush",
    ],
)
def test_each_notification_url_is_checked(fx, monkeypatch, urls):
    monkeypatch.setenv("FX_NOTIFY_URLS", urls.format("json://127.0.0.1:9"))
    error = fx("sync", code=2).err
    assert ("FX_NOTIFY_URLS" in error, "hush" in error) == (True, False)


@pytest.mark.parametrize("urls", ["{0},{0}", " {0} , {0} ", "{0};{0}", "{0}\n{0}?:to=a@b.c,d@e.f"])
def test_each_notification_url_gets_the_message(server, urls):
    assert notify.send(urls.format(os.environ["FX_NOTIFY_URLS"]), "title", "body", urgent=False)
    assert [message["message"] for message in server.messages] == ["body"] * 2


def test_a_url_may_have_spaces_commas_and_colons_as_in_apprise(server):
    host = f"127.0.0.1:{server.server_port}"
    notify.validate(f"ntfy://{host}/t?tags=a,b:c json://me:a,b:c@{host}")
    urls = f"json://{host}/x?:team=FX rates, json://{host}/x?:team=a,b:c"
    assert notify.send(urls, "title", "body", urgent=False)
    assert [message["team"] for message in server.messages] == ["FX rates", "a,b:c"]


@pytest.mark.parametrize("limit", [160, 1024, 2000])
def test_a_message_is_cut_to_what_its_service_allows(server, monkeypatch, limit):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", limit)
    assert notify.send(os.environ["FX_NOTIFY_URLS"], "day held", "Held. " * 1000, urgent=True)
    (message,) = server.messages
    assert limit - 40 < len(message["title"] + message["message"]) <= limit
    assert message["message"].endswith("See `fx-assets status`.")


def test_a_message_that_is_refused_holds_up_no_later_one(server, load):
    server.refused_word = DAY
    assert "will be tried again" in load(DAY, DAY).err
    load("2024-03-14", "2024-03-14")
    (message,) = server.messages
    assert message["message"].startswith("Loaded 1 fixing: 2024-03-14.")


@pytest.mark.slow
def test_redis_never_hands_out_a_step_again_while_its_run_may_last(monkeypatch):
    monkeypatch.setenv("FX_CELERY_BROKER_URL", "redis://127.0.0.1:9")
    from fx_assets.defs.worker import app

    monitoring = yaml.safe_load((ROOT / "dagster.yaml").read_text())["run_monitoring"]
    timeout = app.conf.broker_transport_options["visibility_timeout"]
    assert timeout > monitoring["max_runtime_seconds"]


def test_the_version_is_the_changelogs_newest(fx):
    newest = re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1]
    assert fx("--version").out.strip() == fx_assets.__version__ == newest
