"""Running our jobs in this process on the home's instance, so that the UI shows the runs."""

import logging
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from datetime import date
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any
from uuid import uuid4

import dagster as dg
from sqlalchemy.exc import DBAPIError

from fx_assets import calendar, interrupts
from fx_assets.books import month_end
from fx_assets.defs import partitions
from fx_assets.defs.alerts import note_failed_runs
from fx_assets.defs.assembly import build_definitions
from fx_assets.defs.instance import launching, open_instance
from fx_assets.defs.instance.home import describe_damage
from fx_assets.defs.model.training import TRIGGER_TAG
from fx_assets.defs.rates import checks, jobs, user_checks
from fx_assets.defs.runs import liveness
from fx_assets.defs.runs.failures import STOPPED, blocks, why_failed
from fx_assets.delivery import transfer
from fx_assets.errors import DeliveryError, FxError, HeldError, StorageError, UsageError
from fx_assets.home import Home
from fx_assets.progress import Show, unshown
from fx_assets.providers import Provider
from fx_assets.rates import healths
from fx_assets.rates.catch_up import Load
from fx_assets.settings import Settings
from fx_assets.upkeep import incidents, repairs

Say = Callable[[str], None]
# The whole history, 10,186 days, takes 112 MB, and a draft of fx.duckdb another 11 MB.
BYTES_PER_RUN, BYTES_PER_DAY = 3_000_000, 13_000
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Runner:
    def __init__(self, home: Home, instance: dg.DagsterInstance, say: Say, show: Show) -> None:
        self.home, self._instance, self.say, self._show = home, instance, say, show
        self._tried_delivery = False

    def green_days(self) -> set[date]:
        return partitions.green_days(self._instance)

    def load(self, provider: Provider, load: Load, source: str | None) -> None:
        days = calendar.days(load.first, load.last)
        fetched = "" if load.fetch else ", already fetched"
        self.say(f"Loading {provider.of_days(calendar.describe(days))}{fetched}")
        request = jobs.load_request(self._instance, provider, load, source)
        result = self._run(provider.named("load"), request.tags, request.run_config, days=len(days))
        if not result.success and user_checks.collect(self.home, self._instance):
            raise HeldError("A blocking check has failed.")
        self._raise_failure(result)
        for warning in _warnings(result):
            self.say(f"Warning: {warning}")

    def deliver(self, *, overwrite: bool = False) -> list[FxError]:
        """Returns what went wrong, since the rates are loaded all the same."""
        self._tried_delivery = True
        self.say(f"Delivering to {transfer.destination(self.home)}")
        config = {"ops": {"postgres_tables": {"config": {"overwrite": overwrite}}}}
        result = self._run("deliver_to_postgres", config=config)
        try:
            self._raise_failure(result)
        except StorageError:
            raise
        except FxError as error:
            return [error]
        return [
            DeliveryError(check.description)
            for check in result.get_asset_check_evaluations()
            if blocks(check)
        ]

    def deliver_changes(self) -> None:
        """Postgres follows a close or an acceptance too, but its fault does not fail them."""
        if not self._tried_delivery and transfer.due(self.home):
            for problem in self.deliver():
                self.say(str(problem))

    def forecast(self) -> None:
        self._raise_failure(self._run("forecast_and_watch"))

    def retrain(self, trigger: str) -> None:
        self._raise_failure(self._run("retrain", {TRIGGER_TAG: trigger}))

    def decide(self, job: str, day: date, reason: str, **more: str | None) -> None:
        self._run_op(job, {"day": str(day), "reason": reason, **more})

    def close(self, request: month_end.Request, out: Path | None) -> str:
        config = asdict(request) | {"month": f"{request.month:%Y-%m}", "out": out and str(out)}
        return self.report("close_month", **config)

    def report(self, job: str, **config: object) -> str:
        """Run a job of one step, whose result is what it has to say."""
        result, step = self._run_op(job, config)
        return str(result.output_for_node(step))

    def _run_op(
        self, job: str, config: Mapping[str, object]
    ) -> tuple[dg.ExecuteInProcessResult, str]:
        (op,) = self._job(job).nodes
        result = self._run(job, config={"ops": {op.name: {"config": config}}})
        self._raise_failure(result)
        return result, op.name

    def check(self, first: date | None, last: date | None) -> list[dg.AssetCheckEvaluation]:
        tags = partitions.checked(first or date.min, last or date.max) if first or last else {}
        result = self._run("check_rates", tags)
        evaluations = list(result.get_asset_check_evaluations())
        if not any(check.blocking and blocks(check) for check in evaluations):
            self._raise_failure(result)
        return evaluations

    @cached_property
    def _definitions(self) -> dg.Definitions:
        return build_definitions(self.home.settings, executor=False)

    def _job(self, name: str) -> dg.JobDefinition:
        with _users_mistakes(name):
            return self._definitions.resolve_job_def(name)

    def _run(
        self,
        job: str,
        tags: Mapping[str, str] | None = None,
        config: Mapping[str, Any] | None = None,
        *,
        days: int = 0,
    ) -> dg.ExecuteInProcessResult:
        self._require_space(days)
        definition, run_id = self._job(job), str(uuid4())
        shares = (done / len(definition.nodes) for done in count())

        def show(event: dg.EventLogEntry) -> None:
            if not event.is_dagster_event and event.level == logging.WARNING:
                self.say(event.user_message)
            elif event.dagster_event_type == dg.DagsterEventType.STEP_START:
                self._show(f"{job}: {event.step_key}", next(shares))

        with liveness.working_on(self.home.settings.home, run_id), _users_mistakes(job):
            result = launching.execute(
                self._instance, definition, run_id, {**_QUIET, **(config or {})}, tags, show, days
            )
        # Dagster swallows Ctrl-C, and the command would go on to its next run.
        if interrupts.happened():
            raise KeyboardInterrupt
        return result

    def _raise_failure(self, result: dg.ExecuteInProcessResult) -> None:
        if not result.success:
            error = why_failed(self._instance, result.run_id) or STOPPED
            raise KeyboardInterrupt if error is STOPPED else error

    def _require_space(self, days: int) -> None:
        """A disk that fills up in mid-run loses nothing, but leaves no room to say so."""
        folder = self.home.settings.home
        needed, free = BYTES_PER_RUN + BYTES_PER_DAY * days, shutil.disk_usage(folder).free
        if free < needed:
            raise StorageError(
                f"The disk of {folder} is full: this run needs {needed / 1e6:.0f} MB of space, "
                f"and {free / 1e6:.0f} MB are free."
            )


