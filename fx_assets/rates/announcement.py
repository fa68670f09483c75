"""The news that days have been loaded, with the newest rates and how they have moved."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import NamedTuple

from fx_assets import calendar
from fx_assets.alerts import notices
from fx_assets.settings import Settings
from fx_assets.warehouse import views
from fx_assets.warehouse.sql import Connection

MAJOR_CURRENCIES = ("USD", "EUR", "JPY", "GBP", "CHF")


class News(NamedTuple):
    # What was loaded. It is empty for the ECB's fixings.
    subject: str
    heading: str
    # A subquery with `as_of`, `currency` and `rate`, and the expression that names a rate.
    rates: str
    name: str
    digits: int
    codes: Sequence[str]


def per_base(settings: Settings, subject: str) -> News:
    base, rates = settings.base, views.rebased(settings.base, "recent_fixings")
    codes = [code for code in settings.required_currencies or MAJOR_CURRENCIES if code != base]
    return News(subject, f"Per {base} on", rates, "currency", 6, codes)


def add(con: Connection, news: News, days: Collection[date]) -> None:
    fixings = "1 fixing" if len(days) == 1 else f"{len(days):,} fixings"
    what = f"{news.subject} for {fixings}" if news.subject else fixings
    lines = [f"Loaded {what}: {calendar.describe(days)}."]
    rates = _newest_rates(con, news, max(days))
    if rates:
        lines.append(f"{news.heading} {max(days)}: {', '.join(rates)}.")
    notices.add(con, notices.Kind.LOADED, "\n".join(lines))


def _newest_rates(con: Connection, news: News, day: date) -> list[str]:
    """A currency that has a later rate is left out, since the day is then an old one."""
    recent = f"as_of >= DATE '{day}' - {calendar.LONGEST_BREAK.days}"
    rows = con.execute(
        f"""WITH recent_fixings AS (FROM {views.fixings()} WHERE {recent})
        SELECT currency, {news.name}, arg_max(rate::DOUBLE, as_of),
            arg_max(rate::DOUBLE, as_of) FILTER (as_of < $1)
        FROM {news.rates} WHERE {recent} GROUP BY 1, 2 HAVING max(as_of) = $1""",
        [day],
    )
    shown = {
        code: f"{text} {rate:.{news.digits}g}"
        + (f" ({rate / earlier - 1:+.2%})" if earlier else "")
        for code, text, rate, earlier in rows.fetchall()
    }
    return [shown[code] for code in news.codes if code in shown]
