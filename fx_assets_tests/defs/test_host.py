"""What a project that has our definitions among its own may rely on."""

import logging
import os
import subprocess
import sys
from datetime import timedelta

import dagster as dg
import pytest
from dagster._core.storage.event_log import SqliteEventLogStorage

from fx_assets.defs import partitions
from fx_assets.defs.instance import open_instance
from fx_assets.model.registry.defaults import our_defaults
from fx_assets.rates import catch_up

HOST = """
import logging, os, warnings
import alembic, dagster as dg, dagster_pandera, duckdb, mlflow, pandas, pandera.pandas, requests

def state():
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    levels = {
        name: (logger.level, logger.disabled, logger.propagate, len(logger.handlers))
        for name, logger in loggers.items() if isinstance(logger, logging.Logger)
    }
    return dict(os.environ), levels, list(warnings.filters)

environment, levels, filters = state()
from fx_assets.definitions import build_definitions
from fx_assets.model.registry import registry_of
from fx_assets.settings import Settings

build_definitions().resolve_all_job_defs()
registry_of(Settings()).history()
after = state()
assert after[0] == environment, after[0].items() ^ environment.items()
changed = {name: after[1][name] for name in levels if after[1][name] != levels[name]}
assert not changed, changed
assert after[2] == filters, set(after[2]) ^ set(filters)
dg.asset(name="theirs", backfill_policy=dg.BackfillPolicy.single_run())(lambda: None)
"""


@pytest.mark.slow
def test_the_hosts_environment_logging_and_warnings_are_as_before():
    kept = {name: text for name, text in os.environ.items() if not name.startswith("MLFLOW_")}
    environment = kept | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    command = [sys.executable, "-c", HOST]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    # The host gets the warning that is its own, and none of ours.
    assert done.stderr.count("Warning:") == 1 and "backfill_policy" in done.stderr


def test_our_timeouts_hold_until_the_last_of_our_calls_ends(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    before = dict(os.environ), logging.getLogger("urllib3.connectionpool").level
    first, second = our_defaults(), our_defaults()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"] == "5"
        assert os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] == "3"
    assert (dict(os.environ), logging.getLogger("urllib3.connectionpool").level) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("MLFLOW_TRACKING_URI", "databricks"),
        ("MLFLOW_TRACKING_URI", "databricks://team"),
        ("MLFLOW_REGISTRY_URI", "http://secret@127.0.0.1:9"),
    ],
)
def test_the_model_refuses_a_store_that_it_cannot_use(
    fx, monkeypatch, tmp_path, stored_days, seed_instance, variable, value
):
    seed_instance()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(variable, value)
    said = fx("sync --offline --to 1999-01-04", code=2).err
    assert variable in said and "FX_MODEL=none" in said and "secret" not in said
    assert stored_days() == ["1999-01-04"]


@pytest.mark.slow
def test_an_untested_release_of_dagster_gets_its_own_storage(
    home, fx, monkeypatch, caplog, stored_days
):
    monkeypatch.setattr(dg, "__version__", "1.13.99")
    # So that the partitions are marked apart from the run's own, as a long load's are.
    monkeypatch.setattr(catch_up, "LONG_LOAD", timedelta(days=5))
    fx("sync --offline --no-model --to 1999-01-15")
    with open_instance(home) as instance:
        assert type(instance.event_log_storage) is SqliteEventLogStorage
        assert len(partitions.green_days(instance)) == 12
    assert len(stored_days()) == 10
    assert caplog.text.count("not tested on Dagster 1.13.99") == 1
