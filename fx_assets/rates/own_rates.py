"""Importing a user's own rates, such as a budget's, under a name of their own."""

from collections.abc import Sequence

import pyarrow as pa

from fx_assets import remedies
from fx_assets.books import close_tables
from fx_assets.errors import FxError, UsageError, some
from fx_assets.home import Home
from fx_assets.rates import calendar, provider_rates, providers
from fx_assets.sheets.rate_rows import Row
from fx_assets.warehouse import views
from fx_assets.warehouse.sql import Connection, column, literal, mark_for_publication, value

SOURCE = "import"
# How far a rate may lie from the ECB's cross, and how far if its inverse lies within the third.
FAR, FAR_IF_INVERTED, NEAR = 0.30, 0.10, 0.05
# Of one name, counting each pair's days. Every publication lists them.
MOST_DAYS = 1_000_000
LINES_NAMED = 5
_PAIR = "least(base, quote), greatest(base, quote)"


def require_free(key: str) -> None:
    if key in (providers.LEGAL, providers.FILE.name.upper()) or providers.find(key):
        raise UsageError(f"{key} is the name of a built-in provider: choose another.")


def store(home: Home, key: str, rows: Sequence[Row], reason: str | None) -> list[str]:
    """Add the rows, each in the place of any with its pair and first day. Returns what to say."""
    require_free(key)
    if reason is not None and not reason.strip():
        raise UsageError("The reason is empty.")
    with home.warehouse.writing() as con:
        _stage(con, key, rows)
        _refuse_overlaps(con, key)
        remarks = _compare_with_the_ecb(con, reason)
        provider_rates.revise(con, SOURCE)
        counts = "SELECT count(*) - count(old_rate), count(old_rate) FROM changed"
        added, revised = con.execute(counts).fetchall()[0]
        if added or revised:
            mark_for_publication(con)
            close_tables.note_changes(con)
        if not provider_rates.homes(con)[key]:
            remarks.append(f"The rows of {key} share no currency, so only their own pairs convert.")
    home.warehouse.publish()
    return [f"Imported {key}: {added:,} new and {revised:,} revised rates.", *remarks]


def _stage(con: Connection, key: str, rows: Sequence[Row]) -> None:
    """Make `incoming`, in which a repeated row is there once, and `outgoing`, which it replaces."""
    con.register("file_rows", pa.Table.from_pylist([row._asdict() for row in rows]))
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE incoming AS
        SELECT {literal(key)} AS provider, as_of, base, quote, rate::DECIMAL(18, 10) AS rate,
            until::DATE AS until, base AS currency, min(line) AS line
        FROM file_rows GROUP BY ALL;
        CREATE OR REPLACE TEMP TABLE outgoing AS SELECT *, base AS currency FROM fx_provider_rates
        WHERE (provider, as_of, {_PAIR}) IN (SELECT (provider, as_of, {_PAIR}) FROM incoming)"""
    )


def _refuse_overlaps(con: Connection, key: str) -> None:
    """A pair has one rate on a day, in either direction."""
    after = f"""(
        SELECT as_of, base, quote, until, line FROM incoming UNION ALL
        SELECT as_of, base, quote, until, NULL FROM fx_provider_rates
        ANTI JOIN outgoing USING (provider, as_of, base, quote) WHERE provider = {literal(key)}
    )"""
    overlaps = con.execute(
        f"""SELECT base, quote, as_of, lag(line) OVER pair, line FROM {after}
        WINDOW pair AS (PARTITION BY {_PAIR} ORDER BY as_of, line)
        QUALIFY as_of <= lag(coalesce(until, as_of)) OVER pair
        ORDER BY as_of, base, quote LIMIT 1"""
    )
    for base, quote, day, *lines in overlaps.fetchall():
        both = " and ".join(f"line {line}" if line else f"a stored row of {key}" for line in lines)
        hint = "" if all(lines) else " A line replaces only the row with its own first day."
        raise UsageError(
            f"Nothing was imported: {both} each give {base}/{quote} a rate for {day}.{hint}"
        )
    days = f"SELECT sum(coalesce(until - as_of + 1, {provider_rates.OPEN_ROW_DAYS})) FROM {after}"
    if value(con, days) > MOST_DAYS:
        raise UsageError(
            f"Nothing was imported: the rates of {key} would hold for more than the limit of "
            f"{MOST_DAYS:,} days in all."
        )


def _compare_with_the_ecb(con: Connection, reason: str | None) -> list[str]:
    """Each new rate, with the newest fixing up to its first day. Returns what to say."""
    con.execute(
        f"""CREATE OR REPLACE TEMP TABLE compared AS WITH ecb AS (FROM {views.fixings()}), new AS (
            FROM incoming ANTI JOIN outgoing USING (as_of, base, quote, rate)
        ), crossed AS (
            SELECT new.*, fixing,
                priced.rate_per_eur::DOUBLE / unit.rate_per_eur::DOUBLE AS ecb_cross
            FROM new ASOF LEFT JOIN (SELECT DISTINCT as_of AS fixing FROM fx_rates)
                ON new.as_of >= fixing
            LEFT JOIN ecb unit ON (unit.as_of, unit.currency) = (fixing, base)
            LEFT JOIN ecb priced ON (priced.as_of, priced.currency) = (fixing, quote)
        )
        SELECT *, rate / ecb_cross - 1 AS distance, CASE
            WHEN abs(distance) > {FAR_IF_INVERTED} AND abs(1 / rate / ecb_cross - 1) <= {NEAR}
                THEN 'inverted'
            WHEN abs(distance) > {FAR} THEN 'far_from_ecb' END AS rule
        FROM crossed"""
    )
    doubtful = con.execute(
        """SELECT line, base, rate::DOUBLE, quote, distance, ecb_cross, fixing, rule FROM compared
        WHERE rule IS NOT NULL ORDER BY line"""
    ).fetchall()
    lines = [
        f"Line {line}: 1 {base} = {rate:.12g} {quote} is {distance:+.0%} from the ECB's "
        f"{cross:.6g} of {fixing}{', and looks inverted' if rule == 'inverted' else ''}."
        for line, base, rate, quote, distance, cross, fixing, rule in doubtful[:LINES_NAMED]
    ]
    if len(doubtful) > LINES_NAMED:
        lines.append(f"And {len(doubtful) - LINES_NAMED:,} more.")
    if doubtful and not reason:
        advice = f"If these rates are right, say why with {remedies.option('reason')}."
        raise FxError("\n".join(["Nothing was imported.", *lines, advice]))
    con.execute(
        """INSERT INTO fx_acceptances BY NAME
        SELECT as_of, ? AS reason, rule AS rules, ? AS accepted_at, currency, provider, rate
        FROM compared WHERE rule IS NOT NULL""",
        [reason, calendar.utc()],
    )
    query = "SELECT DISTINCT base || '/' || quote FROM compared WHERE ecb_cross IS NULL ORDER BY 1"
    if unchecked := column(con, query):
        named = some(unchecked, LINES_NAMED)
        lines.append(f"No stored fixing could be compared with some or all rates of {named}.")
    return lines
