import dagster as dg
import pytest

from fx_assets.definitions import build_definitions
from fx_assets_tests.defs.conftest import RATES

ALL_ROWS = "FROM fx_rates ORDER BY ALL"
BAD = "2024-03-13"


def test_a_negative_rate_fails_the_check_and_the_run_and_shows_the_row(
    server, load, materialize, sql, fx, statuses
):
    load("2024-03-11", "2024-03-12")
    fx("check")
    before = sql(ALL_ROWS)
    server.edit(BAD, INR="-90.6")
    result = materialize(BAD, BAD)
    (failed,) = (check for check in result.get_asset_check_evaluations() if not check.passed)
    row = failed.metadata["failing_rows"].records[0].data
    assert (result.success, failed.check_name) == (False, "schema")
    assert [row[k] for k in ("as_of", "rule", "currency", "value")] == [
        BAD,
        "bad_rate",
        "INR",
        "-90.6",
    ]
    assert sql(ALL_ROWS) == before
    assert sql("SELECT rule, currency, value FROM fx_quarantine") == [("bad_rate", "INR", "-90.6")]
    assert statuses("2024-03-11", BAD) == "GGF"
    assert "2024-03-13 INR = -90.6" in fx("check", code=1).out
    fx("check --to 2024-03-12")


@pytest.mark.parametrize("value", ["-90.6", "9060"])
def test_no_selection_gets_a_bad_day_past_the_gate(server, load, materialize, stored_days, value):
    load("2024-03-12", "2024-03-12")
    server.edit(BAD, INR=value)
    assert materialize(BAD, BAD, ["raw_rates"], checks=False).success
    for assets in (["fx_rates"], ["validated_rates"], RATES[1:], RATES):
        assert not materialize(BAD, BAD, assets, checks=False).success
    assert not materialize("2024-03-12", "2024-03-14", checks=False).success
    assert stored_days() == ["2024-03-12"]
    assert stored_days("fx_quarantine") == [BAD]


def test_a_closed_day_is_a_green_empty_partition_and_an_unpublished_one_is_not(
    server, materialize, statuses
):
    server.published_until = "2024-03-28"
    result = materialize("2024-03-29", "2024-03-29")
    *views, event = result.asset_materializations_for_node("fx_rates")
    assert [view.asset_key.path for view in views] == [["fx_rates_daily"], ["fx_rates_monthly"]]
    assert event.metadata["dagster/partition_row_count"].value == 0
    assert not materialize("2024-04-02", "2024-04-02").success
    assert statuses("2024-03-29", "2024-04-02", "raw_rates") == "G---F"


def test_each_day_carries_its_own_count_and_preview(server, materialize):
    result = materialize("2024-03-14", "2024-03-16")
    for asset, rows in zip(RATES, (31, 30, 31), strict=True):
        shown = {
            e.partition: e.metadata
            for e in result.asset_materializations_for_node(asset)
            if e.partition
        }
        counts = {day: m["dagster/partition_row_count"].value for day, m in shown.items()}
        assert counts == {"2024-03-14": rows, "2024-03-15": rows, "2024-03-16": 0}
        assert len(shown["2024-03-14"]["preview"].records) == rows


def test_the_accept_job_releases_a_hold_and_the_sensor_loads_it(
    server, load, instance, tick, sql, statuses, clock
):
    clock("1999-01-06 18:00")
    server.scale("1999-01-05", "JPY", 100)
    load("1999-01-04", "1999-01-06", code=1)
    config = {"ops": {"accept": {"config": {"day": "1999-01-05", "reason": "redenominated"}}}}
    build_definitions().resolve_job_def("accept_held_day").execute_in_process(config, instance)
    assert len(tick("catch_up_sensor")) == 1
    assert sql("SELECT fx_convert(1, 'EUR', 'JPY', '1999-01-05')") == [(13096,)]
    assert (statuses("1999-01-04", "1999-01-06"), len(server.requests)) == ("GGG", 1)


def test_secrets_reach_no_event_message_or_file(server, load, instance, home, monkeypatch):
    monkeypatch.setenv("FX_FRANKFURTER_URL", "http://me:hush1@127.0.0.1:9/hush2?key=hush3")
    result = load("2024-03-12", "2024-03-12", code=3)
    assert "127.0.0.1:9 is unreachable" in result.err
    assert "hush" not in result.err + str(server.messages)
    assert instance.get_runs()[0].status == dg.DagsterRunStatus.FAILURE
    assert not [path for path in home.rglob("*") if path.is_file() and b"hush" in path.read_bytes()]
