"""The commands that run the rates jobs, from dev and sync to the decisions about a day."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from fx_assets.alerts import notify
from fx_assets.cli import arguments, dagster_ui, junit, progress, server
from fx_assets.cli.arguments import First, Last, Port
from fx_assets.cli.output import end_with, say
from fx_assets.errors import FxError, UsageError
from fx_assets.providers import ECB
from fx_assets.rates import healths
from fx_assets.settings import Settings, load_settings
from fx_assets.warehouse.published import FILE_NAME

if TYPE_CHECKING:
    from fx_assets.defs.commands.runner import Runner


def require_rates(settings: Settings) -> Settings:
    if not any((settings.home / name).exists() for name in ("warehouse", FILE_NAME)):
        raise FxError(
            f"There are no rates in {settings.home}: run `fx-assets sync`, or set FX_HOME."
        )
    return settings


@contextmanager
def running(settings: Settings) -> Iterator["Runner"]:
    notify.validate(settings.notify_urls.get_secret_value())
    from fx_assets.defs.commands import runner

    with progress.bar("Planning") as show, runner.running(settings, say, show) as started:
        yield started


def dev(port: Port = 3000) -> None:
    """Load the ECB's missing days, then serve Dagster's UI with automation on."""
    settings = load_settings()
    server.require_free(port)
    from fx_assets.defs import commands

    with running(settings) as runner:
        for problem in commands.sync(runner, model=False, extra=False):
            say(str(problem))
        _say_newest(runner)
        if settings.has_model and not healths.of(runner.home).drift:
            say("The first model is left to the sensors. Within a minute, Runs shows their work.")
    dagster_ui.serve(settings, port)


def sync(
    first: First = None,
    last: Last = None,
    source: Annotated[
        str | None,
        typer.Option(parser=arguments.source, help="auto, bundled, frankfurter, ecb or a file."),
    ] = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Use the bundled history, and ask no other provider.")
    ] = False,
    no_model: Annotated[bool, typer.Option("--no-model", help="Load rates only.")] = False,
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite-postgres", help="Deliver even if that removes closes, days or decisions."
        ),
    ] = False,
) -> None:
    """Load each due day that is missing (with --from, fetch again), then tend the model."""
    arguments.check_range(first, last)
    if offline and source not in (None, "bundled"):
        raise UsageError("--offline means --source bundled, so it takes no other source.")
    settings = load_settings()
    if overwrite and not settings.publish_url:
        raise UsageError("--overwrite-postgres needs FX_PUBLISH_URL.")
    with running(settings) as runner:
        from fx_assets.defs import commands

        source = "bundled" if offline else source
        problems = commands.sync(
            runner, first, last, source, model=not no_model, extra=not offline, overwrite=overwrite
        )
        _say_newest(runner)
    end_with(problems)


def _say_newest(runner: "Runner") -> None:
    health = healths.of(runner.home)
    if health.newest:
        say(health.staleness or f"The newest fixing is {health.newest}.")
    if health.until_hint:
        say(health.until_hint)


def check(
    first: First = None,
    last: Last = None,
    report: Annotated[Path | None, typer.Option("--junit", help="Also write JUnit XML.")] = None,
) -> None:
    """Run the asset checks alone on stored data. Exits 1 if one fails."""
    arguments.check_range(first, last)
    try:
        settings = require_rates(load_settings())
        from fx_assets.defs.commands.runner import checking

        with progress.bar("Checking") as show, checking(settings, say, show) as runner:
            cases = [
                junit.Case(
                    result.asset_key.to_user_string(),
                    result.check_name,
                    "PASS"
                    if result.passed
                    else ("WARN" if result.severity.value == "WARN" else "FAIL"),
                    result.description or "",
                )
                for result in runner.check(first, last)
            ]
    except UsageError:
        raise
    except FxError as error:
        cases = [junit.Case("fx_rates", "complete", "FAIL", str(error))]
    for case in cases:
        print(f"{case.outcome} {case.asset} {case.check}\n{indent(case.description, '     ')}")
    if report:
        junit.write(report, cases)
    failed = [f"{case.asset} {case.check}" for case in cases if case.outcome == "FAIL"]
    end_with([FxError(f"Failed: {', '.join(failed)}.")] if failed else [])


def accept(
    day: Annotated[date, typer.Argument(parser=arguments.day, help="The held day, YYYY-MM-DD.")],
    reason: Annotated[str, typer.Option(help="Why its values are right.")],
    currency: Annotated[
        str | None,
        typer.Option(parser=arguments.code, metavar="CODE", help="Release only this rate."),
    ] = None,
    provider: arguments.Provider = None,
) -> None:
    """Release a day or a single rate that a plausibility rule holds, and load it."""
    if provider == ECB.name and not currency:
        provider = None
    if currency or provider:
        _decide("accept_held_rate", day, reason, currency=currency, provider=provider)
        print(f"Accepted {' '.join(filter(None, [provider, currency]))} on {day}.")
        return
    _decide("accept_held_day", day, reason)
    print(f"Accepted {day}.")


def no_fixing(
    day: Annotated[date, typer.Argument(parser=arguments.day, help="The open day, YYYY-MM-DD.")],
    reason: Annotated[str, typer.Option(help="How you know that nothing was published.")],
    provider: arguments.Provider = None,
) -> None:
    """Record that the ECB or a bank published nothing on an open day, which counts as closed."""
    _decide("record_no_fixing", day, reason, provider=provider)
    print(f"{day} counts as closed until a fixing for it arrives.")


def retire_check(
    name: Annotated[str, typer.Argument(help="The check, as in my_check or raw_rates:my_check.")],
    reason: Annotated[str, typer.Option(help="Why new rates need no longer pass it.")],
) -> None:
    """Stop waiting for a blocking check of your own that is gone."""
    with running(require_rates(load_settings())) as runner:
        print(runner.report("retire_check", name=name, reason=reason))


def _decide(job: str, day: date, reason: str, **more: str | None) -> None:
    with running(require_rates(load_settings())) as runner:
        from fx_assets.defs import commands

        problems = commands.decide(runner, job, day, reason, **more)
    end_with(problems)
