"""The rate tables. Those named fx_ are filled from the answers in force, and the rest read them."""

from collections.abc import Collection
from datetime import date
from typing import TYPE_CHECKING

from fx_assets.books import close_tables
from fx_assets.rates import calendar, provider_rates
from fx_assets.rates.gate import jumps
from fx_assets.rates.providers import ECB_CURRENCIES, PROVIDERS, Provider, per_euro
from fx_assets.warehouse import sql
from fx_assets.warehouse.sql import Connection, column, day_list

if TYPE_CHECKING:
    import pandas as pd

WAITING = "state = 'in force' AND NOT loaded"
_REVISION = (
    "as_of, currency, old_rate_per_eur, new_rate_per_eur, old_source, new_source, revised_at"
)


def stored(provider: Provider) -> str:
    """A subquery with the provider's rows of its table, each with a `currency`."""
    own = f"provider = '{provider.name}'"
    if provider.is_national:
        foreign = "base" if provider.prices_in_home else "quote"
        return f"(SELECT *, {foreign} AS currency FROM fx_provider_rates WHERE {own})"
    return "fx_rates" if provider.is_primary else f"(FROM fx_extra_rates WHERE {own})"


def rate_column(provider: Provider) -> str:
    return "rate" if provider.is_national else "rate_per_eur"


def single_quotes(provider: Provider, condition: str) -> str:
    """A subquery with the quotes of a secondary provider's answers that meet the condition.

    Whichever way it quotes, `base` should be its home, and `currency` is the other one.
    """
    sides = "currency AS base, base AS currency" if provider.prices_in_home else "base, currency"
    is_wanted = f"currency NOT IN {sorted(ECB_CURRENCIES)}"
    if provider.is_national:
        is_wanted = "list_contains(scope, currency)"
    return f"""(
        SELECT * EXCLUDE scope, {is_wanted} AS is_wanted FROM (
            SELECT answer, as_of, {sides}, quote, source, fetched_at
            FROM {sql.quotes_of(f"provider = '{provider.name}' AND {condition}")}
        ) JOIN (SELECT id AS answer, seen, scope FROM answers) USING (answer)
    )"""


def unless_outranked(provider: Provider) -> str:
    """This follows a table of rates, and drops those that a better provider has at the time."""
    if provider.is_national:
        return ""
    better = [other.name for other in per_euro()]
    better = better[: better.index(provider.name)]
    return f"""ANTI JOIN (
        SELECT currency AS code, min(as_of) AS since, max(as_of) AS until FROM (
            SELECT as_of, currency FROM fx_rates
            UNION ALL SELECT as_of, currency FROM fx_extra_rates WHERE provider IN {better}
            UNION ALL SELECT as_of, currency FROM findings JOIN answers ON id = answer
            WHERE check_name = 'complete'
        ) GROUP BY currency
    ) ON currency = code AND as_of BETWEEN since AND until"""


def chosen(provider: Provider, days: str) -> str:
    """A subquery with the rates of the days that meet a condition, as the answers in force give.

    The primary has one such answer a day. Another's rate is from the last in which it passed.
    """
    in_force, places = f"state = 'in force' AND {days}", provider.decimals
    rate = f"round(quote::DOUBLE, {places})::DECIMAL(18, {places}) AS {rate_column(provider)}"
    columns = f"as_of, base, currency, {rate}, source, fetched_at"
    if provider.is_primary:
        quotes = sql.quotes_of(f"provider = '{provider.name}' AND {in_force}")
        return f"(SELECT DISTINCT {columns} FROM {quotes} WHERE currency <> 'EUR')"
    return f"""(SELECT {columns} FROM (
        SELECT as_of, '{provider.home}' AS base, currency, arg_max(quote, seen) AS quote, source,
            max(fetched_at) AS fetched_at
        FROM {single_quotes(provider, in_force)}
        ANTI JOIN (FROM findings WHERE check_name <> 'unusual') USING (answer, currency)
        {unless_outranked(provider)}
        WHERE is_wanted GROUP BY ALL
    ))"""


