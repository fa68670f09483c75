"""What the UI is given to show."""

import dagster as dg
import pytest

from fx_assets.definitions import build_definitions
from fx_assets.defs import closes
from fx_assets.defs.instance import queries
from fx_assets.defs.rates import assets
from fx_assets_tests.stand_in import answer

FIRST, FRIDAY = "1999-01-04", "1999-01-08"
STEPS = assets.raw_rates_checks, assets.fx_rates_checks, closes.fx_closes_checks
KEYS = [key for step in STEPS for key in step.check_keys]
PUBLISHED = ("fx_rates", "fx_rates_daily", "fx_rates_monthly")


@pytest.fixture
def page(instance):
    """The metadata of an asset's last materialization."""

    def read(asset):
        (record,) = instance.fetch_materializations(dg.AssetKey(asset), 1).records
        return {name: entry.value for name, entry in record.asset_materialization.metadata.items()}

    return read


@pytest.fixture
def results(instance):
    """Each check's result, or None where the UI says "Not evaluated"."""
    return lambda: {
        f"{key.asset_key.path[0]} {key.name}": shown.evaluation if shown.is_current else None
        for key, shown in queries.shown_checks(instance, KEYS).items()
    }


def test_a_materialization_says_what_its_run_did_and_the_checks_what_is_true_now(
    server, clock, load, page, tick, statuses, results, instance
):
    clock("1999-01-09 09:00")
    load(FIRST, "1999-01-09")
    assert "Saturday 1999-01-09 is closed" in page("fx_rates")["this partition"]
    assert set(page("fx_rates")) == {"this partition", "dagster/partition_row_count"}
    assert "resh" not in str(list(map(page, PUBLISHED)))

    clock("1999-01-13 18:00")
    tick("health_sensor")
    assert "1999-01-13 is due" in results()["fx_rates fresh"].description
    server.lasting_fault = answer(status=503)
    while tick("catch_up_sensor"):
        pass
    tick("health_sensor")
    fresh, complete = results()["fx_rates fresh"], results()["fx_rates complete"]
    assert (fresh.passed, complete.passed) == (False, True)
    for words in ("The rates are stale", "HTTP 503", "1999-01-13 18:05 Frankfurt time"):
        assert words in fresh.description
    assert complete.description.startswith(
        f"Up to the newest fixing, {FRIDAY}, no day is held, missing or incomplete. "
        "The check fresh reports what is overdue: 1999-01-11 to 1999-01-13."
    )
    assert all(results().values())
    assert instance.fetch_materializations(dg.AssetKey("fx_rates"), 1).records[0].run_id
    assert statuses(FIRST, "1999-01-13") == "GGGGGGGFFF"
    assert "The next try is at 1999-01-13 18:05" in tick.reason("catch_up_sensor")
    assert "are true" in tick.reason("health_sensor")


def test_the_columns_are_the_tables_and_a_preview_has_the_whole_day(server, load, sql, page):
    load("2024-03-13", "2024-03-13")
    spec = build_definitions().resolve_assets_def("fx_rates").get_asset_spec()
    columns = [(c.name, c.type) for c in spec.metadata["dagster/column_schema"].columns]
    assert columns == [row[:2] for row in sql("DESCRIBE fx_rates")]
    shown = [record.data["currency"] for record in page("fx_rates")["preview"].records]
    assert [(code,) for code in shown] == sql("SELECT currency FROM fx_rates ORDER BY 1")


@pytest.mark.slow
def test_results_that_a_later_materialization_hides_are_given_again(
    server, clock, load, materialize, tick, results
):
    clock("1999-01-08 18:00")
    server.scale("1999-01-06", "JPY", 100)
    load(FIRST, FRIDAY, code=1)
    materialize(FIRST, FIRST, ["fx_rates"], checks=False)
    assert results()["fx_rates complete"] is None
    tick("health_sensor")
    assert all(results().values())
    assert "Held 1999-01-06" in results()["fx_rates complete"].description


@pytest.mark.slow
def test_the_sensor_leaves_a_users_results_alone_and_old_warnings_are_not_among_them(
    server, clock, load, instance, tick, results
):
    clock("1999-01-15 18:00")
    load(FIRST, "1999-01-15")
    server.edit("1999-01-05", GBP="0.7123")
    assert "revises" in load("1999-01-05", "1999-01-05").err
    everything = dg.define_asset_job("execute_all", dg.AssetSelection.checks(*KEYS))
    merged = dg.Definitions.merge(build_definitions(), dg.Definitions(jobs=[everything]))
    merged.resolve_job_def("execute_all").execute_in_process(instance=instance)
    assert all(result.passed for result in results().values())
    assert "are true" in tick.reason("health_sensor")


