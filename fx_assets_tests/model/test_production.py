"""The model in a working home: what is stored, shown and told as its champion changes."""

import json
import re
import shutil
import zipfile
from dataclasses import replace

import dagster as dg
import pandas as pd
import pytest

import fx_assets
from fx_assets import remedies
from fx_assets.definitions import build_definitions
from fx_assets.model import promotion
from fx_assets_tests.model.markets import HISTORY

pytestmark = pytest.mark.slow

NAME = "fx_risk_usd"
VERSIONS = "SELECT as_of::VARCHAR, list(DISTINCT model_version) FROM fx_forecasts GROUP BY 1"


@pytest.fixture
def train_loser(fx, monkeypatch):
    """Registers the next version, with bands that are three times too wide."""
    train = promotion.fit_before_holdout

    def run():
        with monkeypatch.context() as patch:
            patch.setattr(promotion, "fit_before_holdout", lambda *a: replace(train(*a), scale=3.0))
            return fx("model train").out

    return run


def materialize(instance, *assets, tags=None):
    job = dg.define_asset_job("chosen", dg.AssetSelection.assets(*assets))
    definitions = dg.Definitions.merge(build_definitions(), dg.Definitions(jobs=[job]))
    return definitions.resolve_job_def("chosen").execute_in_process(
        instance=instance, tags=tags, raise_on_error=False
    )


def requests_of(instance, sensor):
    definitions = build_definitions()
    with dg.build_sensor_context(instance, definitions=definitions) as context:
        return definitions.resolve_sensor_def(sensor).evaluate_tick(context).run_requests


def shown(instance, asset):
    event = instance.get_latest_materialization_event(dg.AssetKey(asset))
    return {name: entry.value for name, entry in event.asset_materialization.metadata.items()}


def history(fx):
    return [(a["trigger"], a["decision"]) for a in json.loads(fx("model history --json").out)]


def told(server):
    """The title and the text of the one message that has come since the last call."""
    (message,) = server.messages
    server.messages.clear()
    return message["title"].removeprefix("fx-assets: "), message["message"]


def test_the_forecast_says_whether_it_or_the_rates_are_behind(trained, fx, sync, monkeypatch):
    assert fx("forecast").err == ""
    sync("2004-01-05", "--no-model")
    assert fx("forecast").err == (
        "The forecast, from 2004-01-02, is behind the fixing of 2004-01-05. "
        f"To catch up, {remedies.SYNC}.\n"
    )
    monkeypatch.setenv("FX_UNTIL", "2004-01-09")
    assert "The rates are stale" in fx("forecast").err


def test_the_pages_list_every_band_and_each_level_beside_its_threshold(instance, sql):
    bands, report = shown(instance, "fx_forecasts"), shown(instance, "drift_report")
    assert (bands["target_day"], bands["version"], report["version"]) == ("2004-01-05", 1, 1)
    rows = [row.data for row in bands["rates"].records]
    listed = {row["currency"]: float(row["1-99%"].split(" to ")[1]) for row in rows}
    assert listed == pytest.approx(dict(sql("SELECT currency, rate_q99 FROM fx_forecasts")), 1e-5)
    assert [row.data["alarm above"] for row in report["levels"].records][:2] == ["3.0", "1.75"]


def test_a_move_by_hand_and_a_rollback_reach_the_pages_and_the_open_forecast(
    server, instance, mlflow, fx, sql, sync, train_loser
):
    sync("2004-01-05")
    server.messages.clear()
    assert "version 2, lost; version 1 kept" in train_loser()
    title, text = told(server)
    assert title == "champion kept" and "of version 2 was" in text and "that of version 1" in text
    before = sql("FROM fx_forecasts ORDER BY ALL")

    assert not requests_of(instance, "forecast_sensor")
    mlflow.set_registered_model_alias(NAME, "production", "2")
    assert requests_of(instance, "forecast_sensor")
    assert "`production` has moved" in fx("forecast").err
    sync("2004-01-05")
    title, text = told(server)
    assert title == "model changed" and "moved to version 2" in text
    assert dict(sql(VERSIONS)) == {"2004-01-02": [1], "2004-01-05": [2]}
    assert shown(instance, "production_model")["version"] == 2
    assert "version 2, since 2004-01-05" in fx("status").out

    fx("model rollback")
    assert sql("FROM fx_forecasts ORDER BY ALL") == before
    for _ in range(2):
        page = shown(instance, "production_model")
        assert (page["version"], page["decision"]) == (1, "rolled back")
        assert materialize(instance, "production_model").success
    assert history(fx)[1:] == [
        ("manual", "kept"),
        ("by hand", "moved"),
        ("rollback", "rolled back"),
    ]

    # No move leaves bands as wide as version 2's, so its first day adds all of the 0.07.
    mlflow.set_registered_model_alias(NAME, "production", "2")
    sync("2004-01-05")
    sync("2004-01-06")
    assert shown(instance, "drift_report")["bands too wide"] == pytest.approx(0.07)


