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
from fx_assets.defs import partitions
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
        """Fails if one of the gate's rules for this check holds a day or a rate."""
        held = [hold for hold in self.health.holds(*self.span) if hold.check == check]
        old = sum(hold.check == check for hold in self.health.old_holds)
        fine = f"No rate needs attention. {old:,} older ones stay held." if old else _NO_BREACH
        problem = self.health.describe("Held", held) if held else None
        return result(self.spec, problem, fine, _rows(held))


Check = Callable[[Report], dg.AssetCheckResult]
_NO_BREACH = "No rule is broken."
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
    fine = " ".join(["No day is held, missing or incomplete.", *health.remarks])
    rows = _rows([*health.holds(*span), *health.gaps(*span)])
    return result(report.spec, "\n".join(problems), fine, rows)


def required_currencies(report: Report) -> dg.AssetCheckResult:
    """No currency that a setting requires is absent."""
    return result(report.spec, report.health.shortfall, "No required currency is absent.")


def fresh(report: Report) -> dg.AssetCheckResult:
    """The last fixing that is due is here."""
    health = report.health
    fine = f"Fresh: the newest fixing is {health.newest}. {health.until_hint or ''}"
    outlook = overview.outlook(health, report.home.settings)
    problem = health.staleness and f"{health.staleness} {outlook}"
    return result(report.spec, problem, fine.strip())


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
                with explained():
                    raise HeldError(_with_other_days(health.describe("Held", held), held, days))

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


def _with_other_days(text: str, held: Sequence[Finding], span: calendar.Span) -> str:
    """Dagster shows every day of a failed run as failed, and never changes a finished backfill."""
    if set(calendar.days(*span)) <= {hold.as_of for hold in held}:
        return text
    headline, _, details = text.partition("\n")
    return (
        f"{headline} The other days of this run follow in runs of their own, which "
        f"catch_up_sensor or the command starts.\n{details}"
    )


def _rows(found: Sequence[Finding]) -> pd.DataFrame:
    return pd.DataFrame(found, columns=Finding._fields).drop(columns="check")
