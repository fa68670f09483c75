"""A blocking check that a user adds holds a day, whichever run comes next."""

import json
import random
from datetime import date

import dagster as dg
import pytest
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.execution.api import create_execution_plan, execute_run
from dagster._core.execution.plan.state import KnownExecutionState

from fx_assets import calendar
from fx_assets.defs import discovery, partitions
from fx_assets.defs.rates import jobs
from fx_assets.providers import ECB
from fx_assets.rates import catch_up
from fx_assets.rates.catch_up import Load
from fx_assets.rates.gate import user_checks
from fx_assets.rates.gate.user_checks import CheckRun, Outcome
from fx_assets_tests.defs import conftest, team
from fx_assets_tests.defs.conftest import RATES
from fx_assets_tests.defs.test_automation import settle
from fx_assets_tests.extra.conftest import DAYS, bank, march  # noqa: F401
from fx_assets_tests.rates.healths import health

FIRST, BAD, LAST = "1999-01-04", "1999-01-05", "1999-01-06"


@pytest.fixture
def add_check(monkeypatch):
    """The sensors and the UI's runs then have the check. The commands do not."""

    def add(*arguments, **options):
        merged = lambda: team.with_check(*arguments, **options)  # noqa: E731
        monkeypatch.setattr(conftest, "build_definitions", merged)

    return add


@pytest.mark.slow
@pytest.mark.parametrize("asset", RATES[:2])
def test_no_other_run_publishes_the_day_until_the_check_passes(
    server, clock, add_check, materialize, stored_days, fx, sql, asset
):
    clock(f"{LAST} 18:00")
    add_check(asset, bad := {BAD})
    assert [materialize(day, day).success for day in (FIRST, BAD, LAST)] == [True, False, True]
    assert stored_days() == [FIRST, LAST]
    assert sql("SELECT as_of::VARCHAR, rule FROM fx_quarantine") == [(BAD, f"{asset}:team")]
    for assets in (["fx_rates"], RATES):
        assert not materialize(BAD, BAD, assets, checks=False).success
    assert f"Held {BAD}" in fx("sync --no-model", code=1).err
    assert json.loads(fx("status --json").out)["held_days"] == [BAD]
    assert stored_days() == [FIRST, LAST]
    bad.clear()
    assert materialize(BAD, BAD).success
    assert (stored_days(), sql("FROM fx_quarantine")) == ([FIRST, BAD, LAST], [])


def test_a_check_that_was_never_selected_is_no_less_required(
    server, add_check, materialize, stored_days
):
    add_check("raw_rates", set())
    assert materialize(FIRST, FIRST).success
    assert not materialize(BAD, BAD, checks=False).success
    assert stored_days() == [FIRST]
    for asset in RATES:
        assert materialize(BAD, BAD, [asset]).success
    assert stored_days() == [FIRST, BAD]


@pytest.mark.slow
def test_a_correction_that_fails_leaves_the_stored_rates(
    server, add_check, materialize, sql, fx, home, clock
):
    clock(f"{FIRST} 18:00")
    add_check("validated_rates", bad := set())
    materialize(FIRST, FIRST)
    before = sql("FROM fx_rates")
    server.edit(FIRST, GBP="0.7123")
    bad.add(FIRST)
    assert not materialize(FIRST, FIRST).success
    fx("sync --no-model", code=1)
    (home / "warehouse" / "warehouse.duckdb").unlink()
    assert "has been restored" in fx("sync --no-model", code=1).err
    assert (sql("FROM fx_rates"), sql("FROM fx_revisions")) == (before, [])
    # This is the way out if the check is gone.
    fx(f"accept {FIRST} --reason removed")
    assert sql("SELECT currency FROM fx_revisions") == [("GBP",)]
    assert sql("SELECT rules FROM fx_acceptances") == [("validated_rates:team",)]


def test_a_check_that_only_warns_holds_nothing(server, add_check, materialize, stored_days):
    add_check("raw_rates", {BAD}, severity=dg.AssetCheckSeverity.WARN)
    assert (materialize(BAD, BAD).success, stored_days()) == (True, [BAD])


@pytest.mark.slow
def test_a_long_load_shows_the_check_every_day_and_is_halved(
    server, add_check, tick, statuses, stored_days, monkeypatch, instance
):
    monkeypatch.setenv("FX_UNTIL", until := "2000-01-14")
    add_check("raw_rates", {"1999-06-16"}, seen := [])
    settle(tick)
    fixings = set(map(str, calendar.open_days(date(1999, 1, 4), date(2000, 1, 14))))
    assert (seen[0], set(stored_days())) == (fixings, fixings - {"1999-06-16"})
    assert statuses(FIRST, until) == "G" * 163 + "F" + "G" * 212
    assert len(instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))) <= 11
    assert server.titles() == ["day held, rates loaded"]


@pytest.mark.slow
def test_a_check_that_always_fails_is_given_up_with_one_alert(
    server, add_check, tick, fx, instance, monkeypatch
):
    monkeypatch.setenv("FX_UNTIL", "1999-12-31")
    add_check("raw_rates", set(server.days))
    settle(tick)
    assert 30 <= instance.get_runs_count() <= 34
    assert server.titles() == ["day held"]
    assert "has stopped after 30 failed runs" in server.messages[0]["message"]


