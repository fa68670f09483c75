"""Each provider's asset checks. They only report on stored data, so they can run alone."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from datetime import date

import dagster as dg
import pandas as pd

from fx_assets import remedies
from fx_assets.books import month_end
from fx_assets.books.closes import Difference
from fx_assets.defs.check_results import conformity, result
from fx_assets.defs.metadata import table
from fx_assets.defs.rates import overview, partitions
from fx_assets.defs.rates.partitions import ALL_DAYS
from fx_assets.defs.resources import Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import HeldError
from fx_assets.home import Home
from fx_assets.rates import calendar, findings, health_queries, planning, rate_tables, schemas
from fx_assets.rates.catch_up import LONG_LOAD
from fx_assets.rates.findings import GATES, Finding
from fx_assets.rates.health import Health
from fx_assets.rates.providers import Provider
from fx_assets.warehouse.sql import Connection

_CHECKS = {
    "raw": {
        "schema": "Holds what is never acceptable.",
        "plausible": "Holds what is doubtful, until it is accepted.",
        "unusual": "Warns of big moves, revisions, new and gone currencies.",
    },
    "fx": {
        "schema": "The stored rows have the declared shape.",
        "complete": "No day in the stored range is held, missing or incomplete.",
        "required_currencies": "No currency that a setting requires is absent.",
        "fresh": "The last fixing that is due is here.",
        "closed_months": "No closed month's fixings have changed.",
    },
}
_WARNING, _PRIMARY_ONLY = ("unusual", "fresh", "closed_months"), ("unusual", "closed_months")


def specs(provider: Provider, *stages: str) -> list[dg.AssetCheckSpec]:
    """Only the primary's checks block, because the gate holds any other's rates one by one."""
    return [
        dg.AssetCheckSpec(
            name,
            asset=provider.named(stage),
            description=description,
            blocking=provider.is_primary and name in GATES,
            metadata={"severity": "WARN"} if name in _WARNING else None,
        )
        for stage in stages or _CHECKS
        for name, description in _CHECKS[stage].items()
        if provider.is_primary or name not in _PRIMARY_ONLY
    ]


def definitions(home: Home) -> dg.Definitions:
    steps = [_step(provider, stage) for provider in home.settings.providers for stage in _CHECKS]
    return dg.Definitions(asset_checks=steps)


def _step(provider: Provider, stage: str) -> dg.AssetChecksDefinition:
    own = specs(provider, stage)

    @dg.multi_asset_check(name=f"{provider.named(stage)}_checks", specs=own, can_subset=True)
    def checks(context: dg.AssetCheckExecutionContext, fx: Fx) -> Iterator[dg.AssetCheckResult]:
        selected = [spec for spec in own if spec.key in context.selected_asset_check_keys]
        span = partitions.window(context.run) or ALL_DAYS
        # A load covers a few days, but what the UI shows must hold for all, unless it would block.
        is_gate = provider.is_primary and stage == "raw"
        is_narrow = is_gate or partitions.CHECKED_TAG in context.run.tags
        with explained(), fx.warehouse.reading() as con:
            health = health_queries.read(con, fx.settings, provider)
            report = _Report(fx, con, health, span if is_narrow else ALL_DAYS, span)
            results = [report.of(spec) for spec in selected]
        yield from results
        # Dagster's own failure would name only the check, and the run's page opens on that.
        blocking = {spec.name for spec in selected if is_gate}
        if held := [hold for hold in health.holds(*span) if hold.check in blocking]:
            with explained():
                raise HeldError(_with_other_days(health.describe("Held", held), held, span))

    return checks


def _with_other_days(text: str, held: Sequence[Finding], span: calendar.Span) -> str:
    """Dagster shows every day of a failed run as failed, and never changes a finished backfill."""
    if set(calendar.days(*span)) <= {hold.as_of for hold in held}:
        return text
    headline, _, details = text.partition("\n")
    return (
        f"{headline} The other days of this run follow in runs of their own, which "
        f"catch_up_sensor or the command starts.\n{details}"
    )


def standing_results(
    home: Home, health: Health, unknown: Set[dg.AssetCheckKey]
) -> dict[dg.AssetCheckKey, dg.AssetCheckResult]:
    """What the checks say of the whole home. Two change only in a run, and are left if known."""
    lasting = {(health.provider.named("raw"), "unusual"), (health.provider.named("fx"), "schema")}
    with home.warehouse.reading() as con:
        report = _Report(home, con, health, ALL_DAYS, ALL_DAYS)
        return {
            spec.key: report.of(spec)
            for spec in specs(health.provider)
            if spec.key in unknown or (spec.asset_key.path[0], spec.name) not in lasting
        }


@dataclass(frozen=True)
class _Report:
    home: Home
    con: Connection
    health: Health
    # The days whose state is reported, and those whose rows are looked at.
    span: calendar.Span
    rows_of: calendar.Span

    def of(self, spec: dg.AssetCheckSpec) -> dg.AssetCheckResult:
        health, provider = self.health, self.health.provider
        match spec.name:
            case "schema" if spec.asset_key.path == [provider.named("fx")]:
                rows = rate_tables.read(self.con, provider, "fx", self.rows_of)
                return conformity(spec, schemas.published(provider), rows)
            case "schema" | "plausible":
                return self._holds(spec)
            case "unusual":
                return self._unusual(spec)
            case "complete":
                return self._complete(spec)
            case "required_currencies":
                return result(spec, health.shortfall, "No required currency is absent.")
            case "fresh":
                fine = f"Fresh: the newest fixing is {health.newest}. {health.until_hint or ''}"
                outlook = overview.outlook(health, planning.source_of(provider, self.home.settings))
                problem = health.staleness and f"{health.staleness} {outlook}"
                return result(spec, problem, fine.strip())
        return self._closed_months(spec)

    def _closed_months(self, spec: dg.AssetCheckSpec) -> dg.AssetCheckResult:
        problem, differences = month_end.revised_since(self.con, self.home.settings)
        shown = {name: table(_figures(found)) for name, found in differences.items() if found}
        fine = "No fixing has changed under a closed month."
        return result(spec, problem, fine).with_metadata(shown)

    def _holds(self, spec: dg.AssetCheckSpec) -> dg.AssetCheckResult:
        held = [hold for hold in self.health.holds(*self.span) if hold.check == spec.name]
        old = sum(hold.check == spec.name for hold in self.health.old_holds)
        fine = (
            f"No rate needs attention. {old:,} older ones stay held."
            if old
            else "No rule is broken."
        )
        return result(spec, self.health.describe("Held", held) if held else None, fine, _rows(held))

    def _unusual(self, spec: dg.AssetCheckSpec) -> dg.AssetCheckResult:
        """Of more than a year, this is about the newest fixing. Old warnings are of no use."""
        first, last = self.span
        if last - first > LONG_LOAD:
            newest = max([*self.health.stored, *self.health.waiting], default=date.max)
            first, last = newest, date.max
        found = health_queries.warnings(self.con, self.health.provider, first, last)
        return result(spec, findings.summarize(found), "No rule is broken.", _rows(found))

    def _complete(self, spec: dg.AssetCheckSpec) -> dg.AssetCheckResult:
        health, problems = self.health, self.health.holes(*self.span)
        if health.provider.is_primary and self.home.warehouse.is_tampered(self.con):
            problems.append(f"fx.duckdb has been written to or damaged: {remedies.SYNC}.")
        fine = " ".join(["No day is held, missing or incomplete.", *health.remarks])
        rows = _rows([*health.holds(*self.span), *health.gaps(*self.span)])
        return result(spec, "\n".join(problems), fine, rows)


def _rows(found: Sequence[Finding]) -> pd.DataFrame:
    return pd.DataFrame(found, columns=Finding._fields).drop(columns="check")


def _figures(differences: Sequence[Difference]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "currency": each.currency,
            "period": each.period,
            "closed rate": f"{each.closed_rate:.10g}" if each.closed_rate else "none",
            "present rate": f"{each.present_rate:.10g}" if each.present_rate else "none",
            "change": "" if each.percent is None else f"{each.percent:+.4f}%",
        }
        for each in differences
    )
