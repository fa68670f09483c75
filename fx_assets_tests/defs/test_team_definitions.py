"""A team's module in FX_DEFINITIONS, and the runs that have forgotten it."""

import json
import sys
from datetime import date

import dagster as dg
import pytest

from fx_assets.definitions import build_definitions
from fx_assets.defs import alerts
from fx_assets.errors import HeldError
from fx_assets.home import Home
from fx_assets.providers import ECB
from fx_assets.rates import loading
from fx_assets.rates.team_checks import Origin, Place, RunChecks
from fx_assets.settings import Settings
from fx_assets.upkeep import incidents
from fx_assets_tests.conftest import load_directly
from fx_assets_tests.defs.team import manuals_module

DAYS = ["1999-01-04", "1999-01-05", "1999-01-06", "1999-01-07"]
CHECK = """import dagster as dg
from fx_assets_tests.defs.team import team_check
check = team_check("validated_rates", {bad})"""
ASSET = "import dagster as dg\nreport = dg.AssetSpec('report')"
WARNING = """import dagster as dg
@dg.asset_check(asset="fx_rates")
def has_peso():
    return dg.AssetCheckResult(passed=False, description="No peso.")"""
NO_DEFAULT = """import dagster as dg
class Band(dg.Config):
    width: float
@dg.asset_check(asset="raw_rates", blocking=True)
def in_band(config: Band):
    return dg.AssetCheckResult(passed=True)"""
