"""Writing a named provider's rates to a file, as they were published or in any base."""

from datetime import date
from pathlib import Path

from fx_assets.books import periods
from fx_assets.books.export import Written, write
from fx_assets.books.named_rates import NamedRates
from fx_assets.errors import FxError, UsageError
from fx_assets.rates import calendar
from fx_assets.rates.gate.jumps import UNIT_CHANGE
from fx_assets.warehouse.sql import Connection, day_list, literal, value


def export(
    con: Connection,
    named: NamedRates,
    table: str,
    path: Path,
    base: str | None,
    span: calendar.Span,
) -> Written:
    """`base` defaults to the provider's home. Months are whole."""
    if table not in ("rates", "daily", "monthly"):
        raise UsageError(f"The table {table} has no choice of provider.")
    days = [day for own in named.days_of.values() for day in own] or [date.max]
    first, last = max(span[0], min(days)), min(span[1], periods.month_end(max(days)))
    is_as_published = table == "rates" and not base and not named.is_per_euro
    if is_as_published:
        query = f"""FROM fx_provider_rates WHERE provider = {literal(named.key)}
            AND as_of <= '{last}' AND coalesce(until, as_of) >= '{first}'
            ORDER BY as_of, base, quote"""
    elif not (base := base or named.home):
        raise UsageError(f"The rows of {named.key} share no currency, so give one with --base.")
    else:
        named.require(base)
        query = _in_base(named, table, base, first, last)
    if first > last or not value(con, f"SELECT EXISTS ({query})"):
        raise FxError(f"{named.key} has nothing to export for those days.")
    asked = first if span[0] == date.min else span[0], max(days) if span[1] == date.max else span[1]
    lacking = set(named.open_days(asked[0], min(asked[1], max(last, calendar.now().date()))))
    lacking -= set(days)
    remarks = [f"{named.key} has no rates for {calendar.describe(lacking)}."] if lacking else []
    return Written(write(con, query, path, table), remarks)


def _in_base(named: NamedRates, table: str, base: str, first: date, last: date) -> str:
    """The columns are those of the same table without a provider, but for the rates per euro."""
    if table == "monthly":
        first, last = first.replace(day=1), periods.month_end(last)
    days = calendar.days(first, last) if table == "daily" else named.open_days(first, last)
    key, inverse = f"provider := {literal(named.key)}", f"{base.lower()}_per_unit"
    rows = f"""(
        SELECT day, currency, own.rate, reverse.rate AS {inverse}, own.as_of,
            {literal(named.key)} AS provider, open_days
        FROM (
            SELECT *, fx_quote('{base}', currency, day, {key}) AS own,
                fx_quote(currency, '{base}', day, {key}) AS reverse
            FROM (
                SELECT day, count(*) OVER (PARTITION BY last_day(day)) AS open_days
                FROM {day_list(days)}
            ), (SELECT unnest({sorted(named.days_of.keys() - {base})}) AS currency)
        ) WHERE own IS NOT NULL
    )"""
    if table == "daily":
        return f"SELECT * EXCLUDE open_days FROM {rows} ORDER BY day, currency"
    if table == "rates":
        return f"SELECT day AS as_of, currency, rate, {inverse}, provider FROM {rows} ORDER BY 1, 2"
    return f"""SELECT month, currency, if(one_unit, mean, NULL) AS avg_rate,
        if(one_unit, inverse_mean, NULL) AS avg_{inverse}, closing_rate, closing_as_of, fixings,
        whole AND one_unit AS complete, provider
    FROM (
        SELECT date_trunc('month', day)::DATE AS month, currency, provider, favg(rate) AS mean,
            favg({inverse}) AS inverse_mean, arg_max(rate, day) AS closing_rate,
            max(day) AS closing_as_of, count(*) AS fixings, count(*) = max(open_days) AS whole,
            max(rate) / min(rate) < {UNIT_CHANGE} AS one_unit
        FROM {rows} GROUP BY ALL
    ) ORDER BY month, currency"""
