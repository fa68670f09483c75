"""Running our jobs in this process on the home's instance, so that the UI shows the runs."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import uuid4

import dagster as dg
from sqlalchemy.exc import DBAPIError

from fx_assets.defs import alerts
from fx_assets.defs.assembly import build_definitions
from fx_assets.defs.instance import open_instance
from fx_assets.defs.resources import Home
from fx_assets.defs.runs import liveness
from fx_assets.defs.runs.failures import STOPPED, why_failed
from fx_assets.errors import FxError, StorageError
from fx_assets.rates import calendar
from fx_assets.settings import Settings
from fx_assets.warehouse.notices import Kind, Notice

Say = Callable[[str], None]
# The whole history, 10,186 days, takes 235 MB, nearly all of it Dagster's event log.
BYTES_PER_RUN, BYTES_PER_DAY = 3_000_000, 25_000
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class Outcome:
    error: FxError | None
    checks: list[dg.AssetCheckEvaluation]


@dataclass
class Runner:
    fx: Home
    instance: dg.DagsterInstance
    say: Say

    @cached_property
    def _definitions(self) -> dg.Definitions:
        return build_definitions(self.fx.settings, executor=False)

    def run(
        self,
        job: str,
        tags: Mapping[str, str] | None = None,
        config: Mapping[str, Any] | None = None,
        *,
        days: int = 0,
        show_steps: bool = False,
    ) -> Outcome:
        self._require_space(days)
        run_id = str(uuid4())
        if show_steps:
            self.instance.add_event_listener(run_id, self._show_step)
        with liveness.working_on(self.fx.settings.home, run_id):
            result = self._definitions.resolve_job_def(job).execute_in_process(
                {**_QUIET, **(config or {})},
                self.instance,
                raise_on_error=False,
                run_id=run_id,
                tags=tags,
            )
        error = None if result.success else why_failed(self.instance, run_id)
        # Dagster swallows Ctrl-C, and the command would go on to its next run.
        if error is STOPPED:
            raise KeyboardInterrupt
        return Outcome(error, list(result.get_asset_check_evaluations()))

    def must_run(self, job: str, **arguments: Any) -> None:
        if error := self.run(job, **arguments).error:
            raise error

    def _require_space(self, days: int) -> None:
        """A disk that fills up in mid-run loses nothing, but leaves no room to say so."""
        home = self.fx.settings.home
        needed, free = BYTES_PER_RUN + BYTES_PER_DAY * days, shutil.disk_usage(home).free
        if free < needed:
            raise StorageError(
                f"The disk of {home} is full: this run needs {needed / 1e6:.0f} MB of space, "
                f"and {free / 1e6:.0f} MB are free."
            )

    def _show_step(self, event: dg.EventLogEntry) -> None:
        if event.dagster_event_type == dg.DagsterEventType.STEP_START:
            self.say(f"  {event.step_key}")


@contextmanager
def running(settings: Settings, say: Say) -> Iterator[Runner]:
    """A runner on a home that has been tidied after any crash. The news is sent at the end."""
    fx = Home(settings)
    with _storage_faults(fx):
        # First, so that a warehouse of a newer format is refused before anything is written.
        fx.newest_fixing()
        with open_instance(settings.home) as instance:
            liveness.fail_killed_runs(settings.home, instance)
            try:
                yield Runner(fx, instance, say)
            finally:
                alerts.note_failed_runs(fx, instance)
                if not alerts.deliver(fx):
                    say("No URL in FX_NOTIFY_URLS took the message; it will be tried again.")


@contextmanager
def _storage_faults(fx: Home) -> Iterator[None]:
    """When the home cannot be written, neither can the outbox, so this news is sent directly."""
    try:
        yield
    except (StorageError, OSError, sqlite3.Error, DBAPIError) as error:
        cause = getattr(error, "orig", error)
        text = (
            str(cause) if isinstance(cause, FxError) else f"Cannot use {fx.settings.home}: {cause}"
        )
        alerts.send(fx, [Notice("", Kind.FAILED, text, calendar.utc())])
        raise StorageError(text) from None
