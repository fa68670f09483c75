"""What the UI and `status` show of a bank's rates, and of the decisions about them."""

import json
from datetime import date

import dagster as dg
import pytest

from fx_assets.definitions import build_definitions
from fx_assets_tests.defs.conftest import instance, tick  # noqa: F401
from fx_assets_tests.official.conftest import LAST, load_bank
from fx_assets_tests.official.test_gate import spoil

# ruff: noqa: F811


@pytest.fixture
def check(instance, tick):
    def read(asset, name):
        tick("health_sensor")
        key = dg.AssetCheckKey(dg.AssetKey(asset), name)
        return instance.get_latest_asset_check_evaluation_record(key).evaluation

    return read


@pytest.fixture
def launch(instance):
    """Returns what the run has logged, and the rates that it shows."""

    def run(name, /, **config):
        job = build_definitions().resolve_job_def(name)
        result = job.execute_in_process({"ops": {job.nodes[0].name: {"config": config}}}, instance)
        shown = {}
        for event in result.all_events:
            if event.is_step_materialization:
                shown |= event.step_materialization_data.materialization.metadata
            elif event.is_successful_output:
                shown |= event.step_output_data.metadata
        logs = instance.all_logs(result.run_id)
        said = " ".join(entry.user_message for entry in logs if not entry.is_dagster_event)
        return said, [record.data for record in shown["rates"].records]

    return run


def test_a_waiting_and_an_older_hold_are_listed_with_a_remedy_that_works(banks, check, launch):
    nbp = banks.banks["NBP"]
    spoil(nbp, ["2024-03-05"], 1.5, "USD")
    spoil(nbp, [LAST], 1.5)
    load_bank("NBP", "2002-01-02")
    waiting = check("raw_nbp_rates", "plausible")
    assert (waiting.passed, waiting.severity.value) == (False, "WARN")
    for day, code in ((LAST, "EUR"), ("2024-03-05", "USD")):
        assert f"{day} {code} = {nbp[day][code]}" in waiting.description
        assert f"with day: '{day}', currency: {code}, provider: NBP" in waiting.description
    assert "plausible of raw_nbp_rates lists" in check("fx_nbp_rates", "complete").description

    said, rates = launch("accept_held_rate", day=LAST, currency="EUR", provider="NBP", reason="Ok")
    assert f"Accepted NBP EUR on {LAST}" in said
    assert [(row["currency"], row["value"]) for row in rates] == [("EUR", nbp[LAST]["EUR"])]
    older = check("raw_nbp_rates", "plausible")
    assert (older.passed, LAST in older.description) == (True, False)
    assert [row.data["as_of"] for row in older.metadata["rows"].records] == ["2024-03-05"]


def test_a_recorded_day_and_an_import_show_in_their_runs(banks, launch, home):
    del banks.banks["NBP"]["2024-03-06"]
    load_bank("NBP", "2002-01-02")
    said, rates = launch("record_no_fixing", day="2024-03-06", provider="nbp", reason="None")
    assert "the National Bank of Poland published nothing on 2024-03-06" in said
    assert {row["as_of"] for row in rates} == {"2024-03-05"}
    (home / "b.csv").write_text("month,base,quote,rate\n2024-05,EUR,USD,1.1\n")
    said, (row,) = launch("import_rates", file="b.csv", name="budget")
    assert "Imported BUDGET: 1 new" in said
    assert (row["base"], row["rate"], row["until"]) == ("EUR", "1.1", "2024-05-31")


@pytest.mark.parametrize("command", ["no-fixing", "accept"])
def test_nothing_is_recorded_for_a_bank_that_is_not_loaded(banks, fx, sql, seed_instance, command):
    seed_instance()
    said = fx(f"{command} 2024-03-06 --provider CNB --reason Slip", code=2).err
    assert "add it to FX_OFFICIAL_RATES" in said
    assert sql("FROM fx_no_fixings") == []


def test_a_currency_that_has_ended_is_not_called_fresh(banks, fx, check, monkeypatch):
    for day, rates in banks.banks["NBP"].items():
        if day > "2024-02-29":
            del rates["JPY"]
    load_bank("NBP", "2002-01-02")
    ended = f"JPY has ended: its last rate is of {date(2024, 2, 29)}."
    said = fx("status --check").out
    assert ended in said and "(fresh, without JPY)" in said
    assert ended in check("fx_nbp_rates", "fresh").description
    monkeypatch.setenv("FX_OFFICIAL_RATES", "NBP:JPY")
    assert json.loads(fx("status --json").out)["nbp"]["freshness"] == "stale"
    assert ended in fx("status --check", code=1).err
    assert not check("fx_nbp_rates", "fresh").passed