def read(con: Connection, provider: Provider, stage: str, span: calendar.Span) -> "pd.DataFrame":
    """The rows of one of the provider's assets: raw, validated or fx."""
    days = f"as_of BETWEEN '{span[0]}' AND '{span[1]}'"
    order = "base, quote" if provider.is_national else "currency"
    if stage == "raw":
        rows = f"SELECT * EXCLUDE answer FROM {sql.quotes_of(_under_review(provider, days))}"
    else:
        table = chosen(provider, days) if stage == "validated" else stored(provider)
        rate, added = rate_column(provider), "EXCLUDE currency" if provider.is_national else ""
        rows = f"SELECT * {added} REPLACE ({rate}::DOUBLE AS {rate}) FROM {table} WHERE {days}"
    return sql.frame(con, f"{rows} ORDER BY as_of, {order}")


def _under_review(provider: Provider, days: str) -> str:
    """What is about to be published, so that checks see that. Otherwise each day's last answer."""
    return f"""{days} AND state <> 'withdrawn' AND id IN (
        SELECT id FROM answers WHERE provider = '{provider.name}' AND {days}
        QUALIFY CASE WHEN bool_or({WAITING}) OVER (PARTITION BY as_of) THEN {WAITING}
            ELSE seen = max(seen) OVER (PARTITION BY as_of) END
    )"""


def waiting_days(con: Connection, provider: Provider, span: calendar.Span) -> list[date]:
    query = f"SELECT DISTINCT as_of FROM answers WHERE provider = ? AND {WAITING} AND as_of"
    return column(con, f"{query} BETWEEN ? AND ?", provider.name, *span)


def derive_again(con: Connection) -> None:
    """Undo any edit of the tables. An answer that was not loaded before stays out of them."""
    query = """SELECT as_of FROM answers WHERE provider = ? AND state = 'in force'
        GROUP BY as_of HAVING bool_and(loaded)"""
    for provider in PROVIDERS:
        load(con, provider, column(con, query, provider.name))


def load(con: Connection, provider: Provider, days: Collection[date]) -> list[date]:
    """Bring these days into line with their answers in force. Returns those with new rates."""
    if not days:
        return []
    within = f"as_of BETWEEN '{min(days)}' AND '{max(days)}' AND as_of IN {day_list(days)}"
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE incoming AS FROM {chosen(provider, within)};
        CREATE OR REPLACE TEMP TABLE outgoing AS FROM {stored(provider)} WHERE {within}"""
    )
    # The primary's day is loaded as one, so a currency that it gains is a revision.
    unit = "as_of" if provider.is_primary else "as_of, currency"
    new_days = column(con, f"SELECT DISTINCT as_of FROM incoming ANTI JOIN outgoing USING ({unit})")
    if provider.is_national:
        _write_national_rates(con, provider)
    else:
        if _record_revisions(con, provider, unit) or new_days:
            sql.outdate_drift_report(con)
        if provider.is_primary:
            _write_fixings(con)
        else:
            _write_extra_rates(con, provider)
        _remove_outranked(con, provider)
        _note_unit_changes(con, min(days), max(days))
    con.execute(
        f"UPDATE answers SET loaded = true WHERE provider = ? AND {WAITING} AND {within}",
        [provider.name],
    )
    sql.mark_for_publication(con)
    close_tables.note_changes(con)
    return new_days


def _write_national_rates(con: Connection, provider: Provider) -> None:
    base, quote = ("currency", "base") if provider.prices_in_home else ("base", "currency")
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE incoming AS
        SELECT '{provider.name}' AS provider, as_of, incoming.{base} AS base,
            incoming.{quote} AS quote, rate, NULL::DATE AS until, currency
        FROM incoming"""
    )
    provider_rates.revise(con, provider.sources[0].name)


def _write_fixings(con: Connection) -> None:
    """A row keeps its time while its figures stay. A revised dollar changes every `rate`."""
    con.execute(
        f"""DELETE FROM fx_rates WHERE as_of IN (SELECT as_of FROM incoming);
        INSERT INTO fx_rates WITH dollar AS (FROM incoming WHERE currency = 'USD'), crossed AS (
            SELECT as_of, own.currency,
                own.rate_per_eur::DOUBLE / dollar.rate_per_eur::DOUBLE AS rate,
                dollar.rate_per_eur::DOUBLE / own.rate_per_eur::DOUBLE, own.rate_per_eur, own.source
            FROM (
                FROM incoming UNION ALL
                SELECT * REPLACE ('EUR' AS currency, 1::DECIMAL(18, 6) AS rate_per_eur) FROM dollar
            ) own JOIN dollar USING (as_of)
        )
        SELECT crossed.*, coalesce(loaded_at, TIMESTAMP '{calendar.utc()}')
        FROM crossed LEFT JOIN outgoing USING (as_of, currency, rate, rate_per_eur)
        ORDER BY as_of, currency"""
    )


