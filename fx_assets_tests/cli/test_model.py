import json
import shutil
from datetime import date

import pandas as pd
import pytest

from fx_assets import calendar
from fx_assets.defs import partitions
from fx_assets_tests.conftest import load_history


@pytest.fixture
def sync_to(home, fx, monkeypatch):
    """`sync` on a day up to which the rates are stored, without the years of partition events."""

    def sync(day, code=0):
        load_history(home, date.fromisoformat(day))
        every_day = set(calendar.days(calendar.FIRST_DAY, date.fromisoformat(day)))
        monkeypatch.setattr(partitions, "green_days", lambda _: every_day)
        monkeypatch.setenv("FX_UNTIL", day)
        return fx("sync --offline", code=code)

    return sync


def decisions(fx):
    return [(a["trigger"], a["decision"]) for a in json.loads(fx("model history --json").out)]


@pytest.mark.slow
def test_a_promotion_a_rollback_and_a_move(server, sync_to, fx, sql, home, monkeypatch, tmp_path):
    sync_to("2004-01-02")
    first = sql("FROM fx_forecasts")
    sync_to("2020-03-20")
    assert decisions(fx) == [("first", "promoted"), ("drift", "promoted")]
    assert sql("FROM fx_forecasts WHERE as_of = '2004-01-02'") == first
    fixings = len(calendar.open_days(date(2004, 1, 2), date(2020, 3, 20)))
    made = sql("SELECT count(DISTINCT as_of), max(model_version) FROM fx_forecasts")
    assert made == [(fixings, 2)]
    assert [message["title"] for message in server.messages] == [
        "fx-assets: model promoted, rates loaded",
        "fx-assets: shock, drift, model promoted, rates loaded",
    ]
    assert "version 2, since 2020-03-20" in fx("status").out

    assert "to version 1" in fx("model rollback").out
    assert server.messages[-1]["title"] == "fx-assets: model changed"
    sync_to("2020-03-23")
    assert decisions(fx)[2:] == [("rollback", "rolled back")]
    assert server.messages[-1]["title"] == "fx-assets: rates loaded"

    monkeypatch.setenv("FX_HOME", str(shutil.move(home, tmp_path / "moved")))
    assert json.loads(fx("status --json").out)["production_model"]["version"] == 1
    assert "promoted" in fx("model train").out


@pytest.mark.slow
def test_another_base_and_a_kept_champion(server, sync_to, fx, monkeypatch, tmp_path):
    monkeypatch.setenv("FX_BASE", "jpy")
    sync_to("2004-01-02")
    assert "fx_risk_jpy version 2, lost; version 1 kept" in fx("model train").out
    assert server.messages[-1]["title"] == "fx-assets: champion kept"
    assert "Units per JPY on 2004-01-05" in fx("forecast").out
    fx("export forecasts", tmp_path / "bands.csv")
    bands = pd.read_csv(tmp_path / "bands.csv")
    assert {"USD", "EUR"} <= set(bands["currency"])
    assert bands.notna().all(axis=None)


def test_an_unreachable_mlflow_stops_no_load(fx, home, stored_days, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:hush@127.0.0.1:9")
    error = fx("sync --offline --to 1999-01-05", code=1).err
    assert "MLflow at 127.0.0.1:9 cannot be reached" in error
    assert stored_days() == ["1999-01-04", "1999-01-05"]
    assert not [path for path in home.rglob("*") if path.is_file() and b"hush" in path.read_bytes()]


@pytest.mark.slow
def test_backtest_and_replay_leave_the_home_alone(history, fx, sql, tmp_path):
    scores = fx(
        "model backtest --from 2008-01-01 --to 2008-12-31 --base EUR --out", tmp_path / "b.csv"
    )
    rows = pd.read_csv(tmp_path / "b.csv")
    assert "skill" in scores.out
    assert list(rows) == [row[0] for row in sql("DESCRIBE fx_forecasts")]
    assert (rows["target_day"].nunique(), set(rows["base"])) == (256, {"EUR"})
    replayed = fx("model replay --from 2008-01-01 --to 2008-12-31 --out", tmp_path / "r.png").out
    assert "2008-10" in replayed
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")
    assert "start later" in fx("model backtest --from 2000-01-01 --to 2000-12-31", code=1).err
    assert "XYZ" in fx("model backtest --from 2008-01-01 --to 2008-12-31 --base XYZ", code=2).err
    assert not (history / "mlflow").exists()
