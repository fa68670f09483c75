"""The real Dagster daemon and web server."""

import json
import signal
import socket
import subprocess
from datetime import date

import pytest

from fx_assets import calendar
from fx_assets.defs.instance import prepare
from fx_assets.warehouse.store import Warehouse
from fx_assets_tests.system.parity import assert_parity_with_stock
from fx_assets_tests.system.processes import BIN, ROOT, run, serving, session_of, wait_for

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("champion_made", "decision", "version", "word"),
    [("2004-01-02", "promoted", 2, "model promoted"), ("2019-06-28", "kept", 1, "champion kept")],
)
def test_the_drift_of_march_2020_launches_one_retraining(
    server, tmp_path, monkeypatch, champion_made, decision, version, word
):
    monkeypatch.setenv("FX_SOURCE", "auto")
    run("sync --offline", FX_UNTIL=champion_made)
    server.messages.clear()
    monkeypatch.setenv("FX_UNTIL", "2020-03-20")
    with serving(tmp_path / "log") as ui:
        wait_for(lambda: [r["status"] for r in ui.runs("retrain")] == ["SUCCESS"] * 2)
        ui.wait_until_idle("drift_sensor")
        (_, launched) = ui.runs("retrain")
        wait_for(lambda: word in server.messages[-1]["title"])
    assert launched["tags"]["dagster/sensor_name"] == "drift_sensor"
    attempts = json.loads(run("model history --json").stdout)
    assert [(a["trigger"], a["decision"]) for a in attempts[1:]] == [("drift", decision)]
    assert json.loads(run("status --json").stdout)["production_model"]["version"] == version
    titles = " ".join(message["title"] for message in server.messages)
    assert [titles.count(kind) for kind in ("drift", "shock", "loaded", word)] == [1, 1, 1, 1]
    log = (tmp_path / "log").read_text()
    assert not any(
        noise in log
        for noise in ("Warning: Param", "Warning: Func", "WARNING", "ERROR", "Traceback")
    ), log


def test_plain_dagster_dev_shares_the_history_and_finishes_a_backfill_with_a_bad_day(
    server, home, tmp_path, monkeypatch, stored_days
):
    monkeypatch.setenv("FX_UNTIL", "1999-01-08")
    run("sync")
    server.edit("1999-02-10", JPY="-1")
    server.published_until, server.messages = "1999-03-03", []
    with serving(tmp_path / "log", (BIN / "dagster", "dev"), cwd=ROOT) as ui:
        assert [r["jobName"] for r in ui.runs()] == ["load_rates", "forecast_and_watch"]
        ui.backfill(calendar.days(date(1999, 1, 4), date(1999, 3, 4)))
        wait_for(lambda: ui.partitions() == (58, 2, 0))
        ui.wait_until_idle("catch_up_sensor")
        wait_for(lambda: server.messages)
        seen = {r["id"] for r in ui.runs()}
        assert len(ui.runs("load_rates")) == 3
    assert stored_days("fx_quarantine") == ["1999-02-10"]
    assert len(stored_days()) == 42
    assert_parity_with_stock(home, tmp_path)
    assert [message["title"] for message in server.messages] == [
        "fx-assets: day held, rates loaded"
    ]
    with serving(tmp_path / "log") as ui:
        assert seen <= {r["id"] for r in ui.runs()}
        with pytest.raises(OSError), socket.create_server(("127.0.0.1", port := int(ui.url[17:]))):
            pass
        assert f"Port {port} is already in use" in run(f"dev --port {port}", code=2).stderr
        ui.process.send_signal(signal.SIGINT)
        assert ui.process.wait(40) == 0
        wait_for(lambda: not session_of(ui.process), 5)


def test_a_fixing_that_arrives_while_the_daemon_runs_is_loaded_at_the_next_try(
    server, home, tmp_path, monkeypatch, stored_days
):
    monkeypatch.setenv("FX_UNTIL", "1999-01-06")
    server.published_until = "1999-01-05"
    with serving(tmp_path / "log") as ui:
        server.published_until, asked = "1999-01-06", len(server.requests)
        ui.wait_until_idle("catch_up_sensor")
        reasons = [tick["skipReason"] or "" for tick in ui.ticks("catch_up_sensor")]
        assert any("Missing 1999-01-06. The next try is at" in text for text in reasons)
        assert (len(server.requests), len(stored_days())) == (asked, 2)
        # A code server that dies is started again.
        subprocess.run(["pkill", "-9", "-s", str(ui.process.pid), "-f", "api grpc"], check=True)
        # This stands in for the five minutes until that try.
        with Warehouse(home).writing() as con:
            con.execute("UPDATE retries SET asked_at = asked_at - INTERVAL 5 MINUTES")
        wait_for(lambda: len(server.messages) == 2)
        assert ui.partitions() == (3, 0, 0)
    assert server.titles() == ["fixing late, rates loaded", "recovered, rates loaded"]


def test_a_users_blocking_check_holds_its_day_while_the_daemon_loads_the_others(
    server, home, tmp_path, monkeypatch, stored_days
):
    monkeypatch.setenv("FX_UNTIL", "1999-01-07")
    monkeypatch.setenv("TEAM_BAD_DAYS", "1999-01-05")
    monkeypatch.setenv("DAGSTER_HOME", str(prepare(home)))
    command = BIN / "dagster", "dev", "-m", "fx_assets_tests.defs.team"
    with serving(tmp_path / "log", command, cwd=ROOT) as ui:
        wait_for(lambda: server.messages, 400)
        assert ui.partitions() == (3, 1, 0)
    assert stored_days() == ["1999-01-04", "1999-01-06", "1999-01-07"]
    assert stored_days("fx_quarantine") == ["1999-01-05"]
    assert server.titles() == ["day held, rates loaded"]
