"""Closed months. What only reads works on the warehouse and on fx.duckdb alike."""

import hashlib
from datetime import date
from typing import Any

from fx_assets.books import closes, imported_fixings
from fx_assets.books.closes import Change, Close
from fx_assets.books.periods import Fixing, PeriodRate
from fx_assets.calendar import Span
from fx_assets.providers import ECB, LEGAL, PROVIDERS, find, per_euro
from fx_assets.warehouse import no_fixings, provider_rates, views
from fx_assets.warehouse.sql import Connection, mark_for_publication, value

_ONE = "month = $1 AND base = $2 AND version = $3"


def published_fixings(con: Connection, first: date, last: date) -> list[Fixing]:
    query = f"""SELECT as_of, currency, rate_per_eur, provider FROM {views.fixings()}
        WHERE as_of BETWEEN ? AND ? ORDER BY ALL"""
    return [Fixing(*row) for row in con.execute(query, [first, last]).fetchall()]


def extents(con: Connection, rates: str) -> dict[str, Span]:
    """The first and the last `as_of` of each `currency` in a subquery."""
    query = f"SELECT currency, min(as_of), max(as_of) FROM {rates} GROUP BY currency"
    return {code: (first, last) for code, first, last in con.execute(query).fetchall()}


def standing_in(con: Connection, base: str) -> list[tuple[date, date, str | None]]:
    """Each closed month, with the first day of its fiscal year and the provider that it names."""
    query = """SELECT DISTINCT month, year_start, named_provider FROM fx_close_history
        WHERE base = ? AND reopened_at IS NULL"""
    return con.execute(query, [base]).fetchall()


def versions(con: Connection, month: date, base: str) -> list[Close]:
    """Oldest first, so the last one stands. There are none if the month is open."""
    headers = con.execute(
        """SELECT DISTINCT version, year_start, closed_at, digest, reopened_at, reopen_reason,
            named_provider
        FROM fx_close_history WHERE month = ? AND base = ? ORDER BY version""",
        [month, base],
    ).fetchall()
    found = []
    for version, year_start, closed_at, *rest in headers:
        key = [month, base, version]
        rates = con.execute(
            f"""SELECT {", ".join(PeriodRate._fields)} FROM fx_close_history WHERE {_ONE}
            ORDER BY currency, period""",
            key,
        ).fetchall()
        fixings = con.execute(
            f"SELECT {', '.join(Fixing._fields)} FROM fx_close_fixings WHERE {_ONE} ORDER BY ALL",
            key,
        ).fetchall()
        figures = list(map(PeriodRate._make, rates)), list(map(Fixing._make, fixings))
        found.append(Close(month, base, version, year_start, closed_at, *figures, *rest))
    return found


def store(con: Connection, close: Close, reopen_reason: str | None) -> None:
    """Add a version. The one that stood is kept, with the reason for reopening it."""
    import pyarrow as pa

    key = [close.month, close.base, close.version]
    con.execute(
        """UPDATE fx_close_history SET reopened_at = ?, reopen_reason = ?
        WHERE month = ? AND base = ? AND reopened_at IS NULL""",
        [close.closed_at, reopen_reason, *key[:2]],
    )
    con.register("new_rates", pa.Table.from_pylist([rate._asdict() for rate in close.rates]))
    con.register("new_fixings", pa.Table.from_pylist([row._asdict() for row in close.fixings]))
    named = "$1 AS month, $2 AS base, $3 AS version"
    con.execute(
        f"""INSERT INTO fx_close_history BY NAME
        SELECT *, {named}, $4 AS year_start, $5 AS closed_at, $6 AS digest, $7 AS named_provider
        FROM new_rates""",
        [*key, close.year_start, close.closed_at, close.digest, close.provider],
    )
    con.execute(f"INSERT INTO fx_close_fixings BY NAME SELECT *, {named} FROM new_fixings", key)
    mark_for_publication(con)


def changes(con: Connection) -> dict[tuple[date, str, int], list[Change]]:
    """By month, base and version, the fixings that have changed under a close that stands."""
    if not value(con, "SELECT count(*) FROM fx_close_history"):
        return {}
    return dict(sorted((_changes_of_fetched(con) | _changes_of_imported(con)).items()))


