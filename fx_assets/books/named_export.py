"""Writing a named provider's rates to a file, as they were published or in any base."""

from datetime import date
from pathlib import Path

from fx_assets import calendar
from fx_assets.books.export import Written, write
from fx_assets.books.named_rates import NamedRates
from fx_assets.errors import FxError, UsageError
from fx_assets.warehouse import views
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
    nothing = FxError(f"{named.key} has nothing to export for those days.")
    days = named.days
    if not days:
        raise nothing
    # The newest fixing carries over the closed days that follow it.
    reach = min(max(days), date.max - calendar.LONGEST_BREAK) + calendar.LONGEST_BREAK
    first, last = max(span[0], min(days)), min(span[1], reach)
    is_as_published = table == "rates" and not base and named.is_in_pairs
    if is_as_published:
        query = f"""FROM fx_provider_rates WHERE provider = {literal(named.key)}
            AND as_of <= '{last}' AND coalesce(until, as_of) >= '{first}'
            ORDER BY as_of, base, quote"""
    elif not (base := base or named.home):
        raise UsageError(f"The rows of {named.key} share no currency, so give one with --base.")
    else:
        named.require(base)
        query = _in_base(named, table, base, first, last)
    con.execute(f"CREATE OR REPLACE TEMP TABLE exported AS {query}")
    if first > last or not value(con, "SELECT count(*) FROM exported"):
        raise nothing
    asked = first if span[0] == date.min else span[0], max(days) if span[1] == date.max else span[1]
    lacking = set(named.open_days(asked[0], min(asked[1], max(*days, calendar.now().date()))))
    lacking -= days
    remarks = [f"{named.key} has no rates for {calendar.describe(lacking)}."] if lacking else []
    return Written(write(con, "FROM exported", path, table), remarks)


def _in_base(named: NamedRates, table: str, base: str, first: date, last: date) -> str:
    """The columns are those of the same table without a provider, but for the rates per euro."""
    if table == "monthly":
        first, last = first.replace(day=1), calendar.month_end(last)
    days = named.mean_days_query(base, first, last)
    if table == "daily":
        codes = f"(SELECT unnest({sorted(named.codes - {base})}) AS currency, NULL AS needed)"
        days = f"(FROM {day_list(calendar.days(first, last))}, {codes})"
    key, inverse = literal(named.key), f"{base.lower()}_per_unit"
    # This is fx_quote in both directions, which would look each rate up eight times.
    source = f"_fx_pair_source('{base}', currency, day, {key})['as_of']"
    rows = f"""(
        SELECT day, currency, _fx_rate(_fx_n(ends), _fx_d(ends), {key}) AS rate,
            _fx_rate(_fx_d(ends), _fx_n(ends), {key}) AS {inverse},
            {source if table == "daily" else "day"} AS as_of, {key} AS provider, needed
        FROM (SELECT *, _fx_ends('{base}', currency, day, {key}) AS ends FROM {days})
        WHERE _fx_n(ends) IS NOT NULL
    )"""
    if table == "daily":
        return f"SELECT * EXCLUDE needed FROM {rows} ORDER BY day, currency"
    fixings = f"(SELECT as_of, currency, rate, {inverse}, provider, needed FROM {rows})"
    if table == "rates":
        return f"SELECT * EXCLUDE needed FROM {fixings} ORDER BY as_of, currency"
    return f"{views.means(fixings, base)} ORDER BY month, currency"
