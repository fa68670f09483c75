"""The Dagster instance of an FX_HOME: stock SQLite files under FX_HOME/dagster, opened faster."""

import gc
import logging
import os
import shutil
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as db
import yaml
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationPlanned,
)
from dagster._core.instance.ref import InstanceRef
from dagster._serdes import ConfigurableClassData

from fx_assets import remedies
from fx_assets.defs.instance import patches, run_files
from fx_assets.defs.instance.event_storage import BATCH_SIZE
from fx_assets.defs.instance.plain_failures import drop_printed_trace, without_trace
from fx_assets.defs.instance.storage import creating
from fx_assets.errors import StorageError
from fx_assets.providers import ECB
from fx_assets.settings import load_settings

_CHECKED_ASSETS = [dg.AssetKey(ECB.named(stage)) for stage in ("raw", "validated", "fx")]


def prepare(home: Path) -> Path:
    """The home's DAGSTER_HOME. Its dagster.yaml is the user's to edit once it is there."""
    folder = home / "dagster"
    if not (folder / "dagster.yaml").exists():
        with creating(folder) as draft:
            shutil.copyfile(Path(__file__).with_name("dagster.yaml"), draft / "dagster.yaml")
            (draft / "dagster.yaml").replace(folder / "dagster.yaml")
    run_files.expand(folder / "history" / "runs")
    return folder


def open_instance(home: Path) -> dg.DagsterInstance:
    settings = prepare(home) / "dagster.yaml"
    try:
        return dg.DagsterInstance.from_config(str(settings.parent))
    except (OSError, sqlite3.Error, db.exc.DBAPIError):
        raise
    except Exception as error:
        # A bad file fails in many ways, and most of their messages quote values such as passwords.
        mark, errors = getattr(error, "problem_mark", None), getattr(error, "errors", None)
        cause = f"it leads to a {type(error).__name__}"
        if mark:
            cause = f"line {mark.line + 1} is not valid YAML"
        elif errors:
            place = ".".join(errors[0].stack.levels) or "the top level"
            cause = f"{errors[0].reason.value.lower().replace('_', ' ')} at {place}"
    raise StorageError(f"Cannot use {settings}: {cause}. Fix it, or delete it to get the default.")


def describe_damage(home: Path) -> str | None:
    """SQLite's errors do not say which file they are about, so each one is tried."""
    for path in sorted((home / "dagster").glob("*/**/*.db")):
        if _is_damaged(path):
            folder = home.joinpath(*path.relative_to(home).parts[:2])
            return (
                f"{path} is damaged. It has Dagster's records, and no rates. Restore it from a "
                f"backup. Or move {folder} away to start those records afresh, and {remedies.SYNC}."
            )
    return None


def _is_damaged(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as con:
            return bool(con.execute("PRAGMA quick_check").fetchone() != ("ok",))
    except sqlite3.OperationalError:
        # It is locked or may not be read, which says nothing of its contents.
        return False
    except sqlite3.DatabaseError:
        return True


class HomeInstance(dg.DagsterInstance):
    """Changes only defaults: a `storage` or `compute_logs` block in dagster.yaml still wins."""

    @classmethod
    def config_schema(cls) -> dict[str, dg.Field]:
        return {}

    @staticmethod
    def config_defaults(base_dir: str) -> Mapping[str, ConfigurableClassData | None]:
        storage = ConfigurableClassData(
            __package__, "HomeStorage", yaml.dump({"base_dir": base_dir})
        )
        # Everything is in the event log, and capturing stdout would cost each run two processes.
        no_logs = ConfigurableClassData(
            "dagster._core.storage.noop_compute_log_manager", "NoOpComputeLogManager", "{}"
        )
        return {
            **InstanceRef.config_defaults(base_dir),
            "storage": storage,
            "compute_logs": no_logs,
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Dagster's servers upload what `dg` has logged in ~/.dagster, whatever the instance says.
        if not self.telemetry_enabled:
            os.environ.setdefault("DAGSTER_DISABLE_TELEMETRY", "true")
        # A backfill's events are a million objects that live on, which each collection rescans.
        gc.set_threshold(max(gc.get_threshold()[0], 50_000), 20, 100)
        # Keeps a connection to Postgres, which would otherwise be opened for every event.
        self.event_log_storage.optimize_for_webserver(
            statement_timeout=0, pool_recycle=3600, max_overflow=-1
        )

    def dispose(self) -> None:
        super().dispose()
        # Dagster closes only its two other storages.
        if self.schedule_storage:
            self.schedule_storage.dispose()

    def _get_event_batch_size(self) -> int:
        return BATCH_SIZE if patches.is_tested() else super()._get_event_batch_size()

    def handle_new_event(self, event: dg.EventLogEntry, **options: Any) -> None:
        if patches.is_tested():
            event = without_trace(event)
        super().handle_new_event(event, **options)

    def get_handlers(self) -> Sequence[logging.Handler]:
        handlers = super().get_handlers()
        if patches.is_tested():
            handlers[0].addFilter(drop_printed_trace)
        return handlers

    def report_dagster_event(
        self, dagster_event: dg.DagsterEvent, *args: Any, **kwargs: Any
    ) -> None:
        # Dagster plans even an unpartitioned check once for each day of a ranged run. Those rows
        # are never evaluated, and cost more than all the rest of a backfill.
        data = dagster_event.event_specific_data
        if (
            patches.is_tested()
            and isinstance(data, AssetCheckEvaluationPlanned)
            and data.asset_key in _CHECKED_ASSETS
        ):
            once = AssetCheckEvaluationPlanned(asset_key=data.asset_key, check_name=data.check_name)
            dagster_event = dagster_event._replace(event_specific_data=once)
        super().report_dagster_event(dagster_event, *args, **kwargs)


class CheckoutInstance(HomeInstance):
    """For plain `dagster dev`, which would otherwise use a folder that it deletes on exit."""

    @staticmethod
    def config_defaults(base_dir: str) -> Mapping[str, ConfigurableClassData | None]:
        return HomeInstance.config_defaults(str(prepare(load_settings().home)))