def _changes_of_imported(con: Connection) -> dict[tuple[date, str, int], list[Change]]:
    touched = con.execute(
        f"""SELECT DISTINCT month, base, named_provider FROM fx_close_history JOIN (
            SELECT provider AS named_provider, max(changed_at) AS changed_at FROM (
                SELECT provider, loaded_at AS changed_at FROM {provider_rates.imported()}
                UNION ALL SELECT provider, revised_at FROM {provider_rates.imported("fx_revisions")}
            ) GROUP BY provider
        ) USING (named_provider) WHERE reopened_at IS NULL AND changed_at >= closed_at"""
    )
    found = {}
    for month, base, key in touched.fetchall():
        close = versions(con, month, base)[-1]
        # A currency that was added after a close changes none of its figures.
        codes = {fixing.currency for fixing in close.fixings}
        present = imported_fixings.read(con, key, base, close.span, codes)
        if changed := closes.changes(close.fixings, present):
            found[month, base, close.version] = changed
    return found


def _changes_of_fetched(con: Connection) -> dict[tuple[date, str, int], list[Change]]:
    rows = con.execute(
        f"""WITH standing AS (
            SELECT DISTINCT month, base, version, year_start,
                coalesce(named_provider, '{ECB.name}') AS named
            FROM fx_close_history
            WHERE reopened_at IS NULL AND named IN {[each.name for each in PROVIDERS]}
        ), closed AS (
            SELECT month, base, version, as_of, coalesce(pair, currency) AS series, provider,
                coalesce(rate_per_eur, rate) AS figure
            FROM fx_close_fixings SEMI JOIN standing USING (month, base, version)
            WHERE pair IS DISTINCT FROM currency || '/' || currency
        ), published AS (
            SELECT '{ECB.name}' AS named, as_of, currency AS series, rate_per_eur AS figure,
                provider
            FROM {views.fixings()}
            UNION ALL SELECT provider, as_of, base || '/' || quote, rate, provider
            FROM {provider_rates.fetched()} WHERE provider IN (SELECT named FROM standing)
        ), current AS (
            FROM standing JOIN published USING (named)
            WHERE as_of BETWEEN year_start AND last_day(month)
            -- Another provider's currency that was added after a close changes none of its figures.
            AND (provider IN ('ECB', 'file') OR (month, base, version, series) IN (
                SELECT (month, base, version, series) FROM closed
            ))
        )
        SELECT month, base, version, as_of, series, closed.figure, current.figure
        FROM closed FULL JOIN current USING (month, base, version, as_of, series)
        WHERE closed.figure IS DISTINCT FROM current.figure AND closed.provider IS DISTINCT FROM ?
        ORDER BY ALL""",
        [LEGAL],
    )
    found: dict[tuple[date, str, int], list[Change]] = {}
    for row in rows.fetchall():
        found.setdefault(row[:3], []).append(Change(*row[3:]))
    return found


def notices_of_changes(con: Connection) -> dict[str, str]:
    """A text for each close whose fixings have changed, under a key for each state of them."""
    found = {}
    for (month, base, version), changed in changes(con).items():
        state = hashlib.sha256(repr(changed).encode()).hexdigest()[:16]
        found[f"{month} {base} {version} {state}"] = closes.describe(month, base, changed)
    return found


def accept_lack(con: Connection, close: Close, code: str, reason: str) -> None:
    """Keep the reason for which a month was closed without a currency's closing rate."""
    con.execute(
        """INSERT INTO fx_acceptances (as_of, reason, rules, accepted_at, currency, provider)
        VALUES (?, ?, 'no_closing_rate', ?, ?, ?)""",
        [close.fixings[-1].as_of, reason, close.closed_at, code, _key_in_records(close)],
    )


def _key_in_records(close: Close) -> str | None:
    provider = find(close.provider or ECB.name)
    return provider.key_in_records if provider else close.provider


def records(con: Connection, close: Close) -> dict[str, list[Any]]:
    """What was done to the fixings of a close. Each row ends with its time."""
    own = [_key_in_records(close) or ECB.name]
    held_by = [close.provider] if close.provider else [each.name for each in per_euro()]

    def rows(query: str, providers: list[str]) -> list[Any]:
        wanted = "as_of BETWEEN ? AND ? AND coalesce(provider, 'ECB') IN ?"
        return con.execute(
            f"{query} WHERE {wanted} ORDER BY ALL", [*close.span, providers]
        ).fetchall()

    return {
        "Revisions": rows(
            """SELECT as_of, coalesce(base || '/' || quote, currency),
                coalesce(old_rate_per_eur, old_rate), coalesce(new_rate_per_eur, new_rate),
                old_source, new_source, revised_at FROM fx_revisions""",
            own,
        ),
        "Held rates": rows(
            "SELECT as_of, currency, value, rule, detail, held_at FROM fx_quarantine", held_by
        ),
        "Acceptances": rows(
            """SELECT as_of, reason, concat_ws(': ', currency, rules), accepted_at
            FROM fx_acceptances""",
            own,
        ),
        "Days without a fixing": rows(
            f"SELECT as_of, reason, recorded_at FROM {no_fixings.STANDING}", own
        ),
    }