def test_a_corrected_rate_redoes_the_open_forecast_and_only_that(trained, fx, sql, sync, tmp_path):
    sync("2004-01-05")
    closed = sql("FROM fx_forecasts WHERE as_of = '2004-01-02' ORDER BY ALL")
    with zipfile.ZipFile(HISTORY) as archive:
        rows = pd.read_csv(archive.open(archive.namelist()[0]), dtype=str, index_col="Date")
    rows = rows.loc[["2004-01-05", "2004-01-02"]].dropna(axis=1)
    rows["GBP"] = (1.02 * rows["GBP"].astype(float)).round(5)
    rows.to_csv(tmp_path / "corrected.csv")
    fx("sync --from 2004-01-02 --to 2004-01-05 --source", tmp_path / "corrected.csv")
    ((centre, rate),) = sql(
        """SELECT rate_q99 / exp(q99 / 100), rate FROM fx_forecasts JOIN fx_rates
        USING (as_of, currency) WHERE as_of = '2004-01-05' AND currency = 'GBP'"""
    )
    assert centre == pytest.approx(rate) == float(rows["GBP"].iloc[0]) / float(rows["USD"].iloc[0])
    assert sql("FROM fx_forecasts WHERE as_of = '2004-01-02' ORDER BY ALL") == closed


def test_a_foreign_model_stops_no_load_and_is_rolled_back(
    server, instance, mlflow, fx, sync, stored_days
):
    mlflow.create_model_version(NAME, "file:///elsewhere")
    mlflow.set_registered_model_alias(NAME, "production", "2")
    foreign = "version 2 is not a model that fx-assets trained"
    assert foreign in sync("2004-01-06", code=1).err
    assert stored_days()[-1] == "2004-01-06"
    assert told(server)[0] == "run failed, model changed, rates loaded"
    for result in (fx("model train", code=1), fx("status"), fx("forecast")):
        assert foreign in result.out + result.err
    assert "from version 2 to version 1" in fx("model rollback").out
    assert stored_days("fx_forecasts") == ["2004-01-02", "2004-01-05", "2004-01-06"]
    assert fx("forecast").err == ""


@pytest.mark.parametrize("lost", ["version", "artifacts", "mlflow"])
def test_after_a_loss_in_mlflow_there_is_a_model_again(server, trained, mlflow, fx, sync, lost):
    if lost == "version":
        mlflow.delete_model_version(NAME, "1")
    else:
        shutil.rmtree(trained / ("mlflow" if lost == "mlflow" else "mlflow/artifacts"))
    if lost == "artifacts":
        assert "files of fx_risk_usd version 1 are missing" in sync("2004-01-05", code=1).err
        assert "version 2, promoted" in fx("model train").out
    else:
        assert "promoted" in sync("2004-01-02").err
        assert told(server)[0] == "model changed, model promoted"
    forecast = fx("forecast")
    assert (f"version {1 if lost == 'mlflow' else 2}" in forecast.out, forecast.err) == (True, "")


def test_single_assets_never_work_on_old_rates_or_claim_a_trigger(instance, fx, sync):
    assert materialize(instance, "challenger_model", tags={"fx/trigger": "drift"}).success
    assert instance.get_runs(limit=1)[0].tags["fx/trigger"] == "manual"
    sync("2004-01-09", "--no-model")
    refusal = materialize(instance, "challenger_model").failure_data_for_node("challenger_model")
    assert "have changed since training_set" in refusal.user_failure_data.description
    assert materialize(instance, "production_model").success
    last = json.loads(fx("model history --json").out)[-1]
    assert (last["trigger"], last["as_of"], last["challenger_version"]) == (
        "manual",
        "2004-01-09",
        2,
    )
    assert materialize(instance, "drift_report").success
    assert requests_of(instance, "forecast_sensor")


