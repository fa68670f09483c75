"""The views and macros of fx.duckdb, and the daily and monthly tables as queries in any base."""

from pathlib import Path
from string import Template

from fx_assets.books import currencies
from fx_assets.warehouse.sql import Connection, literal, value

# Every provider's rates, in the warehouse as in fx.duckdb. Closes read only this.
FIXINGS = """(
    SELECT as_of, currency, rate_per_eur, 'ECB' AS provider FROM fx_rates UNION ALL
    SELECT as_of, currency, rate_per_eur, provider FROM fx_extra_rates
)"""

DAILY_COLUMNS = {
    "day": ("DATE", "Every calendar day that has a rate"),
    "currency": ("VARCHAR", "ISO 4217 code"),
    "rate": ("DOUBLE", "Units per US dollar"),
    "usd_per_unit": ("DOUBLE", "US dollars per unit"),
    "rate_per_eur": ("DECIMAL(18,6)", "Units per euro: the provider's own digits"),
    "as_of": ("DATE", "The fixing in force: this day's, or on a closed day the last open day's"),
    "provider": ("VARCHAR", "Who published the rate"),
}
MONTHLY_COLUMNS = {
    "month": ("DATE", "The month's first day"),
    "currency": ("VARCHAR", "ISO 4217 code"),
    "avg_rate": ("DOUBLE", "Mean units per US dollar over the month's fixings"),
    "avg_usd_per_unit": ("DOUBLE", "Mean US dollars per unit, which is not 1 / avg_rate"),
    "closing_rate": ("DOUBLE", "Units per US dollar at the month's last stored fixing"),
    "closing_as_of": ("DATE", "The day of that fixing"),
    "fixings": ("BIGINT", "How many fixings the means are taken over"),
    "complete": ("BOOLEAN", "Whether every open day of the month has a rate for this currency"),
    "provider": ("VARCHAR", "Who published the rates"),
}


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
        legal_provider=literal(currencies.LEGAL_PROVIDER),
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
        # A rate against an extra currency is no more official than that currency's own.
        rest = """own.rate_per_eur,
            CASE home.provider WHEN 'ECB' THEN own.provider ELSE home.provider END AS provider"""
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
                arg_max(provider, as_of) AS provider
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
