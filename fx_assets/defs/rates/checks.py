"""The asset checks on stored rates. They only report, so they can run alone.

A check is a function. It has the function's name, and its docstring as the description.
"""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from datetime import date

import dagster as dg
import pandas as pd

from fx_assets import calendar, remedies
from fx_assets.books import close_tables, closes
from fx_assets.defs import own_runs, partitions
from fx_assets.defs.check_results import conformity, result
from fx_assets.defs.partitions import ALL_DAYS
from fx_assets.defs.rates import overview
from fx_assets.defs.resources import Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import HeldError
from fx_assets.home import Home
from fx_assets.providers import Provider
from fx_assets.rates import findings, health_queries, healths, kinds
from fx_assets.rates.catch_up import LONG_LOAD
from fx_assets.rates.findings import Finding
from fx_assets.rates.health import Health
from fx_assets.warehouse.sql import Connection


@dataclass(frozen=True)
class Report:
    """What one check looks at."""

    spec: dg.AssetCheckSpec
    home: Home
    con: Connection
    health: Health
    # The days whose state is reported, and those whose rows are looked at.
    span: calendar.Span = ALL_DAYS
    rows_of: calendar.Span = ALL_DAYS

    def holds(self, check: str) -> dg.AssetCheckResult:
        """Fails if one of the gate's rules for this check holds a day or a rate.

        A rate that waits for the next fixing is a warning, and an older hold is only listed.
        """
        health, (first, last) = self.health, self.span
        held, waiting, older = (
            [hold for hold in holds if hold.check == check and first <= hold.as_of <= last]
            for holds in (health.holds(), health.open_jumps, health.old_holds[::-1])
        )
        states = {"Held": held, "Withheld until the next fixing:": waiting, _OLDER: older}
        parts = [health.describe(state, found) for state, found in states.items() if found]
        elsewhere = {hold.as_of for hold in health.holds() if not first <= hold.as_of <= last}
        if elsewhere and not parts:
            parts.append(
                f"No rule is broken on this run's days. The check complete of "
                f"{health.provider.named('fx')} reports the held {calendar.describe(elsewhere)}."
            )
        text, rows = "\n".join(parts) or _NO_BREACH, _rows([*held, *waiting, *older])
        return result(self.spec, text if held or waiting else None, text, rows, warns=not held)


Check = Callable[[Report], dg.AssetCheckResult]
_NO_BREACH = "No rule is broken."
_OLDER = "Later rates have loaded, but these stay held:"
NOTHING_REVISED = "No fixing has changed under a closed month."


def unusual(report: Report) -> dg.AssetCheckResult:
    """Warns of big moves, revisions, new and gone currencies."""
    health, (first, last) = report.health, report.span
    if last - first > LONG_LOAD:
        # Old warnings are of no use.
        first, last = max([*health.stored, *health.waiting], default=date.max), date.max
    found = health_queries.warnings(report.con, health.provider, first, last)
    return result(report.spec, findings.summarize(found), _NO_BREACH, _rows(found))


def schema(report: Report) -> dg.AssetCheckResult:
    """The stored rows have the declared shape."""
    kind = kinds.of(report.health.provider)
    return conformity(report.spec, kind.schema(), kind.read(report.con, "fx", report.rows_of))


def complete(report: Report) -> dg.AssetCheckResult:
    """No day in the stored range is held, missing or incomplete."""
    health, span = report.health, report.span
    problems = health.holes(*span)
    is_the_main_table = report.spec.asset_key == dg.AssetKey("fx_rates")
    if is_the_main_table and report.home.warehouse.is_tampered(report.con):
        problems.append(f"fx.duckdb has been written to or damaged: {remedies.SYNC}.")
    if problems and overview.next_try(health, report.home.settings):
        problems.append(overview.outlook(health, report.home.settings))
    rows = _rows([*health.holds(*span), *health.gaps(*span)])
    return result(report.spec, "\n".join(problems), " ".join(_completeness(health, span)), rows)


def _completeness(health: Health, span: calendar.Span) -> Iterator[str]:
    """What a passing `complete` covers, and what it leaves to other checks."""
    days = f"Up to the newest fixing, {health.newest}" if span == ALL_DAYS else "Of these days"
    yield f"{days}, no day is held, missing or incomplete."
    if health.overdue:
        yield f"The check fresh reports what is overdue: {calendar.describe(health.overdue)}."
    else:
        yield "The check fresh says whether a later one is due."
    withheld = {hold.check for hold in (*health.open_jumps, *health.old_holds)}
    for check in sorted(withheld & set(findings.GATES)):
        yield f"The check {check} of {health.provider.named('raw')} lists withheld single rates."
    if health.unconfirmed:
        yield f"Only Frankfurter has given {calendar.describe(health.unconfirmed)} so far."
    yield from health.remarks


