import shutil
from datetime import datetime

import dagster as dg
import pytest

from fx_assets import calendar
from fx_assets.definitions import build_definitions
from fx_assets.defs import partitions
from fx_assets.defs.runs import liveness
from fx_assets_tests.stand_in import answer

# The first weeks of the history, so that a home is complete after a few days.
FIRST = "1999-01-04"


def settle(tick):
    """Tick until nothing more happens. Returns how many runs that took."""
    runs = 0
    while started := len(tick("catch_up_sensor")):
        runs += started
        tick("alert_sensor")
    tick("alert_sensor")
    tick("health_sensor")
    return runs


def shown(instance, asset, check):
    key = dg.AssetCheckKey(dg.AssetKey(asset), check)
    record = instance.event_log_storage.get_latest_asset_check_execution_by_key([key])[key]
    return record.evaluation.passed


def test_downtime_is_filled_in_one_run_with_one_message(server, clock, load, tick, statuses):
    load(FIRST, "1999-01-05")
    clock("1999-01-20 09:00")
    server.messages.clear()
    assert settle(tick) == 1
    assert statuses(FIRST, "1999-01-20") == "G" * 16 + "-"
    assert [message["message"].splitlines()[0] for message in server.messages] == [
        "Loaded 10 fixings: 1999-01-06 to 1999-01-19."
    ]


@pytest.mark.slow
def test_after_a_failed_backfill_every_good_day_is_loaded_and_one_message_sent(
    server, clock, materialize, tick, statuses, instance
):
    clock("1999-01-20 09:00")
    server.published_until = "1999-01-19"
    server.edit("1999-01-08", JPY="-1")
    assert not materialize(FIRST, "1999-01-20").success
    tick("alert_sensor")
    assert settle(tick) == 2
    assert statuses(FIRST, "1999-01-20") == "GGGGF" + "G" * 11 + "F"
    assert server.titles() == ["day held, rates loaded"]
    assert "1999-01-20" not in server.messages[0]["message"]
    assert len(server.requests) == 1
    assert not shown(instance, "fx_rates", "complete")
    assert not shown(instance, "raw_rates", "schema")

    server.reset()
    assert settle(tick) == 0
    clock("1999-01-20 10:01")
    assert settle(tick) == 1
    assert statuses(FIRST, "1999-01-19") == "G" * 16
    assert shown(instance, "fx_rates", "complete")


def test_a_failed_backfill_of_stored_days_ends_green_again(
    server, clock, load, materialize, tick, statuses, instance
):
    clock("1999-01-09 09:00")
    load(FIRST, "1999-01-09")
    server.lasting_fault = answer(status=503)
    assert not materialize(FIRST, "1999-01-09").success
    assert statuses(FIRST, "1999-01-09") == "F" * 6
    assert settle(tick) == 1
    assert statuses(FIRST, "1999-01-09") == "G" * 6
    assert server.titles() == ["rates loaded", "run failed"]
    assert "The stored rates of 1999-01-04 to 1999-01-08 are kept" in server.messages[1]["message"]
    assert instance.get_runs()[0].tags["fx/fetched"] == "nothing, earlier rates kept"


@pytest.mark.slow
def test_a_late_fixing_is_told_once_and_so_is_its_recovery(server, clock, load, tick, instance):
    clock("1999-01-06 16:00")
    server.published_until = "1999-01-05"
    load(FIRST, "1999-01-06")
    server.messages.clear()
    assert (settle(tick), shown(instance, "fx_rates", "fresh")) == (0, True)
    for time, runs, told in [("16:20", 1, 0), ("16:22", 0, 0), ("17:05", 1, 1), ("18:00", 1, 1)]:
        clock(f"1999-01-06 {time}")
        assert (settle(tick), server.titles()) == (runs, ["fixing late"] * told)
    assert not shown(instance, "fx_rates", "fresh")
    server.published_until = "1999-01-06"
    clock("1999-01-06 19:00")
    assert (settle(tick), shown(instance, "fx_rates", "fresh")) == (1, True)
    assert server.titles() == ["fixing late", "recovered, rates loaded"]


@pytest.mark.slow
def test_a_dead_source_costs_one_run_a_try_and_one_message(server, clock, load, tick, instance):
    load(FIRST, "1999-01-05")
    server.lasting_fault, server.messages = answer(status=503), []
    for day in ("07", "12", "19"):
        clock(f"1999-01-{day} 18:00")
        assert settle(tick) == 1
    assert server.titles() == ["run failed"]
    assert shown(instance, "fx_rates", "schema")


