"""Running our jobs in this process on the home's instance, so that the UI shows the runs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import uuid4

import dagster as dg

from fx_assets.defs import alerts, liveness
from fx_assets.defs.assembly import build_definitions
from fx_assets.defs.failures import why_failed
from fx_assets.defs.instance import open_instance
from fx_assets.defs.resources import Home
from fx_assets.errors import FxError
from fx_assets.settings import Settings

Say = Callable[[str], None]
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
        show_steps: bool = False,
    ) -> Outcome:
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
        if result.dagster_run.status == dg.DagsterRunStatus.CANCELED:
            raise KeyboardInterrupt
        error = None if result.success else why_failed(self.instance, run_id)
        return Outcome(error, list(result.get_asset_check_evaluations()))

    def must_run(self, job: str, **arguments: Any) -> None:
        if error := self.run(job, **arguments).error:
            raise error

    def _show_step(self, event: dg.EventLogEntry) -> None:
        if event.dagster_event_type == dg.DagsterEventType.STEP_START:
            self.say(f"  {event.step_key}")


@contextmanager
def running(settings: Settings, say: Say) -> Iterator[Runner]:
    """A runner on a home that has been tidied after any crash. The news is sent at the end."""
    fx = Home(settings)
    # First, so that a warehouse of a newer format is refused before anything is written.
    fx.warehouse.repair()
    with open_instance(settings.home) as instance:
        liveness.fail_killed_runs(settings.home, instance)
        try:
            yield Runner(fx, instance, say)
        finally:
            alerts.note_failed_runs(fx, instance)
            if not alerts.deliver(fx):
                say("No URL in FX_NOTIFY_URLS took the message; it will be tried again.")
