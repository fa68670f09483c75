"""The news that days have been loaded, with the newest rates and how they have moved."""

from collections.abc import Collection
from datetime import date

from fx_assets.alerts import notices
from fx_assets.rates import calendar, rate_tables
from fx_assets.rates.providers import Provider
from fx_assets.settings import Settings
from fx_assets.warehouse import views
from fx_assets.warehouse.sql import Connection

MAJOR_CURRENCIES = ("USD", "EUR", "JPY", "GBP", "CHF")


def add(con: Connection, settings: Settings, provider: Provider, days: Collection[date]) -> None:
    fixings = "1 fixing" if len(days) == 1 else f"{len(days):,} fixings"
    what = fixings if provider.is_primary else f"{provider.subject} for {fixings}"
    lines, day = [f"Loaded {what}: {calendar.describe(days)}."], max(days)
    if rates := _newest_rates(con, settings, provider, day):
        heading = "On" if provider.is_national else f"Per {settings.base} on"
        lines.append(f"{heading} {day}: {', '.join(rates)}.")
    notices.add(con, notices.Kind.LOADED, "\n".join(lines))


def _newest_rates(con: Connection, settings: Settings, provider: Provider, day: date) -> list[str]:
    """A currency that has a later rate is left out, since the day is then an old one."""
    recent = f"as_of >= DATE '{day}' - {calendar.LONGEST_BREAK.days}"
    table = views.rebased(settings.base, f"(FROM {views.fixings()} WHERE {recent})")
    wanted = [c for c in settings.required_currencies or MAJOR_CURRENCIES if c != settings.base]
    name, digits = "currency", 6
    if provider.is_national:
        table, name, digits = rate_tables.stored(provider), "base || '/' || quote", 12
        wanted = settings.selection(provider).named
    elif not provider.is_primary:
        wanted = [code for code in wanted if code in settings.selection(provider)]
    rows = con.execute(
        f"""SELECT currency, {name}, arg_max(rate::DOUBLE, as_of),
            arg_max(rate::DOUBLE, as_of) FILTER (as_of < $1)
        FROM {table} WHERE {recent} GROUP BY 1, 2 HAVING max(as_of) = $1""",
        [day],
    )
    shown = {
        code: f"{text} {rate:.{digits}g}" + (f" ({rate / earlier - 1:+.2%})" if earlier else "")
        for code, text, rate, earlier in rows.fetchall()
    }
    return [shown[code] for code in wanted if code in shown]
