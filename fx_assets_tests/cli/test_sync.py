import json
from xml.etree import ElementTree

import pytest

from fx_assets import calendar
from fx_assets.defs.instance import open_instance
from fx_assets.defs.partitions import green_days
from fx_assets.rates import rate_tables
from fx_assets_tests import exact
from fx_assets_tests.stand_in import answer, ecb_history, wide_csv

ALL_ROWS = "FROM fx_rates ORDER BY ALL"
DAY = "2024-03-13"


def open_days(first, last):
    return [day for day in sorted(ecb_history()) if first <= day <= last]


@pytest.mark.slow
def test_the_whole_history_digit_for_digit_and_a_second_run_changes_nothing(fx, sql, home):
    assert "stale" in fx("sync --offline").err
    rows = sql("SELECT as_of::VARCHAR, currency, rate_per_eur FROM fx_rates")
    stored = {(day, code): f"{rate.normalize():f}" for day, code, rate in rows}
    history = ecb_history()
    assert len(rows) == 229_308
    assert stored == {(d, c): q for d in history for c, q in (history[d] | {"EUR": "1"}).items()}
    bands = json.loads(fx("forecast --json").out)
    assert (len(bands), {row["target_day"] for row in bands}) == (29, {"2026-11-24"})
    published = (home / "fx.duckdb").read_bytes()
    with open_instance(home) as instance:
        runs = instance.get_runs_count()
        fx("sync --offline")
        assert (instance.get_runs_count(), len(green_days(instance))) == (runs, 10_186)
    assert (home / "fx.duckdb").read_bytes() == published
    fx("check")


@pytest.mark.slow
def test_an_error_of_two_weeks_stays_held_and_the_days_on_both_sides_load(
    server, load, stored_days, home
):
    bad = open_days("2024-03-04", "2024-03-15")
    for day in bad:
        server.scale(day, "INR", 100)
    assert "fx-assets accept 2024-03-04" in load("2024-02-26", "2024-03-22", code=1).err
    assert stored_days("fx_quarantine") == bad
    assert stored_days() == [day for day in open_days("2024-02-26", "2024-03-22") if day not in bad]
    with open_instance(home) as instance:
        assert len(green_days(instance)) == 26 - len(bad)
    assert [message["title"] for message in server.messages] == [
        "fx-assets: day held, rates loaded"
    ]


def test_a_range_that_starts_inside_an_error_is_judged_by_days_that_are_not_stored(
    server, load, sql, stored_days
):
    for day in open_days("2024-03-04", "2024-03-13"):
        server.scale(day, "INR", 100)
    load(DAY, DAY, code=1)
    load("2024-03-14", "2024-03-14")
    assert (stored_days("fx_quarantine"), stored_days()) == ([DAY], ["2024-03-14"])


@pytest.mark.slow
def test_a_refetch_that_is_held_or_empty_keeps_the_stored_day(server, load, sql, fx):
    load("2024-03-12", DAY)
    before = sql(ALL_ROWS)
    server.edit(DAY, INR=None)
    assert "INR: is stored for this day" in load(DAY, DAY, code=1).err
    fx("check", code=1)
    server.reset()
    load(DAY, DAY)
    server.lasting_fault = answer(b"[]")
    assert "no fixing for 2024-03-13" in load(DAY, DAY, code=3).err
    assert sql(ALL_ROWS) == before
    fx("check")


@pytest.mark.slow
def test_a_fixing_on_a_closed_day_is_held_until_the_source_drops_it(server, load, fx, stored_days):
    server.days["2024-03-16"] = ecb_history()["2024-03-18"]
    assert "closed_day" in load("2024-03-15", "2024-03-18", code=1).err
    assert stored_days() == ["2024-03-15", "2024-03-18"]
    server.reset()
    load("2024-03-15", "2024-03-18")
    fx("check")


@pytest.mark.slow
def test_chunks_that_arrived_are_loaded_though_a_later_one_fails(server, fx, stored_days):
    server.faults, server.lasting_fault = [None], answer(status=500)
    error = fx("sync --no-model --to 2000-06-30", code=3).err
    assert "Could not fetch 2000-01-05 to 2000-06-30" in error
    assert stored_days() == open_days("1999", "2000-01-04")
    server.lasting_fault = None
    fx("sync --no-model --to 2000-06-30")
    assert stored_days() == open_days("1999", "2000-06-30")
    titles = [message["title"] for message in server.messages]
    assert titles == ["fx-assets: run failed, rates loaded", "fx-assets: recovered, rates loaded"]


@pytest.mark.slow
def test_a_revision_from_the_ecb_is_warned_of_told_and_not_undone(server, load, sql):
    load("2024-03-12", DAY)
    server.edit(DAY, GBP="0.8546")
    assert "GBP = 0.8546: revises the stored 0.85451" in load(DAY, DAY, "--source", "ecb").err
    server.reset()
    load(DAY, DAY)
    assert sql(f"SELECT fx_convert(1, 'EUR', 'GBP', '{DAY}')") == [(0.8546,)]
    (told,) = server.messages[1:]
    assert "2024-03-13 GBP from 0.85451 to 0.8546" in told["message"]


def test_a_file_loads_the_days_that_it_has(server, fx, tmp_path, stored_days):
    path = tmp_path / "it's a file.csv"
    path.write_text(wide_csv({day: ecb_history()[day] for day in ("2024-03-12", DAY)}))
    fx("sync --no-model --source", path)
    assert stored_days() == ["2024-03-12", DAY]
    path.write_text("Date,USD\n03/04/2024,1.08\n")
    assert "day or the month first" in fx("sync --no-model --source", path, code=3).err
    assert "day or the month first" in server.messages[-1]["message"]


