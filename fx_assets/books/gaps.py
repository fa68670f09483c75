"""Why there is no rate."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date
from functools import cache, partial

from fx_assets import calendar, currencies, remedies
from fx_assets.providers import BDI, ECB_CURRENCIES, EVERYTHING, extras, per_euro
from fx_assets.rates import health_queries, healths
from fx_assets.rates.health import Health
from fx_assets.settings import Settings
from fx_assets.warehouse.sql import Connection, column


def why_absent(health: Health, codes: Collection[str], fixing: date) -> str | None:
    """Why a fixing has no rate for these currencies. None if it just lacks them."""
    provider = health.provider
    if fixing < provider.first_day:
        return f"{provider.title}'s first fixing is {provider.first_day}."
    for hold in health.holds_by_day.get(fixing, ()):
        if hold.currency in (*codes, provider.witness or None):
            return f"it is held; see fx_quarantine. {hold}"
    if fixing in health.held and fixing not in health.stored:
        return f"the fixing of {fixing} is held; see fx_quarantine."
    if fixing in health.stored:
        return None
    subject = f"{provider.title}'s fixing of {fixing}"
    if fixing > provider.last_due(health.now):
        due = f"{provider.due_at:%H:%M} {provider.zone}"
        return f"{subject} is not yet published, and not due before {due}."
    retry = health.retries.get(fixing)
    if fixing in health.skipped or (retry and not retry.error):
        return f"none came. {health.describe_absence([fixing], None)}"
    if health.newest and fixing > health.newest:
        return (
            f"{subject} is not yet published here. The newest is {health.newest}; {remedies.SYNC}."
        )
    return f"{subject} is missing; {remedies.SYNC}."


def unknown(con: Connection, code: str) -> str:
    """Why a currency has no rate on any day."""
    code = currencies.major(code)
    if code in ECB_CURRENCIES or not currencies.is_known(code):
        return f"{code} is an unknown code: no stored fixing has a rate for it."
    if _answered_days(con, code):
        return f"Neither the ECB nor {BDI.title} has a rate for {code} on any stored day."
    return (
        f"No stored fixing of the ECB has {code}. To get it from {BDI.title}, add it to "
        f"the setting, as in FX_EXTRA_CURRENCIES={code}, and {remedies.SYNC}. "
        "Its terms are reported to allow only personal use."
    )


def _answered_days(con: Connection, code: str) -> set[date]:
    """The days for which the provider of extra currencies has been asked for this one."""
    query = """SELECT as_of FROM answers
        WHERE state = 'in force' AND provider IN ? AND list_has_any(scope, ?)"""
    return set(column(con, query, [each.name for each in per_euro()], [code, EVERYTHING]))


class Gaps:
    """For the rates that need no name. It reads each fact once, as a file may have many lines."""

    def __init__(self, con: Connection, settings: Settings) -> None:
        self._con, self._health = con, healths.read(con, settings)
        self._healths = cache(partial(healths.read, con, settings))
        self._in_force = dict(con.execute("SELECT day, as_of FROM fx_calendar").fetchall())
        self._unknown = cache(partial(unknown, con))
        self._quoted, self._extra = cache(self._read_quoted), cache(self._read_extra)

    def explain(self, origin: str, target: str, day: date) -> str:
        codes = [currencies.major(code) for code in (origin, target)]
        codes = [code for code in codes if not currencies.legal_rate(code, day)]
        fixing = self._fixing_of(day)
        why = why_absent(self._health, (), fixing)
        if fixing < calendar.FIRST_DAY or (why and fixing in self._health.held):
            return f"There is no rate for {day}: {why}"
        for code in codes:
            if not self._quoted(code) and not self._extra(code):
                legal = currencies.LEGAL_RATES.get(code)
                return f"{code} has no rate before {legal.since}." if legal else self._unknown(code)
        if fixing not in self._health.stored:
            return f"There is no rate for {day}: {why}"
        code = next(code for code in codes if fixing not in self._quoted(code))
        return self._why_unquoted(code, day, fixing)

    def _fixing_of(self, day: date) -> date:
        if day < calendar.FIRST_DAY or (day not in self._in_force and calendar.is_open(day)):
            return day
        return self._in_force.get(day) or calendar.open_days_before(day, 1)[0]

    def _why_unquoted(self, code: str, day: date, fixing: date) -> str:
        lacking, extra = f"{code} has no rate for {day}", self._extra(code)
        if any(gap.currency == code for gap in self._health.gaps(fixing, fixing)):
            return f"{lacking}: the fixing of {fixing} is incomplete."
        if extra:
            why = why_absent(extra, [code], fixing)
            if why and remedies.SYNC in why:
                why += f" That needs {code} in FX_EXTRA_CURRENCIES."
            return f"{lacking}: {why or f'{extra.provider.title} did not quote it on {fixing}.'}"
        first, last = min(self._quoted(code)), max(self._quoted(code))
        if fixing > last:
            return f"{code} is discontinued: its last fixing is {last}."
        if fixing < first:
            return f"{lacking}: its first fixing is {first}."
        return f"{lacking}: the ECB did not quote it on {fixing}."

    def _read_quoted(self, code: str) -> dict[date, str]:
        """Who published each of a currency's rates, oldest first."""
        query = "SELECT as_of, provider FROM _fx_fixings WHERE currency = ? ORDER BY as_of"
        return dict(self._con.execute(query, [code]).fetchall())

    def _read_extra(self, code: str) -> Health | None:
        """The health of an extra currency's provider, as far as that currency goes."""
        last = next(reversed(self._quoted(code).values()), None)
        for provider in extras():
            holds = health_queries.findings(self._con, provider)
            if last == provider.name or (not last and any(f.currency == code for f in holds)):
                return replace(
                    self._healths(provider),
                    stored=_answered_days(self._con, code),
                    findings=holds,
                    old_holds=(),
                )
        return None
