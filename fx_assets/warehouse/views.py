"""The views and macros of fx.duckdb, and the daily and monthly tables as queries in any base."""

from collections.abc import Mapping
from datetime import date
from itertools import product
from pathlib import Path
from string import Template

from fx_assets import currencies
from fx_assets.providers import ECB, FILE, LEGAL, OTHERS_RANK, RANKS, find, per_euro
from fx_assets.warehouse import provider_rates
from fx_assets.warehouse.sql import Connection, day_list, literal, quotes_of, value

_LOOKUP = """_key = _fx_key(named, code, other) AND _spelling = _fx_spelling(code)
    AND _day = _fx_day(on_day, named)"""


# Each stored forecast with what followed, in the warehouse and in fx.duckdb alike.
FORECAST_OUTCOMES = """
    WITH quoted AS (
        SELECT as_of, currency, rate_per_eur FROM fx_rates UNION ALL
        SELECT as_of, currency, rate_per_eur FROM fx_extra_rates
    ), followed AS (
        SELECT made.*,
            own_after.rate_per_eur::DOUBLE / base_after.rate_per_eur::DOUBLE AS rate,
            CASE WHEN new_unit.as_of IS NULL THEN 100 * ln(
                own_after.rate_per_eur::DOUBLE / base_after.rate_per_eur::DOUBLE
                / (own.rate_per_eur::DOUBLE / base_before.rate_per_eur::DOUBLE)
            ) END AS move
        FROM fx_forecasts made
        LEFT JOIN quoted own ON own.as_of = made.as_of AND own.currency = made.currency
        LEFT JOIN fx_rates base_before
            ON base_before.as_of = made.as_of AND base_before.currency = made.base
        LEFT JOIN quoted own_after
            ON own_after.as_of = made.target_day AND own_after.currency = made.currency
        LEFT JOIN fx_rates base_after
            ON base_after.as_of = made.target_day AND base_after.currency = made.base
        LEFT JOIN fx_unit_changes new_unit
            ON new_unit.as_of = made.target_day AND new_unit.currency = made.currency
    )
    SELECT *,
        CASE WHEN move < q01 THEN 'q01' WHEN move > q99 THEN 'q99'
            WHEN move < q05 THEN 'q05' WHEN move > q95 THEN 'q95' END AS broke
    FROM followed"""


def file_rates(database: str = "") -> str:
    """The rates of fx_rates that only a loaded file has given, and that someone may have edited."""
    from_a_file = f"{database}fx_rates WHERE source = '{FILE.name}'"
    others = f"""provider = '{ECB.name}' AND source <> '{FILE.name}'
        AND as_of IN (SELECT as_of FROM {from_a_file})"""
    return f"""(
        SELECT as_of, currency FROM (FROM {from_a_file} AND currency <> 'EUR') ANTI JOIN (
            SELECT as_of, currency,
                try_cast(try_cast(quote AS DOUBLE) AS DECIMAL(18, 6)) AS rate_per_eur
            FROM {quotes_of(others, f"{database}answers")}
        ) USING (as_of, currency, rate_per_eur)
    )"""


def fixings(database: str = "") -> str:
    """Every rate per euro, in the warehouse as in fx.duckdb."""
    return f"""(
        SELECT as_of, currency, rate_per_eur, coalesce(origin, '{ECB.name}') AS provider,
            NULL::TIMESTAMP AS loaded_at
        FROM {database}fx_rates LEFT JOIN (
            SELECT *, '{FILE.name}' AS origin FROM {file_rates(database)}
        ) USING (as_of, currency)
        UNION ALL FROM {database}fx_extra_rates
    )"""


def rank(provider: str) -> str:
    """An expression for the rank of a column's provider. The higher one names a mixed rate."""
    cases = " ".join(f"WHEN {literal(name)} THEN {number}" for name, number in RANKS.items())
    return f"CASE {provider} {cases} ELSE {OTHERS_RANK} END"


def create(con: Connection) -> None:
    """Build the views and macros on top of fx_rates and fx_calendar."""
    last_legal = max(legal.since for legal in currencies.LEGAL_RATES.values())
    horizon = max(value(con, "SELECT max(day) + 1 FROM fx_calendar"), last_legal)
    homes = provider_rates.homes(con, "_fx_provider_rates")
    _create_provider_tables(con, homes)
    script = Template(Path(__file__).with_name("conversion.sql").read_text()).substitute(
        lookup=_LOOKUP,
        keys=", ".join(map(literal, homes)),
        has_own_rows=_has_own_rows(con),
        euro_providers=", ".join(f"({literal(each.name)})" for each in per_euro()),
        **{f"e{power}": 10**power for power in (9, 18, 27)},
        daily=daily("USD"),
        monthly=monthly("USD"),
        currencies=", ".join(map(_currency_row, [*currencies.decimals(), *currencies.MINOR_UNITS])),
        minor_unit_case=literal(currencies.MINOR_UNIT_CASE),
        minor_units=", ".join(map(literal, currencies.MINOR_UNITS)),
        legal_provider=literal(LEGAL),
        legal_rank=RANKS[LEGAL],
        rank=rank("_fx_fixings.provider"),
        usual_scale=10**currencies.USUAL_DECIMALS,
        amount_limit=f"{currencies.AMOUNT_LIMIT:e}",
        euro_born=currencies.EURO.since,
        horizon=horizon,
        days=(horizon - currencies.EURO.since).days + 1,
    )
    con.execute(script)


