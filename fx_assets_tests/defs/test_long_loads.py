"""A load of more than a year is a run of its last fixing, which marks the earlier days itself."""

import dagster as dg
import pytest

from fx_assets_tests.defs.conftest import RATES

FIRST, LAST, DAYS = "2023-01-02", "2024-03-10", 434


def test_every_day_is_green_and_the_last_fixing_shows_its_rates(server, load, instance, statuses):
    # These days have unusual moves, but none on the last fixing.
    assert "Warning" not in load(FIRST, LAST).err
    for asset in RATES:
        assert statuses("2023-01-01", "2024-03-11", asset) == "-" + "G" * DAYS + "-"
    (run,) = instance.get_runs()
    assert run.tags["fx/days"] == f"{FIRST} {LAST}"
    for asset in RATES:
        marks = instance.fetch_materializations(dg.AssetKey(asset), 1000).records
        assert [mark.run_id for mark in marks] == [run.run_id] * DAYS
    assert len(instance.all_logs(run.run_id)) < 3 * DAYS + 100
    sunday, _, friday, thursday = (
        record.asset_materialization
        for record in instance.fetch_materializations(dg.AssetKey("fx_rates"), 4).records
    )
    assert (sunday.partition, sunday.metadata["dagster/partition_row_count"].value) == (LAST, 0)
    assert friday.metadata["dagster/partition_row_count"].value == 31
    assert (
        thursday.metadata["this partition"].value
        == f"Run {run.run_id[:8]} loaded {FIRST} to {LAST}."
    )


@pytest.mark.slow
def test_a_held_day_is_never_green(server, load, statuses, stored_days):
    server.edit("2023-02-01", INR="0")
    assert "2023-02-01" in load(FIRST, LAST, code=1).err
    assert statuses(FIRST, LAST) == "G" * 30 + "-" + "G" * (DAYS - 31)
    assert "2023-02-01" not in stored_days()


@pytest.mark.slow
def test_it_turns_a_failed_day_green(server, load, statuses):
    server.edit("2023-02-01", INR="0")
    load("2023-02-01", "2023-02-01", code=1)
    assert statuses("2023-02-01", "2023-02-01") == "F"
    server.reset()
    load(FIRST, LAST)
    assert statuses(FIRST, LAST) == "G" * DAYS


@pytest.mark.slow
@pytest.mark.parametrize("until", ["2000-03-10", "2000-03-12"])
def test_the_sensor_loads_this_way_too(tick, statuses, monkeypatch, until):
    monkeypatch.setenv("FX_UNTIL", until)
    monkeypatch.setenv("FX_SOURCE", "bundled")
    (request,) = tick("catch_up_sensor")
    assert "fx/days" in request.tags
    assert set(statuses("1999-01-04", "2000-03-10")) == {"G"}
    assert not tick("catch_up_sensor")