def test_a_crisis_is_told_and_the_record_of_the_bands_is_kept(server, instance, fx, sql, sync):
    sync("2008-10-31")
    title, text = told(server)
    assert title.startswith("shock, drift, ")
    assert "Shock against USD: " in text and "Drift in USD: " in text
    cause = instance.get_runs(limit=1)[0].tags["fx/cause"]
    assert re.match(r"Drift \(.+\) alarmed on 2008-10", cause) and history(fx)[-1][0] == "drift"

    # The rand fell by 14% on 2008-10-16, when units per dollar rose.
    outcome = "SELECT broke, move, rate FROM fx_forecast_outcomes WHERE currency = 'ZAR' AND"
    rates = sql("SELECT rate FROM fx_rates WHERE currency = 'ZAR' AND as_of = '2008-10-16'")
    ((broke, move, rate),) = sql(f"{outcome} target_day = '2008-10-16'")
    assert (broke, move > 5, rate) == ("q99", True, pytest.approx(rates[0][0]))
    assert sql(f"{outcome} as_of = '2008-10-31'") == [(None, None, None)]
    assert sql("SELECT count(*) FROM fx_forecast_outcomes") == sql(
        "SELECT count(*) FROM fx_forecasts"
    )
    answer = fx("model outcomes").out.splitlines()[0]
    assert answer.startswith("The bands of version 1 were too narrow for ")
    assert answer == shown(instance, "drift_report")["bands_lately"]
    assert "% on 2008-10-" in shown(instance, "drift_report")["recent_shocks"]
    failed = shown(instance, "drift_report")["bands_that_failed"].records[0].data
    warnings = " ".join(fx_assets.risk({failed["currency"]: 1}).warnings)
    assert "Model version 1 has drifted (" in warnings
    assert f"{failed['band'].split()[0]} band of {failed['currency']} has been too" in warnings
    records = json.loads(fx("model outcomes --fixings 5 --json").out)
    assert {record["forecasts"] for record in records} == {5}


def test_a_day_without_a_fixing_is_no_target_and_no_part_of_a_horizon(
    server, trained, fx, sql, monkeypatch
):
    del server.days["2004-01-05"]
    monkeypatch.setenv("FX_UNTIL", "2004-01-05")
    fx("no-fixing 2004-01-05 --reason strike")
    assert sql("SELECT DISTINCT target_day::VARCHAR FROM fx_forecasts") == [("2004-01-06",)]
    assert str(fx_assets.risk({"EUR": 1}, 2).until) == "2004-01-07"
    monkeypatch.setenv("FX_UNTIL", "2004-01-06")
    fx("sync")
    assert "Target days 2004-01-06 to 2004-01-06" in fx("model outcomes").out
    assert "On 120 unseen fixings" in fx("model train").out


def test_a_base_that_has_left_is_named(trained, fx, sync, monkeypatch):
    monkeypatch.setenv("FX_BASE", "TRL")
    left = "TRL has left the ECB's fixings: its last was on 2004-12-31"
    promotion = next(line for line in sync("2005-02-01").err.splitlines() if "promoted" in line)
    assert left in promotion and left in fx("status").out and left in fx("forecast").err


def test_pictures_are_drawn_weekly_and_on_request_and_linked_in_between(instance, sync):
    def pictures():
        pages = shown(instance, "fx_forecasts"), shown(instance, "drift_report")
        (found,) = {
            (page["picture_of"], name in page, page.get("picture_in_run"))
            for name, page in zip(("bands", "signals"), pages, strict=True)
        }
        return found

    sync("2004-01-05")
    monday = instance.get_runs(limit=1)[0].run_id
    assert pictures() == ("2004-01-05", True, None)
    for day in ("2004-01-06", "2004-01-07"):
        sync(day)
        assert pictures() == ("2004-01-05", False, monday)
    assert materialize(instance, "fx_forecasts", "drift_report").success
    assert pictures() == ("2004-01-07", True, None)
