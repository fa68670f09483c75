import dagster as dg
import pytest

from fx_assets.definitions import build_definitions
from fx_assets.defs import own_runs
from fx_assets.home import Home
from fx_assets.settings import Settings
from fx_assets_tests.defs.conftest import instance, tick  # noqa: F401
from fx_assets_tests.extra.conftest import DAYS, LAST, scale

# ruff: noqa: F811


def test_the_extra_assets_join_the_graph_without_partitions(bank):
    dg.Definitions.validate_loadable(definitions := build_definitions())
    nodes = {node.key.path[0]: node for node in definitions.resolve_asset_graph().asset_nodes}
    parents = {name: {key.path[0] for key in node.parent_keys} for name, node in nodes.items()}
    assert parents["raw_extra_rates"] == parents["training_set"] == {"fx_rates"}
    assert parents["fx_rates_daily"] == {"fx_rates", "fx_extra_rates"}
    assert (
        not nodes["raw_extra_rates"].partitions_def and not nodes["fx_extra_rates"].partitions_def
    )


def test_an_extra_run_holds_up_only_its_own_sensor(bank, instance):
    job, home = build_definitions().resolve_job_def("load_extra_rates"), Home(Settings())
    instance.create_run_for_job(job, tags=job.tags, status=dg.DagsterRunStatus.STARTED)
    assert own_runs.are_under_way(home, instance, "extra")
    assert not own_runs.are_under_way(home, instance, "nbp")
    assert not own_runs.are_under_way(home, instance)


@pytest.mark.slow
def test_the_provider_has_its_own_due_time_and_back_off(march, clock, tick, loaded, instance):
    def at(moment):
        clock(f"{LAST} {moment}")
        runs = len(tick("extra_sensor"))
        tick("health_sensor")
        tick("extra_sensor")
        return runs

    late = march.extra.pop(LAST)
    assert (at("17:00"), list(loaded("AED"))) == (1, DAYS[:-1])
    assert [at(moment) for moment in ("20:14", "20:15", "20:19", "20:20")] == [0, 1, 0, 1]
    fresh = dg.AssetCheckKey(dg.AssetKey("fx_extra_rates"), "fresh")
    shown = instance.event_log_storage.get_latest_asset_check_execution_by_key([fresh])[fresh]
    assert not shown.evaluation.passed
    assert at("22:00") == 1
    clock(f"{LAST} 22:11")
    tick("alert_sensor")
    told = f"Extra currencies: Frankfurter has no fixing for {LAST} from Banca d'Italia"
    assert told in march.messages[-1]["message"]
    march.extra[LAST] = late
    assert (at("22:30"), list(loaded("AED"))) == (1, DAYS)


@pytest.mark.slow
def test_the_preview_of_an_acceptance_has_the_day_that_its_run_loaded(march, fx, instance):
    scale(march, "EGP", 1.5, DAYS[3])
    fx("sync --no-model", code=1)
    fx(f"accept {DAYS[3]} --currency EGP --reason Checked")
    event = instance.get_latest_materialization_event(dg.AssetKey("fx_extra_rates"))
    preview = event.asset_materialization.metadata["preview"].records
    assert [(row.data["as_of"], row.data["currency"]) for row in preview] == [
        (DAYS[3], code) for code in ("AED", "EGP", "TWD")
    ]