NO_RESOURCE = """import dagster as dg
@dg.asset_check(asset="raw_rates", required_resource_keys={"ledger"})
def in_ledger(context):
    return dg.AssetCheckResult(passed=True)"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes our_fx.py in the working folder and names it. Without a text, the setting goes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("FX_MODEL", "none")

    def write(text=None):
        sys.modules.pop("our_fx", None)
        sys.path_importer_cache.pop(str(tmp_path), None)
        (tmp_path / "our_fx.py").write_text(text or "")
        monkeypatch.setenv("FX_DEFINITIONS", "our_fx" if text else "")

    yield write
    sys.modules.pop("our_fx", None)


@pytest.fixture
def sync(server, clock, fx, seed_instance):
    seed_instance()

    def run(day, code=0):
        clock(f"{day} 18:00")
        return fx("sync", code=code).err

    return run


@pytest.mark.slow
def test_a_run_that_has_forgotten_the_setting_publishes_nothing(module, sync, server, stored_days):
    module(CHECK.format(bad=[DAYS[2]]))
    sync(DAYS[0])
    module()
    said = sync(DAYS[2], code=1)
    assert "validated_rates:team" in said and "FX_DEFINITIONS=our_fx" in said
    assert "retire-check validated_rates:team" in server.messages[-1]["message"]
    assert stored_days() == DAYS[:1]

    module(CHECK.format(bad=[DAYS[2]]))
    assert f"Held {DAYS[2]}" in sync(DAYS[2], code=1)
    assert stored_days() == DAYS[:2]


@pytest.mark.slow
def test_neither_an_acceptance_nor_a_lost_warehouse_opens_the_gate(
    module, sync, fx, home, stored_days
):
    module(CHECK.format(bad=[DAYS[1]]))
    sync(DAYS[1], code=1)
    module()
    (home / "warehouse" / "warehouse.duckdb").unlink()
    assert "FX_DEFINITIONS=our_fx" in fx(f"accept {DAYS[1]} --reason Fine", code=1).err
    sync(DAYS[2], code=1)
    assert stored_days() == DAYS[:1]

    assert "It waits for validated_rates:team" in fx("retire-check x --reason Gone", code=1).err
    assert "no longer waits for validated_rates:team" in fx("retire-check team --reason Gone").out
    sync(DAYS[2])
    assert stored_days() == DAYS[:3]


@pytest.mark.slow
def test_the_same_module_without_the_check_retires_it(module, sync, stored_days):
    module(CHECK.format(bad=[]))
    sync(DAYS[0])
    module(ASSET)
    sync(DAYS[1])
    module()
    sync(DAYS[2])
    assert stored_days() == DAYS[:3]


def test_only_its_own_origin_retires_a_check(home, stored_days):
    def publish(day, defined=frozenset(), **origins):
        by_origin = {Origin(Place.LOCATION, name): checks for name, checks in origins.items()}
        span = (date.fromisoformat(day),) * 2
        loading.fetch(Home(Settings()), ECB, span, "bundled", print)
        loading.publish(Home(Settings()), ECB, span, RunChecks(defined, by_origin))

    load_directly(home, *[date.fromisoformat(DAYS[0])] * 2)
    publish(DAYS[0], {"raw_rates:team"}, finance={"raw_rates:team"})
    with pytest.raises(HeldError, match="the code location finance"):
        publish(DAYS[1], marketing=set())
    publish(DAYS[1], finance=set())
    assert stored_days() == DAYS[:2]


@pytest.mark.slow
def test_sync_names_a_check_that_only_warns(module, sync, stored_days):
    module(WARNING)
    assert "Warning: The check fx_rates:has_peso has failed. No peso." in sync(DAYS[0])
    module()
    sync(DAYS[1])
    assert stored_days() == DAYS[:2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (NO_DEFAULT, "raw_rates_in_band"),
        (NO_RESOURCE, "resource with key 'ledger'"),
        ("import no_such_library", "our_fx cannot be read: ModuleNotFoundError"),
        ("x = (", "our_fx cannot be read: SyntaxError"),
        ("x = 1", "our_fx has no asset, check, job or sensor"),
    ],
)
def test_a_mistake_in_the_module_gets_a_sentence(module, sync, text, cause):
    module(text)
    assert cause in sync(DAYS[0], code=2)


def test_a_check_that_is_merged_too_counts_once(module):
    module(CHECK.format(bad=[]))
    ours = build_definitions()
    merged = dg.Definitions.merge(dg.Definitions(asset_checks=[sys.modules["our_fx"].check]), ours)
    steps = [node.name for node in merged.resolve_job_def("load_rates").nodes]
    assert [step for step in steps if "team" in step] == ["validated_rates_team"]


def test_the_manuals_feed_imports_and_shows_in_status(module, home, tmp_path, monkeypatch, fx):
    load_directly(home, date(2024, 3, 1), date(2024, 3, 4))
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "treasury.csv").write_text(
        "day,until,base,quote,rate\n2024-03-01,2024-03-03,EUR,USD,1.08\n"
    )
    module(manuals_module())
    definitions = build_definitions()
    job = definitions.resolve_job_def(definitions.resolve_schedule_def("each_morning").job_name)
    assert job.execute_in_process().success and job.execute_in_process().success
    assert "= 108.00 USD" in fx("convert 100 EUR USD --on 2024-03-02 --provider treasury").out
    assert "TREASURY to 2024-03-03" in fx("status").out
    assert json.loads(fx("status --json").out)["imported"] == {
        "TREASURY": {"last_day": "2024-03-03"}
    }


def test_a_feed_that_fails_sends_an_alert(module, server, home, instance, monkeypatch):
    load_directly(home, date(2024, 3, 1), date(2024, 3, 4))
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("FX_UNTIL", "2024-03-04")
    module(manuals_module())
    definitions = build_definitions()
    schedule = definitions.resolve_schedule_def("each_morning")
    (request,) = schedule.evaluate_tick(dg.build_schedule_context(instance)).run_requests
    job = definitions.resolve_job_def(schedule.job_name)
    job.execute_in_process(instance=instance, tags=request.tags, raise_on_error=False)
    alerts.note_failed_runs(watched := Home(Settings()), instance)
    incidents.deliver(watched)
    assert "Step treasury_rates failed" in server.messages[-1]["message"]
