"""The views and macros of fx.duckdb, and the daily and monthly tables as queries in any base."""

from pathlib import Path
from string import Template

from fx_assets.books import currencies
from fx_assets.rates.providers import ECB, FILE, LEGAL, OTHERS_RANK, RANKS
from fx_assets.warehouse.sql import Connection, literal, quotes_of, value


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
    """Every provider's rates, in the warehouse as in fx.duckdb. Closes read only this."""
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
    script = Template(Path(__file__).with_name("conversion.sql").read_text()).substitute(
        daily=daily("USD"),
        monthly=monthly("USD"),
        currencies=", ".join(map(_currency_row, [*currencies.decimals(), *currencies.MINOR_UNITS])),
        minor_unit_case=literal(currencies.MINOR_UNIT_CASE),
        minor_units=", ".join(map(literal, currencies.MINOR_UNITS)),
        legal_provider=literal(LEGAL),
        legal_rank=RANKS[LEGAL],
        rank=rank("provider"),
        usual_scale=10**currencies.USUAL_DECIMALS,
        amount_limit=f"{currencies.AMOUNT_LIMIT:e}",
        euro_born=currencies.EURO.since,
        horizon=horizon,
        days=(horizon - currencies.EURO.since).days + 1,
    )
    con.execute(script)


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
    return f"""
        WITH open_days AS (
            SELECT as_of, date_trunc('month', as_of)::DATE AS month,
                count(*) OVER (PARTITION BY date_trunc('month', as_of)) AS in_month
            FROM _fx_days WHERE day = as_of
        ), months AS (
            SELECT month, currency,
                favg(rate) AS mean,
                favg({base.lower()}_per_unit) AS inverse_mean,
                arg_max(rate, as_of) AS closing_rate,
                min(as_of) AS opening_as_of,
                max(as_of) AS closing_as_of,
                count(*) AS fixings,
                count(*) = any_value(in_month) AS complete,
                arg_max(provider, {rank("provider")}) AS provider
            FROM open_days JOIN {rebased(base, "_fx_fixings")} USING (as_of)
            GROUP BY month, currency
        )
        SELECT month, currency,
            CASE WHEN one_unit THEN mean END AS avg_rate,
            CASE WHEN one_unit THEN inverse_mean END AS avg_{base.lower()}_per_unit,
            closing_rate, closing_as_of, fixings, complete AND one_unit AS complete, provider
        FROM (
            SELECT *, NOT EXISTS (
                FROM _fx_unit_changes changed
                WHERE changed.currency IN (months.currency, '{base}')
                    AND months.currency <> '{base}'
                    AND changed.as_of > opening_as_of AND changed.as_of <= closing_as_of
            ) AS one_unit FROM months
        )"""