def required_currencies(report: Report) -> dg.AssetCheckResult:
    """No currency that a setting requires is absent."""
    return result(report.spec, report.health.shortfall, "No required currency is absent.")


def fresh(report: Report) -> dg.AssetCheckResult:
    """The last fixing that is due is here."""
    health = report.health
    if not health.staleness:
        fine = f"Fresh: the newest fixing is {health.newest}.", health.endings, health.until_hint
        return result(report.spec, None, " ".join(filter(None, fine)))
    sentences = [health.staleness, overview.outlook(health, report.home.settings)]
    lacking = health.asked_in_vain(health.overdue)
    if lacking:
        sentences.append(health.describe_absence(lacking, None))
    return result(report.spec, " ".join(sentences), "")


def closed_months(report: Report) -> dg.AssetCheckResult:
    """No closed month's fixings have changed."""
    changed = close_tables.changes(report.con)
    pointer = "The check of the same name on fx_closes shows the effect on the closed rates."
    problem = f"{closes.describe(changed)} {pointer}" if changed else None
    return result(report.spec, problem, NOTHING_REVISED)


# Only a run changes what these say.
_LASTING = (unusual, schema)


@dataclass(frozen=True)
class Checks:
    """The checks of one asset. They share a step, since each step costs a day's load some time."""

    provider: Provider
    asset: str
    blocking: Sequence[Check] = ()
    failing: Sequence[Check] = ()
    warning: Sequence[Check] = ()

    def specs(self) -> dict[Check, dg.AssetCheckSpec]:
        return {
            check: dg.AssetCheckSpec(
                check.__name__,
                asset=self.asset,
                description=check.__doc__,
                blocking=check in self.blocking,
                metadata={"severity": "WARN"} if check in self.warning else None,
            )
            for check in (*self.blocking, *self.failing, *self.warning)
        }

    def step(self) -> dg.AssetChecksDefinition:
        name, specs = step_name(self.asset), self.specs()

        @dg.multi_asset_check(name=name, specs=list(specs.values()), can_subset=True)
        def step(context: dg.AssetCheckExecutionContext, fx: Fx) -> Iterator[dg.AssetCheckResult]:
            keys = context.selected_asset_check_keys
            selected = {check: spec for check, spec in specs.items() if spec.key in keys}
            days = partitions.window(context.run) or ALL_DAYS
            # A load covers a few days, but what the UI shows must hold for all, unless it blocks.
            is_narrow = self.blocking or partitions.CHECKED_TAG in context.run.tags
            span = days if is_narrow else ALL_DAYS
            with explained(), fx.warehouse.reading() as con:
                health = healths.read(con, fx.settings, self.provider)
                results = [
                    check(Report(spec, fx, con, health, span, days))
                    for check, spec in selected.items()
                ]
            yield from results
            # Dagster's own failure would name only the check, and the run's page opens on that.
            blocking = {spec.name for spec in selected.values() if spec.blocking}
            held = [hold for hold in health.holds(*days) if hold.check in blocking]
            if held:
                text = health.describe("Held", held)
                with explained():
                    raise HeldError(_with_other_days(context.run, text, held))

        return step

    def standing_results(
        self, home: Home, health: Health, unknown: Set[dg.AssetCheckKey]
    ) -> dict[dg.AssetCheckKey, dg.AssetCheckResult]:
        """What they say of the whole home, but for a known result that is still true."""
        with home.warehouse.reading() as con:
            return {
                spec.key: check(Report(spec, home, con, health))
                for check, spec in self.specs().items()
                if spec.key in unknown or check not in _LASTING
            }


def step_name(asset: str) -> str:
    return f"{asset}_checks"


def _with_other_days(run: dg.DagsterRun, text: str, held: Sequence[Finding]) -> str:
    """Dagster shows every day of a failed run as failed, and never changes a finished backfill."""
    days = partitions.window(run)
    if not days or partitions.CHECKED_TAG in run.tags or own_runs.has_only_checks(run):
        return text
    if set(calendar.days(*days)) <= {hold.as_of for hold in held}:
        return text
    headline, _, details = text.partition("\n")
    return (
        f"{headline} The other days of this run follow in runs of their own, which "
        f"catch_up_sensor or the command starts.\n{details}"
    )


def _rows(found: Sequence[Finding]) -> pd.DataFrame:
    return pd.DataFrame(found, columns=Finding._fields).drop(columns="check")
