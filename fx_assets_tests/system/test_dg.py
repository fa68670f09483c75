"""Dagster's `dg` in the checkout."""

import json
import os
import subprocess

import pytest

from fx_assets.definitions import build_definitions
from fx_assets_tests.system.processes import BIN, ROOT, run, serving, wait_for

pytestmark = pytest.mark.slow


def test_dg_lists_the_definitions_and_serves_the_homes_history_without_telemetry(
    server, tmp_path, monkeypatch
):
    monkeypatch.setenv("FX_UNTIL", "1999-01-08")
    run("sync")
    (user := tmp_path / "user").mkdir()
    env = os.environ | {"HOME": str(user), "DAGSTER_TELEMETRY_URL": "http://127.0.0.1:9"}
    env |= {"VIRTUAL_ENV": str(BIN.parent)}
    listed = subprocess.check_output([BIN / "dg", "list", "defs", "--json"], cwd=ROOT, env=env)
    assets = {asset["asset_key"] for asset in json.loads(listed)["assets"]}
    assert assets == {key.to_user_string() for key in build_definitions().resolve_all_asset_keys()}

    with serving(tmp_path / "log", (BIN / "dg", "dev"), cwd=ROOT, env=env) as ui:
        assert [r["jobName"] for r in ui.runs()] == ["load_rates", "forecast_and_watch"]
        assert ui.partitions() == (5, 0, 0)
        wait_for(lambda: "SKIPPED" in {tick["status"] for tick in ui.ticks("catch_up_sensor")})
    # dg has logged its own use here. A server that uploads the log first moves it to a queue.
    assert {"logs", ".logs_queue"} & {path.name for path in (user / ".dagster").iterdir()} == {
        "logs"
    }
