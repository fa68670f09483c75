import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import dagster as dg
import pytest
import yaml

import fx_assets.defs.instance
from fx_assets.definitions import build_definitions

ROOT = Path(__file__).parents[2]


def test_the_asset_graph_is_the_contracts():
    graph = build_definitions().resolve_asset_graph()
    parents = {n.key.path[0]: sorted(p.path[0] for p in n.parent_keys) for n in graph.asset_nodes}
    assert parents == {
        "raw_rates": [],
        "validated_rates": ["raw_rates"],
        "fx_rates": ["validated_rates"],
        "fx_rates_daily": ["fx_rates"],
        "fx_rates_monthly": ["fx_rates"],
        "fx_provider_rates": [],
        "fx_closes": ["fx_provider_rates", "fx_rates"],
        "training_set": ["fx_rates"],
        "challenger_model": ["training_set"],
        "production_model": ["challenger_model", "training_set"],
        "fx_forecasts": ["fx_rates", "production_model"],
        "drift_report": ["fx_forecasts"],
    }
    assert all(node.description and node.kinds for node in graph.asset_nodes)


def test_no_group_is_both_upstream_and_downstream_of_another(monkeypatch):
    monkeypatch.setenv("FX_EXTRA_CURRENCIES", "AED")
    monkeypatch.setenv("FX_PUBLISH_URL", "postgresql://127.0.0.1:9/shop")
    graph, groups = build_definitions().resolve_asset_graph(), TopologicalSorter()
    for node in graph.asset_nodes:
        parents = {graph.get(key).group_name for key in node.parent_keys}
        groups.add(node.group_name, *parents - {node.group_name})
    order = list(groups.static_order())
    assert order.index("rates") < order.index("extra_currencies") < order.index("books")
    assert dg.AssetKey("fx_closes") in graph.get(dg.AssetKey("postgres_tables")).parent_keys


@pytest.mark.slow
def test_definitions_and_idle_ticks_import_no_model_library_and_print_no_warning(fx, monkeypatch):
    monkeypatch.setenv("FX_UNTIL", "1999-01-08")
    fx("sync --offline")
    program = """
import os, sys, pathlib, dagster as dg
from fx_assets.definitions import defs
from fx_assets.defs.instance import open_instance
definitions, instance = defs(), open_instance(pathlib.Path(os.environ["FX_HOME"]))
for sensor in definitions.sensors:
    context = dg.build_sensor_context(instance, definitions=definitions)
    print(sensor.default_status.value, len(sensor.evaluate_tick(context).run_requests))
print({"mlflow", "sklearn", "matplotlib"} & set(sys.modules))"""
    result = subprocess.run([sys.executable, "-c", program], text=True, capture_output=True)
    assert (result.stdout, result.stderr) == ("RUNNING 0\n" * 5 + "set()\n", "")


def test_a_team_merges_our_definitions_and_runs_them_on_its_own_instance(
    server, sql, tmp_path, home
):
    @dg.asset(deps=["fx_rates_daily"])
    def revenue():
        return sql("SELECT fx_convert(100, 'EUR', 'USD', '2024-03-28')")[0][0]

    theirs = dg.Definitions(assets=[revenue], executor=dg.multiprocess_executor)
    merged = dg.Definitions.merge(theirs, build_definitions(executor=False))
    dg.Definitions.validate_loadable(merged)
    with dg.instance_for_test(temp_dir=str(tmp_path)) as instance:
        merged.resolve_job_def("load_rates").execute_in_process(
            instance=instance, partition_key="2024-03-28"
        )
        assert dg.materialize([revenue], instance=instance).output_for_node("revenue") == 108.11
    assert not (home / "dagster").exists()


def test_an_asset_spec_in_a_module_of_defs_is_found(monkeypatch, tmp_path):
    (tmp_path / "ledger_spec.py").write_text(
        "import dagster as dg\nledger = dg.AssetSpec('ledger')"
    )
    monkeypatch.setattr("fx_assets.defs.__path__", [*fx_assets.defs.__path__, str(tmp_path)])
    assert build_definitions().resolve_asset_graph().has(dg.AssetKey("ledger"))


def test_the_checkout_and_a_home_have_the_same_dagster_settings():
    checkout, home = (
        yaml.safe_load((folder / "dagster.yaml").read_text())
        for folder in (ROOT, Path(fx_assets.defs.instance.__file__).parent)
    )
    assert checkout.pop("instance_class") != home.pop("instance_class")
    assert checkout == home
    assert home["telemetry"] == {"enabled": False}