@pytest.fixture
def add_to_the_source(monkeypatch, tmp_path):
    def add(name, *arguments):
        (tmp_path / f"{name}.py").write_text(
            "import dagster as dg\nfrom fx_assets_tests.defs.team import team_check\n"
            f"check = team_check('raw_rates', ['{BAD}'], {', '.join(arguments)})"
        )
        monkeypatch.setattr("fx_assets.defs.__path__", [*discovery.defs.__path__, str(tmp_path)])

    return add


@pytest.mark.slow
def test_accepting_a_day_that_a_check_still_holds_fails(
    server, fx, clock, stored_days, add_to_the_source
):
    clock(f"{LAST} 18:00")
    add_to_the_source("holding_check")
    fx("sync --no-model", code=1)
    said = fx(f"accept {BAD} --reason Fine", code=1)
    assert (said.out, f"Still held: {BAD}" in said.err) == ("", True)
    assert stored_days() == [FIRST, LAST]


@pytest.mark.slow
def test_a_warning_does_not_hide_why_a_publication_failed(
    server, fx, clock, home, add_to_the_source
):
    clock(f"{FIRST} 18:00")
    add_to_the_source("warning_check", "severity=dg.AssetCheckSeverity.WARN", "description='Odd'")
    fx("sync --no-model")
    clock(f"{BAD} 18:00")
    (home / "warehouse" / "draft.duckdb").mkdir()
    said = fx("sync --no-model", code=1).err
    assert "Cannot use the warehouse" in said and "Odd" not in said
    assert sum("Cannot use the warehouse" in each["message"] for each in server.messages) == 1


@pytest.mark.slow
def test_the_commands_heed_a_check_that_is_added_to_the_source(
    server, fx, clock, stored_days, add_to_the_source
):
    clock("1999-01-08 18:00")
    add_to_the_source("my_check")
    assert f"Held {BAD}" in fx("sync --no-model", code=1).err
    assert stored_days() == [FIRST, LAST, "1999-01-07", "1999-01-08"]
    assert "FAIL raw_rates team" in fx("check", code=1).out
    assert server.titles() == ["day held, rates loaded"]


@pytest.mark.slow
def test_a_run_that_is_repeated_from_its_failed_check_publishes(server, instance, stored_days):
    definitions = team.with_check("raw_rates", bad := {BAD})
    job = definitions.resolve_job_def("load_rates")
    failed = job.execute_in_process(instance=instance, partition_key=BAD, raise_on_error=False)
    bad.clear()

    steps = [node.name for node in job.nodes if node.name != "raw_rates"]
    tags = partitions.tags(*[date.fromisoformat(BAD)] * 2)
    known = instance.get_run_by_id(failed.run_id)

    state = KnownExecutionState.build_for_reexecution(instance, known)
    plan = create_execution_plan(job, step_keys_to_execute=steps, known_state=state, tags=tags)
    again = instance.create_run_for_job(
        job, plan, tags=tags, parent_run_id=failed.run_id, root_run_id=failed.run_id
    )
    assert execute_run(InMemoryJob(job), again, instance).success
    assert stored_days() == [BAD]


@pytest.mark.slow
def test_extra_currencies_are_held_in_the_same_way(march, add_check, tick, stored_days):  # noqa: F811
    add_check("raw_extra_rates", {DAYS[3]})
    while tick("extra_sensor"):
        pass
    assert stored_days("fx_extra_rates") == DAYS[:3] + DAYS[4:]


@pytest.mark.slow
def test_a_correction_of_an_earlier_day_gets_a_run_of_its_own(
    server, clock, load, instance, sql, tick, monkeypatch
):
    monkeypatch.setenv("FX_SOURCE", "auto")
    clock("2026-11-24 18:00")
    load("2026-11-20", "2026-11-23")
    server.edit("2026-11-20", GBP="0.83999")
    request = jobs.load_request(instance, ECB, Load(day := date(2026, 11, 23), day, fetch=True))
    job = conftest.build_definitions().resolve_job_def("load_rates")
    assert job.execute_in_process(request.run_config, instance, tags=request.tags).success
    assert sql("FROM fx_revisions") == []
    assert "Loading 2026-11-20, already fetched" in load("2026-11-23", "2026-11-23").err
    assert sql("SELECT as_of::VARCHAR, currency FROM fx_revisions") == [("2026-11-20", "GBP")]


@pytest.mark.parametrize("seed", range(10))
def test_halving_finds_just_the_bad_days(seed):
    rng, span = random.Random(seed), (date(2024, 1, 1), date(2024, 3, 22))
    answers = {day: {day.toordinal()} for day in calendar.open_days(*span)}
    bad, waiting, green, runs = set(rng.sample(sorted(answers), 3)), set(answers), set(), []
    while True:
        failures = user_checks.failures(runs, answers)
        state = health(answers.keys() - waiting, failures.held, waiting, check_failures=failures)
        if not (loads := catch_up.plan(state, green, span, set())):
            break
        for load in loads:
            days = set(calendar.days(load.first, load.last))
            outcome = Outcome.PASSED if bad.isdisjoint(days) else Outcome.FAILED
            shown = frozenset(day.toordinal() for day in days)
            runs.append(CheckRun(len(runs), "a:b", str(len(runs)), *load[:2], shown, outcome))
            if outcome == Outcome.PASSED:
                waiting, green = waiting - days, green | days
    assert (waiting, set(failures.held), len(green)) == (bad, bad, 82 - 3)
