"""The daily and monthly tables as queries, for the published views and for exports in any base."""

DAILY_COLUMNS = {
    "day": ("DATE", "Every calendar day that has a rate"),
    "currency": ("VARCHAR", "ISO 4217 code"),
    "rate": ("DOUBLE", "Units per US dollar"),
    "usd_per_unit": ("DOUBLE", "US dollars per unit"),
    "rate_per_eur": ("DECIMAL(18,6)", "Units per euro: the ECB's own digits"),
    "as_of": ("DATE", "The fixing in force: this day's, or on a closed day the last open day's"),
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
}


def rebased(base: str) -> str:
    """fx_rates in units per `base`, which must be a checked currency code."""
    return f"""(
        SELECT as_of, own.currency,
            own.rate_per_eur::DOUBLE / home.rate_per_eur::DOUBLE AS rate,
            home.rate_per_eur::DOUBLE / own.rate_per_eur::DOUBLE AS {base.lower()}_per_unit,
            own.rate_per_eur, own.source
        FROM fx_rates own JOIN fx_rates home USING (as_of)
        WHERE home.currency = '{base}'
    )"""


def daily(rates: str, base: str) -> str:
    return f"""
        SELECT fx_calendar.day, currency, rate, {base.lower()}_per_unit, rate_per_eur, as_of
        FROM fx_calendar JOIN {rates} USING (as_of)"""


def monthly(rates: str, base: str) -> str:
    return f"""
        WITH open_days AS (
            SELECT as_of, date_trunc('month', as_of)::DATE AS month,
                count(*) OVER (PARTITION BY date_trunc('month', as_of)) AS in_month
            FROM fx_calendar WHERE day = as_of
        )
        SELECT month, currency,
            favg(rate) AS avg_rate,
            favg({base.lower()}_per_unit) AS avg_{base.lower()}_per_unit,
            arg_max(rate, as_of) AS closing_rate,
            max(as_of) AS closing_as_of,
            count(*) AS fixings,
            count(*) = any_value(in_month) AS complete
        FROM open_days JOIN {rates} USING (as_of)
        GROUP BY month, currency"""
