"""A home whose models are on a real MLflow server, through an outage and back."""

import json
import os
import sys
from contextlib import contextmanager, suppress

import pytest
import requests

from fx_assets_tests.conftest import free_port
from fx_assets_tests.system.processes import background, wait_for

pytestmark = pytest.mark.slow


@contextmanager
def tracking_server(folder, port):
    def is_up():
        with suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/health", timeout=30).ok

    command = [sys.executable, "-m", "mlflow", "server", f"--port={port}", "--workers=1"]
    command += ["--backend-store-uri=sqlite:///server.db", "--artifacts-destination=served"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with background(*command, log=folder / "log", cwd=folder, env=environment):
        wait_for(is_up)
        yield


def test_rates_load_through_an_outage_and_forecasts_catch_up(
    server, trained, fx, stored_days, tmp_path, monkeypatch
):
    def sync(day, code=0):
        monkeypatch.setenv("FX_UNTIL", day)
        return fx("sync --offline", code=code)

    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:hush@127.0.0.1:{port}")
    with tracking_server(tmp_path, port):
        assert "version 1, promoted" in sync("2004-01-05").err
    assert len(list((tmp_path / "served").rglob("model.skops"))) == 1
    server.messages.clear()

    for day in ("2004-01-05", "2004-01-06", "2004-01-07"):
        assert f"MLflow at 127.0.0.1:{port} cannot be reached" in sync(day, code=1).err
    assert (stored_days()[-1], stored_days("fx_forecasts")[-1]) == ("2004-01-07", "2004-01-05")
    assert "is behind the fixing of 2004-01-07" in fx("forecast").err
    assert ["run failed" in message["title"] for message in server.messages] == [True, False]
    assert "hush" not in json.dumps(server.messages)

    with tracking_server(tmp_path, port):
        sync("2004-01-07")
        assert stored_days("fx_forecasts")[-3:] == ["2004-01-05", "2004-01-06", "2004-01-07"]
        assert len(json.loads(fx("model history --json").out)) == 1

        # Files that are gone from a server are told apart from an outage.
        next((tmp_path / "served").rglob("model.skops")).unlink()
        assert "version 1 are missing" in sync("2004-01-08", code=1).err