def test_a_held_day_with_older_rates_stays_red_and_its_run_opens_on_the_finding(
    server, load, materialize, statuses, instance
):
    day = "2024-03-13"
    load(day, day)
    server.scale(day, "JPY", 100)
    load(day, day, code=1)
    assert not materialize(day, day, ["fx_rates"], checks=False).success
    assert statuses(day, day) == "F"
    for run in instance.get_runs(limit=2):
        (entry,) = instance.all_logs(run.run_id, dg.DagsterEventType.RUN_FAILURE)
        shown = entry.dagster_event.job_failure_data.error.to_string()
        assert shown.startswith(f"Held {day}.\n{day} JPY = ")
        assert ("Jobs > accept_held_day" in shown, "Stack Trace" in shown) == (True, False)


def test_a_sensor_waits_longer_after_each_failure(server, clock, load, tick, monkeypatch):
    clock("1999-01-04 18:00:00")
    load(FIRST, FIRST)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nonsense://nowhere")
    started = []
    for moment in ("00:00", "00:14", "00:15", "01:14", "01:15"):
        clock(f"1999-01-04 18:{moment}")
        started.append(len(tick("forecast_sensor")))
    assert started == [1, 0, 1, 0, 1]
    assert tick.reason("forecast_sensor") == "The last try failed. The next is in 240 seconds."


@pytest.mark.slow
def test_the_sensor_does_not_name_a_day_that_has_been_accepted(server, load, fx, tick, monkeypatch):
    monkeypatch.setenv("FX_UNTIL", "1999-01-08")
    server.scale("1999-01-06", "JPY", 2.5)
    load("1999-01-04", "1999-01-08", code=1)
    assert tick.reason("catch_up_sensor").startswith("Held 1999-01-06. The next try is at")
    fx("accept 1999-01-06 --reason Checked")
    assert tick.reason("catch_up_sensor").startswith("There is nothing to load.")


def test_a_day_that_is_not_due_stays_blank_and_fails_no_other(
    server, clock, materialize, statuses, stored_days, tick
):
    clock("1999-01-11 11:00")
    server.published_until = FRIDAY
    assert materialize(FIRST, "1999-01-11").success
    assert (statuses(FIRST, "1999-01-11"), stored_days()[-1]) == ("GGGGGGG-", FRIDAY)
    clock("1999-01-12 11:00")
    server.published_until = "1999-01-11"
    assert materialize("1999-01-12", "1999-01-12").success
    assert statuses("1999-01-12", "1999-01-12", "raw_rates") == "-"
    # A fixing that is out a little before it is due loads all the same.
    server.published_until = "1999-01-12"
    assert materialize("1999-01-11", "1999-01-12").success
    assert statuses(FIRST, "1999-01-12") == "G" * 9


def failure_of(result):
    (event,) = result.get_step_failure_events()
    return event.step_failure_data.user_failure_data.description


@pytest.mark.slow
def test_a_run_names_each_of_its_faults_and_a_check_promises_no_load(
    server, clock, materialize, instance, load, fx
):
    clock("1999-01-08 18:00")
    del server.days["1999-01-05"]
    server.scale("1999-01-07", "JPY", 100)
    said = failure_of(materialize(FIRST, FRIDAY))
    assert "no fixing for 1999-01-05" in said and "1999-01-07 JPY = " in said
    assert load(FIRST, FRIDAY, code=1).err.count("1999-01-07 JPY = ") == 1
    checks = build_definitions().resolve_job_def("check_rates")
    said = failure_of(checks.execute_in_process(instance=instance, raise_on_error=False))
    assert said.startswith("Held 1999-01-07.\n")
    # Another sync would not bring a day that the source has answered without.
    said = fx("check", code=1).out
    assert "Missing 1999-01-05. The source has no fixing" in said and "fx-assets sync`" not in said


@pytest.mark.slow
@pytest.mark.parametrize("name", ["history/runs.db", "history/runs/index.db"])
def test_a_damaged_file_of_dagsters_is_named_with_a_remedy_that_works(server, load, home, name):
    load(FIRST, FIRST)
    (home / "dagster" / name).write_bytes(b"rubbish" * 1000)
    said = load(FIRST, FIRST, code=1).err
    assert f"{home / 'dagster' / name} is damaged" in said
    assert f"move {home / 'dagster/history'} away" in said
    (home / "dagster/history").rename(home.parent / "moved")
    load(FIRST, FIRST)
