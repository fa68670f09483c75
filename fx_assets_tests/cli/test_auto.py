"""The default source: the ECB itself after the bundled history, and Frankfurter for the rest."""

import json
import random
import time
from contextlib import suppress
from datetime import date

import pytest

from fx_assets import calendar
from fx_assets.errors import SourceError
from fx_assets_tests.conftest import load_directly
from fx_assets_tests.stand_in import StandIn, answer, ecb_history, later_days, wide_csv

END, NEW, LAST = "2026-11-23", "2026-11-24", "2026-12-04"
TRUTH = {day: ecb_history()[day] for day in ecb_history() if day > "2026-08"} | later_days(LAST)
NEW_DAYS = sorted(day for day in TRUTH if day > END)
SPAN = date.fromisoformat(NEW), date.fromisoformat(LAST)
DOWN = answer(status=503)


@pytest.fixture
def ecb(server, monkeypatch, clock):
    """The ECB's site. The fixture `server` is then Frankfurter alone."""
    with StandIn() as site:
        site.days, server.days = dict(TRUTH), dict(TRUTH)
        monkeypatch.setenv("FX_ECB_URL", f"{site.url}/hist.zip")
        monkeypatch.setenv("FX_SOURCE", "auto")
        clock(f"{LAST} 18:00")
        yield site


@pytest.fixture
def stored(sql):
    def read(since=NEW):
        days = {}
        for day, code, rate in sql(
            f"SELECT as_of, currency, rate_per_eur FROM fx_rates WHERE as_of >= '{since}'"
        ):
            days.setdefault(str(day), {})[code] = float(rate)
        return days

    return read


def numbers(days):
    return {d: {c: float(q) for c, q in days[d].items()} | {"EUR": 1} for d in days if d > END}


def sources(sql):
    return dict(
        sql(f"SELECT source, count(DISTINCT as_of) FROM fx_rates WHERE as_of > '{END}' GROUP BY 1")
    )


@pytest.fixture
def sync(fx, seed_instance, monkeypatch):
    """A plain `sync` of a home that begins in November, as if there were no years before."""
    monkeypatch.setattr(calendar, "FIRST_DAY", date(2026, 11, 20))
    seed_instance()
    return lambda *more, code=0: fx("sync --no-model", *more, code=code)


@pytest.mark.slow
def test_frankfurter_gives_only_what_the_ecb_lacks(ecb, server, load, sql, stored):
    for day in NEW_DAYS[:-1]:
        server.scale(day, "GBP", 1.001)
    del ecb.days[LAST]
    load(NEW, LAST)
    assert (stored(), sources(sql)) == (numbers(TRUTH), {"ecb": 8, "frankfurter": 1})
    assert [(request["from"], request["to"]) for request in server.requests] == [(LAST, LAST)]


@pytest.mark.slow
def test_either_source_is_enough_and_the_ecb_confirms_or_replaces_the_others_days(
    ecb, server, sync, sql, stored, fx
):
    ecb.lasting_fault = DOWN
    server.scale("2026-11-26", "GBP", 1.001)
    server.edit("2026-11-27", XAU="0.0004")
    assert "A later load checks the rates against its file" in sync().err
    assert json.loads(fx("status --json").out)["unconfirmed_days"] == NEW_DAYS
    ecb.lasting_fault, server.lasting_fault = None, DOWN
    sync()
    assert (stored(), sources(sql)) == (numbers(TRUTH), {"ecb": 9})
    assert sql("SELECT currency, new_rate_per_eur IS NULL FROM fx_revisions") == [
        ("GBP", False),
        ("XAU", True),
    ]
    ecb.lasting_fault = DOWN
    assert "HTTP 503" in sync().err
    assert server.titles() == ["rates loaded", "rate revised"]


def test_with_both_down_the_error_names_both(ecb, server, load):
    ecb.lasting_fault = server.lasting_fault = DOWN
    error = load(NEW, LAST, code=3).err
    assert "The ECB at" in error and "Frankfurter at" in error
    assert server.titles() == ["run failed"]


def test_a_dead_ecb_and_an_empty_mirror_are_a_fault_and_no_late_fixing(ecb, server, sync, fx):
    ecb.lasting_fault = DOWN
    del server.days[LAST]
    assert "HTTP 503" in sync(code=3).err
    assert "HTTP 503" in fx("status").out
    assert server.titles() == ["run failed, rates loaded"]


@pytest.mark.slow
@pytest.mark.parametrize("fault", [lambda _: time.sleep(1), answer(status=503, Retry_After=30)])
def test_a_dead_ecb_is_asked_once_however_many_runs_a_sync_makes(
    ecb, sync, load, fault, monkeypatch, stored
):
    load("2026-11-27", "2026-11-27")
    monkeypatch.setenv("FX_TIMEOUT_SECONDS", "0.5")
    ecb.lasting_fault, ecb.requests = fault, []
    assert sync().err.count("Loading") == 2
    assert (len(ecb.requests), stored()) == (1, numbers(TRUTH))