@pytest.mark.slow
def test_accepting_a_real_jump_releases_the_held_days_after_it(server, load, fx, sql, stored_days):
    for day in open_days(DAY, "2024-03-18"):
        server.scale(day, "TRY", 3)
    server.edit("2024-03-15", INR="-1")
    load("2024-03-12", "2024-03-18", code=1)
    assert "cannot be accepted" in fx("accept 2024-03-15 --reason x", code=1).err
    assert "not held" in fx("accept 2024-03-12 --reason x", code=1).err
    assert "Still held: 2024-03-15" in fx(f"accept {DAY} --reason", "it's real; --").err
    assert stored_days() == ["2024-03-12", DAY, "2024-03-14", "2024-03-18"]
    assert sql("SELECT reason, rules FROM fx_acceptances") == [("it's real; --", "jump")]
    load(DAY, DAY)
    server.scale(DAY, "TRY", 30)
    load(DAY, DAY, code=1)


def test_a_required_currency_that_is_absent_fails_by_name_and_the_rest_loads(
    server, load, fx, stored_days, monkeypatch, tmp_path
):
    monkeypatch.setenv("FX_REQUIRED_CURRENCIES", "inr, TWD")
    assert "lacks TWD," in load(DAY, DAY, code=1).err
    assert stored_days() == [DAY]
    fx("check --junit", tmp_path / "out" / "checks.xml", code=1)
    cases = ElementTree.parse(tmp_path / "out" / "checks.xml").findall(".//testcase")
    failed = {c.get("name"): c.find("failure").text for c in cases if c.find("failure") is not None}
    assert (len(cases), list(failed)) == (9, ["required_currencies"])
    assert "TWD" in failed["required_currencies"]
    assert len(server.messages) == 1


@pytest.mark.slow
def test_check_fails_on_an_empty_home_and_on_a_hole(server, fx, load, home):
    fx("check", code=1)
    assert not home.exists()
    load("2024-03-11", "2024-03-11")
    load(DAY, DAY)
    assert "Missing 2024-03-12" in fx("check", code=1).out
    fx(f"check --from {DAY}")
    fx("check --from 2020-01-01 --to 2020-01-31", code=1)


def test_a_broken_notifier_fails_nothing_and_the_news_is_sent_later(server, load):
    server.receiver_status = 500
    assert "will be tried again" in load(DAY, DAY).err
    server.receiver_status = 200
    load(DAY, DAY)
    (message,) = server.messages
    assert message["message"].startswith(f"Loaded 1 fixing: {DAY}.")


@pytest.mark.slow
def test_the_daily_message_has_the_rates_and_their_change(server, load, monkeypatch):
    def shown(base, code, day, before):
        now, earlier = exact.rate(base, code, day), exact.rate(base, code, before)
        return f"{code} {float(now):.6g} ({float(now / earlier - 1):+.2%})"

    load("2024-03-08", "2024-03-11")
    majors = [shown("USD", c, "2024-03-11", "2024-03-08") for c in ("EUR", "JPY", "GBP", "CHF")]
    monkeypatch.setenv("FX_REQUIRED_CURRENCIES", "PLN,GBP")
    monkeypatch.setenv("FX_BASE", "GBP")
    load("2024-03-12", "2024-03-12")
    load("2024-03-07", "2024-03-07")
    assert [message["message"].splitlines()[1:] for message in server.messages] == [
        [f"Per USD on 2024-03-11: {', '.join(majors)}."],
        [f"Per GBP on 2024-03-12: {shown('GBP', 'PLN', '2024-03-12', '2024-03-11')}."],
        [],
    ]


def test_a_warehouse_fault_inside_a_run_is_told_and_blocks_no_later_command(
    server, load, monkeypatch, stored_days
):
    def fail(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(rate_tables, "write_fixings", fail)
        assert "No space left on device" in load(DAY, DAY, code=1).err
    assert [message["title"] for message in server.messages] == ["fx-assets: run failed"]
    load(DAY, DAY)
    assert stored_days() == [DAY]


def test_a_day_that_is_not_due_is_not_asked_for(server, load, clock, stored_days):
    clock(f"{DAY} 16:14")
    load("2024-03-12", "2030-01-01")
    assert stored_days() == ["2024-03-12"]
    assert "Nothing is due" in load(DAY, DAY).err


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FX_BASE", "dollar"),
        ("FX_UNTIL", "03/04/2024"),
        ("FX_UNTIL", "1990-01-01"),
        ("FX_SOURCE", "frankfurt"),
        ("FX_RETRY_SECONDS", "-1"),
        ("FX_REQUIRED_CURRENCIES", "USD,EURO"),
        ("FX_FRANKFURTER_URL", "me:hush@example"),
        ("FX_NOTIFY_URLS", "nonsense://hush"),
        ("FX_HOME", calendar.__file__),
    ],
)
def test_a_bad_setting_is_named_before_any_work(fx, home, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    error = fx("sync", code=2).err
    assert name in error
    assert "hush" not in error
    assert not home.exists()


@pytest.mark.parametrize(
    "line",
    [
        "sync --from 2024-02-30",
        "sync --from 2024-03-02 --to 2024-03-01",
        "sync --offline --source ecb",
        "sync --source nowhere.csv",
        "convert 1 EURO USD",
        "convert nan EUR USD",
        "export rates out.pdf",
        "export rates no/such/folder.csv",
    ],
)
def test_wrong_usage_exits_2_with_a_sentence(fx, home, line):
    assert fx(line, code=2).err.endswith(".\n")
    assert not home.exists()