def _warnings(result: dg.ExecuteInProcessResult) -> Iterator[str]:
    """Of our own checks only `unusual`: the command says in its own words what the others find."""
    for event in result.all_events:
        if event.event_type != dg.DagsterEventType.ASSET_CHECK_EVALUATION:
            continue
        check = event.asset_check_evaluation_data
        if check.passed:
            continue
        if event.step_key != checks.step_name(check.asset_key.path[-1]):
            name = check.asset_check_key.to_user_string()
            yield f"The check {name} has failed. {check.description or ''}".strip()
        elif check.check_name == "unusual":
            yield str(check.description)


@contextmanager
def _users_mistakes(job: str) -> Iterator[None]:
    """Our own definitions are tested, so these come from those that a team has added."""
    try:
        yield
    except dg.DagsterInvalidConfigError as error:
        causes = "; ".join(each.message.partition(". ")[0] for each in error.errors)
        raise UsageError(
            f"A step that was added to the job {job} has config without a default, which neither a "
            f"command nor a sensor can give it. Give each field a default. {causes}."
        ) from None
    except dg.DagsterInvalidDefinitionError as error:
        cause = str(error).strip().partition("\n")[0]
        raise UsageError(f"Dagster refuses the definitions that were added: {cause}") from None


@contextmanager
def checking(settings: Settings, say: Say, show: Show = unshown) -> Iterator[Runner]:
    """A runner for checks, which repairs nothing and sends nothing."""
    home = Home(settings)
    # Reading comes first, so that a warehouse of a newer format is refused before any run.
    healths.of(home)
    with _storage_errors(home), open_instance(settings.home) as instance:
        yield Runner(home, instance, say, show)


@contextmanager
def running(settings: Settings, say: Say, show: Show = unshown) -> Iterator[Runner]:
    """A runner on a home that has been tidied after any crash. The news is sent at the end."""
    home = Home(settings)
    try:
        with _storage_errors(home):
            repairs.repair(home)
            with open_instance(settings.home) as instance:
                liveness.fail_killed_runs(settings.home, instance)
                user_checks.collect(home, instance)
                try:
                    yield (runner := Runner(home, instance, say, show))
                    runner.deliver_changes()
                finally:
                    note_failed_runs(home, instance)
                    for repair in repairs.untold(home):
                        say(repair)
                    if not incidents.deliver(home):
                        say("No URL in FX_NOTIFY_URLS took the message; it will be tried again.")
    except StorageError as fault:
        repairs.tell_of_fault(home, fault)
        raise
    repairs.forget_faults(home)


@contextmanager
def _storage_errors(home: Home) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, DBAPIError) as error:
        cause = getattr(error, "orig", error)
        damage = describe_damage(home.settings.home) if isinstance(cause, sqlite3.Error) else None
        raise StorageError(f"Cannot use {home.settings.home}: {damage or cause}") from None