def _write_extra_rates(con: Connection, provider: Provider) -> None:
    same = "USING (as_of, currency, rate_per_eur)"
    _delete_extra_rates(con, f"(FROM outgoing ANTI JOIN incoming {same})")
    con.execute(
        f"""INSERT INTO fx_extra_rates SELECT as_of, currency, rate_per_eur, ?, ?
        FROM incoming ANTI JOIN outgoing {same} ORDER BY as_of, currency""",
        [provider.name, calendar.utc()],
    )


def _delete_extra_rates(con: Connection, rows: str) -> None:
    con.execute(
        f"""DELETE FROM fx_extra_rates own USING {rows} old
        WHERE (own.as_of, own.currency, own.provider) = (old.as_of, old.currency, old.provider)"""
    )


def _remove_outranked(con: Connection, better: Provider) -> None:
    """A better provider comes first, also where it quotes a currency only after another has."""
    codes = set(column(con, "SELECT DISTINCT currency FROM incoming")) - ECB_CURRENCIES
    names = [provider.name for provider in per_euro()]
    for provider in per_euro()[names.index(better.name) + 1 :] if codes else ():
        own = f"(FROM {stored(provider)} WHERE currency IN (SELECT currency FROM incoming))"
        con.execute(
            f"""CREATE OR REPLACE TEMP TABLE outranked AS
            FROM {own} EXCEPT FROM {own} {unless_outranked(provider)}"""
        )
        con.execute(
            f"""INSERT INTO fx_revisions ({_REVISION})
            SELECT as_of, currency, old.rate_per_eur, new.rate_per_eur, ?, new.source, ?
            FROM outranked old LEFT JOIN incoming new USING (as_of, currency)""",
            [provider.sources[0].name, calendar.utc()],
        )
        _delete_extra_rates(con, "outranked")


def _note_unit_changes(con: Connection, first: date, last: date) -> None:
    """Find them again wherever the rates of these days can have made or undone one."""
    since, until = first - jumps.MEMORY, last + jumps.MEMORY
    con.execute(
        f"""DELETE FROM fx_unit_changes WHERE as_of BETWEEN '{first}' AND '{until}';
        INSERT INTO fx_unit_changes SELECT as_of, currency FROM (
            SELECT as_of, currency, as_of - lag(as_of) OVER days AS distance,
                rate_per_eur::DOUBLE / lag(rate_per_eur::DOUBLE) OVER days AS step
            FROM (FROM fx_rates UNION ALL BY NAME FROM fx_extra_rates)
            WHERE as_of BETWEEN '{since}' AND '{until}'
            WINDOW days AS (PARTITION BY currency ORDER BY as_of)
        ) WHERE as_of >= '{first}' AND distance <= {jumps.MEMORY.days}
            AND greatest(step, 1 / step) >= {jumps.UNIT_CHANGE}"""
    )


def _record_revisions(con: Connection, provider: Provider, unit: str) -> bool:
    """`unit` has the key of what is loaded as one. What was not stored before is no revision."""
    old_source = "source" if provider.is_primary else sql.literal(provider.sources[0].name)
    revised = con.execute(
        f"""INSERT INTO fx_revisions ({_REVISION})
        SELECT as_of, currency, old.rate_per_eur, new.rate_per_eur, old_source, new.source, ?
        FROM (FROM incoming SEMI JOIN outgoing USING ({unit})) new
        FULL JOIN (
            SELECT *, {old_source} AS old_source FROM outgoing WHERE currency <> 'EUR'
        ) old USING (as_of, currency)
        WHERE old.rate_per_eur IS DISTINCT FROM new.rate_per_eur ORDER BY as_of, currency
        RETURNING as_of, currency, old_rate_per_eur::DOUBLE, new_rate_per_eur::DOUBLE""",
        [calendar.utc()],
    ).fetchall()
    provider_rates.tell_of_revisions(con, "Revised, per EUR", revised)
    return bool(revised)