@pytest.mark.slow
def test_a_recent_day_that_lacks_a_currency_is_asked_for_again(server, clock, fx, sql):
    clock("1999-01-06 18:00")
    server.edit("1999-01-06", JPY=None)
    assert "JPY: is missing from frankfurter" in fx("sync --no-model").err
    fx("sync --no-model")
    server.reset()
    fx("sync --no-model")
    assert sql("SELECT count(*) FROM fx_rates WHERE currency = 'JPY'") == [(3,)]
    assert "Nothing to load" in fx("sync --no-model").err


def test_a_killed_run_is_failed_and_told_but_a_live_one_is_waited_for(
    server, instance, home, tick, statuses, monkeypatch
):
    monkeypatch.setenv("FX_UNTIL", "1999-01-05")
    job = build_definitions().resolve_job_def("load_rates")
    run = instance.create_run_for_job(job, tags=job.run_tags | {"dagster/partition": FIRST})
    with liveness.working_on(home, run.run_id):
        assert settle(tick) == 0
        (lock,) = (home / "running").glob("*.lock")
    lock.touch()
    assert settle(tick) == 1
    assert statuses(FIRST, "1999-01-05") == "GG"
    assert server.titles() == ["run failed, rates loaded"]


def test_with_too_little_history_the_model_says_so_and_waits(server, load, tick, fx, home):
    load(FIRST, "1999-01-08")
    assert (len(tick("forecast_sensor")), len(tick("forecast_sensor"))) == (1, 0)
    assert not tick("drift_sensor")
    assert "needs 1,120 fixings of history, and there are 5" in fx("status").out


@pytest.mark.parametrize(
    ("day", "until", "requested"),
    [("2024-03-28", "", True), ("2024-03-30", "", False), ("2024-03-28", "2024-03-27", False)],
)
def test_the_schedule_asks_for_its_own_day(instance, monkeypatch, day, until, requested):
    monkeypatch.setenv("FX_UNTIL", until)
    definitions = build_definitions()
    moment = datetime.fromisoformat(f"{day} 16:15").replace(tzinfo=calendar.FRANKFURT)
    context = dg.build_schedule_context(
        instance, moment, repository_def=definitions.get_repository_def()
    )
    schedule = definitions.resolve_schedule_def("daily_fixing")
    requests = schedule.evaluate_tick(context).run_requests
    assert [request.partition_key for request in requests] == [day] * requested
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("15 16 * * *", "Europe/Berlin")
    assert partitions.DAILY.get_first_partition_key() == FIRST


@pytest.mark.slow
def test_a_sync_under_a_clock_that_is_months_ahead_delays_nothing(
    server, clock, fx, tick, statuses
):
    server.published_until = "1999-01-05"
    clock("1999-06-01 18:00")
    fx("sync --no-model", code=3)
    assert settle(tick) == 0
    clock("1999-01-06 16:00")
    assert settle(tick) == 0
    server.messages.clear()
    clock("1999-01-06 18:00")
    assert (settle(tick), server.titles()) == (1, ["fixing late"])
    server.published_until = "1999-01-07"
    clock("1999-01-07 18:00")
    assert (settle(tick), statuses(FIRST, "1999-01-07")) == (1, "GGGG")


SENSORS = ["catch_up_sensor", "forecast_sensor", "drift_sensor", "alert_sensor", "health_sensor"]


@pytest.mark.slow
def test_the_sensors_restore_a_truncated_warehouse_and_tell_of_it_once(
    server, clock, fx, tick, home, stored_days
):
    clock("1999-01-05 18:00")
    fx("sync")
    server.messages.clear()
    path = home / "warehouse" / "warehouse.duckdb"
    path.write_bytes(path.read_bytes()[:20_000])
    for name in SENSORS[::-1] + SENSORS:
        tick(name)
    fx("sync")
    assert (server.titles(), stored_days()) == (["storage repaired"], [FIRST, "1999-01-05"])


def test_a_warehouse_that_cannot_be_used_is_one_alert_by_either_route(
    server, clock, fx, tick, home
):
    clock("1999-01-05 18:00")
    fx("sync --no-model")
    server.messages.clear()
    shutil.rmtree(home / "warehouse")
    (home / "warehouse").touch()
    for name in SENSORS * 2:
        assert not tick(name)
    assert "Cannot use the warehouse" in fx("sync", code=1).err
    assert server.titles() == ["run failed"]
    (home / "warehouse").unlink()
    fx("sync --no-model")
    assert not list(home.glob("fault-told-*"))