def _create_provider_tables(con: Connection, homes: Mapping[str, str | None]) -> None:
    """A bank's fixing carries over its closed days, by the rule of fx_calendar."""
    rows = [f"({literal(key)}, {literal(home) if home else 'NULL'})" for key, home in homes.items()]
    con.execute(
        f"""CREATE TABLE _fx_homes AS FROM (VALUES {", ".join(rows)}) t(_provider, _home);
        CREATE TABLE _fx_imported_days AS SELECT provider, day, as_of, base, quote
        FROM {provider_rates.imported_by_day("_fx_provider_rates")};
        CREATE TABLE _fx_own_pairs AS
        SELECT DISTINCT _provider, unnest([base, quote]) AS _own, unnest([quote, base]) AS _other
        FROM (SELECT DISTINCT provider AS _provider, base, quote FROM _fx_imported_days)
        JOIN _fx_homes USING (_provider) WHERE _home IS NULL OR _home NOT IN (base, quote);
        CREATE TABLE _fx_bank_days (provider VARCHAR, day DATE, as_of DATE)"""
    )
    query = "SELECT provider, min(as_of), max(as_of) + 31 FROM _fx_provider_rates GROUP BY 1"
    for key, first, last in con.execute(query).fetchall():
        if bank := find(key):
            open_days = day_list(provider_rates.open_days(con, bank, first, last))
            days = carried(open_days, first, last)
            con.execute(f"INSERT INTO _fx_bank_days SELECT {literal(key)}, * FROM ({days})")


def _has_own_rows(con: Connection) -> str:
    """The macros' test for a pair of _fx_own_pairs, in any spelling. A join would be slower."""
    pairs = [
        literal(f"{key} {one} {other}")
        for key, *codes in con.execute("FROM _fx_own_pairs ORDER BY ALL").fetchall()
        for one, other in product(*map(currencies.spellings, codes))
    ]
    asked = "concat_ws(' ', _fx_name(named), _fx_spelling(code), _fx_spelling(other))"
    return f"{asked} IN ({', '.join(pairs)})" if pairs else "false"


def carried(open_days: str, first: date, last: date) -> str:
    """The carry-forward rule: a day takes the fixing of the last open day, and no older one."""
    every_day = f"generate_series(DATE '{first}', DATE '{last}', INTERVAL 1 DAY)"
    return f"""SELECT day, max(day) FILTER (day IN {open_days}) OVER (ORDER BY day) AS as_of
        FROM (SELECT unnest({every_day})::DATE AS day)"""


def _currency_row(spelling: str) -> str:
    code = currencies.major(spelling)
    per_major, scale = currencies.per_major(spelling), 10 ** currencies.decimals_of(spelling)
    legal = currencies.EURO if code == "EUR" else currencies.LEGAL_RATES.get(code)
    since, millionths = (
        (f"DATE '{legal.since}'", int(legal.per_eur * 10**6)) if legal else ("NULL", "NULL")
    )
    return f"('{spelling}', '{code}', {per_major}, {scale}, {since}, {millionths})"


def rebased(base: str, table: str = "fx_rates") -> str:
    """A table's rates in units per `base`, which must be a checked currency code."""
    if table == "fx_rates":
        rest = "own.rate_per_eur, own.source, greatest(own.loaded_at, home.loaded_at) AS loaded_at"
    else:
        rest = f"""own.rate_per_eur, CASE WHEN {rank("own.provider")} > {rank("home.provider")}
            THEN own.provider ELSE home.provider END AS provider"""
    return f"""(
        SELECT as_of, own.currency,
            own.rate_per_eur::DOUBLE / home.rate_per_eur::DOUBLE AS rate,
            home.rate_per_eur::DOUBLE / own.rate_per_eur::DOUBLE AS {base.lower()}_per_unit,
            {rest}
        FROM {table} own JOIN {table} home USING (as_of)
        WHERE home.currency = '{base}'
    )"""


def daily(base: str) -> str:
    return f"""
        SELECT _fx_days.day, currency, rate, {base.lower()}_per_unit, rate_per_eur, as_of, provider
        FROM _fx_days JOIN {rebased(base, "_fx_fixings")} USING (as_of)"""


def monthly(base: str) -> str:
    open_days = """(
        SELECT as_of, count(*) OVER (PARTITION BY date_trunc('month', as_of)) AS needed
        FROM _fx_days WHERE day = as_of
    )"""
    return means(f"(FROM {open_days} JOIN {rebased(base, '_fx_fixings')} USING (as_of))", base)


def means(rates: str, base: str) -> str:
    """Each month's figures. `rates` has a row a fixing, and how many its month has `needed`.

    periods.py has the same rule in exact fractions.
    """
    inverse = f"{base.lower()}_per_unit"
    return f"""
        WITH steps AS (
            SELECT *, rate / lag(rate) OVER (PARTITION BY month, currency ORDER BY as_of) AS step
            FROM (SELECT *, date_trunc('month', as_of)::DATE AS month FROM {rates})
        ), months AS (
            SELECT month, currency,
                favg(rate) AS mean,
                favg({inverse}) AS inverse_mean,
                arg_max(rate, as_of) AS closing_rate,
                max(as_of) AS closing_as_of,
                count(*) AS fixings,
                count(*) = any_value(needed) AS is_whole,
                coalesce(max(greatest(step, 1 / step)), 1) < {currencies.UNIT_CHANGE} AS one_unit,
                arg_max(provider, {rank("provider")}) AS provider
            FROM steps GROUP BY month, currency
        )
        SELECT month, currency,
            CASE WHEN one_unit THEN mean END AS avg_rate,
            CASE WHEN one_unit THEN inverse_mean END AS avg_{inverse},
            closing_rate, closing_as_of, fixings, is_whole AND one_unit AS complete, provider
        FROM months"""
