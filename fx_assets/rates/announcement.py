"""The news that days have been loaded, with the newest rates and how they have moved."""

from collections.abc import Collection
from datetime import date

from fx_assets.alerts import notices
from fx_assets.rates import calendar
from fx_assets.rates.providers import Provider
from fx_assets.settings import Settings
from fx_assets.warehouse import views
from fx_assets.warehouse.sql import Connection

MAJOR_CURRENCIES = ("USD", "EUR", "JPY", "GBP", "CHF")


def add(con: Connection, settings: Settings, provider: Provider, days: Collection[date]) -> None:
    fixings = "1 fixing" if len(days) == 1 else f"{len(days):,} fixings"
    what = fixings if provider.is_primary else f"{provider.label.lower()} for {fixings}"
    lines = [f"Loaded {what}: {calendar.describe(days)}."]
    if rates := _newest_rates(con, settings, provider, max(days)):
        lines.append(f"Per {settings.base} on {max(days)}: {', '.join(rates)}.")
    notices.add(con, notices.Kind.LOADED, "\n".join(lines))


def _newest_rates(con: Connection, settings: Settings, provider: Provider, day: date) -> list[str]:
    """A currency that has a later rate is left out, since the day is then an old one."""
    wanted = settings.required_currencies or MAJOR_CURRENCIES
    if not provider.is_primary:
        wanted = tuple(code for code in wanted if code in settings.selection(provider))
    (before,) = calendar.open_days_before(day, 1) or [day]
    recent = f"(FROM {views.fixings()} WHERE as_of >= '{before}')"
    rows = con.execute(
        f"""SELECT currency, arg_max(rate, as_of), any_value(rate) FILTER (as_of < $1)
        FROM {views.rebased(settings.base, recent)} GROUP BY currency HAVING max(as_of) = $1""",
        [day],
    )
    shown = {
        code: f"{code} {rate:.6g}" + (f" ({rate / earlier - 1:+.2%})" if earlier else "")
        for code, rate, earlier in rows.fetchall()
    }
    return [shown[code] for code in wanted if code in shown and code != settings.base]