@pytest.mark.slow
def test_each_load_picks_up_corrections_but_leaves_a_users_file_alone(
    ecb, sync, tmp_path, stored, fx, monkeypatch
):
    monkeypatch.setattr(calendar, "FIRST_DAY", date(2026, 9, 7))
    sync()
    (path := tmp_path / "mine.csv").write_text(wide_csv({NEW: TRUTH[NEW] | {"GBP": "0.84"}}))
    fx(f"sync --no-model --from {NEW} --source", path)
    for day in ("2026-09-07", NEW, "2026-12-01"):
        ecb.edit(day, GBP="0.83999")
    assert "their source, file, outranks it" in sync().err
    days = stored("2026-09-01")
    assert [days[day]["GBP"] for day in ("2026-09-07", NEW, "2026-12-01")] == [
        0.83999,
        0.84,
        0.83999,
    ]
    fx(f"sync --no-model --source ecb --from {NEW} --to {NEW}")
    ecb.edit(NEW, GBP="0.83998")
    sync()
    assert stored()[NEW]["GBP"] == 0.83998


@pytest.mark.slow
def test_an_ecb_that_stays_silent_is_told_of_once(ecb, server, home, sync):
    ecb.lasting_fault = DOWN
    for _ in range(5):
        load_directly(home, *SPAN, "auto")
    for _ in range(2):
        sync()
    assert server.titles() == ["rates unconfirmed, rates loaded"]


@pytest.mark.slow
def test_a_day_without_some_currencies_is_incomplete_until_the_ecb_settles_it(
    ecb, server, sync, fx, stored
):
    ecb.lasting_fault = DOWN
    for day in NEW_DAYS[:2]:
        server.edit(day, JPY=None)
    for day in NEW_DAYS[6:]:
        for source in (server, ecb):
            source.edit(day, ZAR=None)
    sync()
    incomplete = json.loads(fx("status --json").out)["incomplete_days"]
    assert incomplete == NEW_DAYS[:2] + NEW_DAYS[6:]
    assert f"{NEW} JPY: is missing from frankfurter" in fx("check", code=1).out
    assert "is incomplete" in fx(f"convert 1 JPY USD --on {NEW}", code=1).err
    assert "Incomplete" in fx("status --check", code=1).err
    assert server.titles() == ["day incomplete, rates loaded"]
    ecb.lasting_fault = None
    sync()
    assert stored() == numbers(ecb.days)
    fx("status --check")


def damage(source, rng):
    """Gives a source a seeded mix of true, wrong, partial and absent days, or takes it down."""
    source.days, source.lasting_fault = dict(TRUTH), DOWN if rng.random() < 0.25 else None
    for day in rng.sample(NEW_DAYS, 4):
        codes = rng.sample(sorted(TRUTH[day]), 8)
        match rng.randrange(6):
            case 0 | 1:
                source.scale(day, codes[0], rng.choice([1.001, 1.04, 0.9, 1.45, 0.55, 100, -1]))
            case 2:
                source.edit(day, **dict.fromkeys(codes[: rng.choice([1, 2, 8])]))
            case 3:
                source.days[day] = TRUTH[rng.choice(NEW_DAYS)]
            case 4:
                source.edit(day, XAU="0.0004")
            case 5:
                del source.days[day]


def property_seeds(quick, slow):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.slow) for n in range(quick, slow))]


@pytest.mark.slow
@pytest.mark.parametrize("seed", property_seeds(2, 20))
def test_whatever_came_before_the_ecbs_true_file_has_the_last_word(
    ecb, server, home, sql, stored, seed
):
    rng = random.Random(seed)
    for _ in range(5):
        damage(ecb, rng)
        damage(server, rng)
        first, last = sorted(map(date.fromisoformat, rng.choices(NEW_DAYS, k=2)))
        with suppress(SourceError):
            load_directly(home, first, last, rng.choice(["auto", "auto", "frankfurter", "ecb"]))
    ecb.days, ecb.lasting_fault = dict(TRUTH), None
    load_directly(home, *SPAN, "auto")
    assert (stored(), sql("FROM fx_quarantine")) == (numbers(TRUTH), [])


@pytest.mark.parametrize("seed", property_seeds(1, 6))
def test_no_error_of_frankfurter_loads_on_a_day_that_the_ecb_has(
    ecb, server, home, stored, sql, seed
):
    damage(server, random.Random(seed))
    load_directly(home, *SPAN, "auto")
    assert (stored(), sql("FROM fx_revisions")) == (numbers(TRUTH), [])
