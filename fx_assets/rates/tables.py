"""Each table's columns, declared once for its schema, for the UI and for Postgres."""

from collections.abc import Mapping
from typing import NamedTuple


class Column(NamedTuple):
    # As DuckDB names it.
    type: str
    meaning: str


class Table(NamedTuple):
    name: str
    description: str
    key: tuple[str, ...]
    columns: Mapping[str, Column]


_AS_OF = Column("DATE", "The day of the fixing")
_CURRENCY = Column("VARCHAR", "ISO 4217 code")
_RATE = Column("DOUBLE", "Units per US dollar, unrounded")
_USD_PER_UNIT = Column("DOUBLE", "US dollars per unit, unrounded")
_RATE_PER_EUR = Column("DECIMAL(18,6)", "Units per euro: the provider's own digits")
_SOURCE = Column("VARCHAR", "Where the rate was read")
_PROVIDER = Column("VARCHAR", "Who published the rate, or 'file' if only a loaded file has it")
_FETCHED_AT = Column("TIMESTAMP", "When the source was read, in UTC")
_LOADED_AT = Column("TIMESTAMP", "When the row's figures last changed, in UTC")

RAW = Table(
    "raw_rates",
    "What the source said, bad values too.",
    (),
    {
        "as_of": Column("DATE", "The date that the source gave the row"),
        "base": Column("VARCHAR", "The base, as the source wrote it"),
        "currency": Column("VARCHAR", "The code, as the source wrote it"),
        "quote": Column("VARCHAR", "The rate, as the source wrote it"),
        "source": _SOURCE,
        "fetched_at": _FETCHED_AT,
    },
)
VALIDATED = Table(
    "validated_rates",
    "Quotes per euro. A day that breaks one of these rules is never acceptable.",
    ("as_of", "currency"),
    {
        "as_of": _AS_OF,
        "base": Column("VARCHAR", "Always EUR"),
        "currency": _CURRENCY,
        "rate_per_eur": _RATE_PER_EUR,
        "source": _SOURCE,
        "fetched_at": _FETCHED_AT,
    },
)
RATES = Table(
    "fx_rates",
    "The ECB's reference rates, for each fixing and currency, USD and EUR included.",
    ("as_of", "currency"),
    {
        "as_of": _AS_OF,
        "currency": _CURRENCY,
        "rate": _RATE,
        "usd_per_unit": _USD_PER_UNIT,
        "rate_per_eur": _RATE_PER_EUR,
        "source": _SOURCE,
        "loaded_at": _LOADED_AT,
    },
)
EXTRA = Table(
    "fx_extra_rates",
    "Indicative rates for currencies that the ECB lacks.",
    ("as_of", "currency"),
    {
        "as_of": _AS_OF,
        "currency": _CURRENCY,
        "rate_per_eur": _RATE_PER_EUR,
        "provider": _PROVIDER,
        "loaded_at": _LOADED_AT,
    },
)
_KEY = Column("VARCHAR", "A national bank, or the name that your own rates were imported under")
_PAIR = {
    "base": Column("VARCHAR", "One unit of this currency"),
    "quote": Column("VARCHAR", "is worth `rate` units of this one"),
    "rate": Column("DECIMAL(18,10)", "In the provider's own direction and digits"),
}
PROVIDER_RATES = Table(
    "fx_provider_rates",
    "National banks' official rates, and imported ones. They are used where they are named.",
    ("provider", "as_of", "base", "quote"),
    {
        "provider": _KEY,
        "as_of": Column("DATE", "The day of the fixing, or an imported rate's first day"),
        **_PAIR,
        "loaded_at": _LOADED_AT,
        "until": Column("DATE", "An imported rate's last day, if its file gave one"),
    },
)
PROVIDER_DAILY = Table(
    "fx_provider_rates_daily",
    "The rates of fx_provider_rates for each calendar day on which they hold.",
    ("provider", "day", "base", "quote"),
    {
        "provider": _KEY,
        "day": Column("DATE", "Every calendar day that has a rate"),
        **_PAIR,
        "as_of": Column("DATE", "The row of fx_provider_rates that holds on this day"),
    },
)
CALENDAR = Table(
    "fx_calendar",
    "The ECB's calendar, up to a month past the newest fixing.",
    ("day",),
    {
        "day": Column("DATE", "Every calendar day"),
        "as_of": Column("DATE", "The last open day up to it"),
    },
)
DAILY = Table(
    "fx_rates_daily",
    "A rate for every calendar day: a fixing carries over the closed days that follow it.",
    ("day", "currency"),
    {
        "day": Column("DATE", "Every calendar day that has a rate"),
        "currency": _CURRENCY,
        "rate": _RATE,
        "usd_per_unit": _USD_PER_UNIT,
        "rate_per_eur": _RATE_PER_EUR,
        "as_of": Column("DATE", "The fixing in force: this day's, or else the last open day's"),
        "provider": _PROVIDER,
    },
)
MONTHLY = Table(
    "fx_rates_monthly",
    "Each month's mean and closing rates, which follow every revision.",
    ("month", "currency"),
    {
        "month": Column("DATE", "The month's first day"),
        "currency": _CURRENCY,
        "avg_rate": Column("DOUBLE", "Mean units per US dollar over the month's fixings"),
        "avg_usd_per_unit": Column("DOUBLE", "Mean US dollars per unit, which is not 1 / avg_rate"),
        "closing_rate": Column("DOUBLE", "Units per US dollar at the month's last stored fixing"),
        "closing_as_of": Column("DATE", "The day of that fixing"),
        "fixings": Column("BIGINT", "How many fixings the means are taken over"),
        "complete": Column("BOOLEAN", "Whether every open day of the month has this currency"),
        "provider": _PROVIDER,
    },
)
CLOSES = Table(
    "fx_closes",
    "The rates that each month was closed on, which revisions leave alone.",
    ("month", "base", "currency", "period"),
    {
        "month": Column("DATE", "The closed month's first day"),
        "base": Column("VARCHAR", "The currency of the books"),
        "currency": _CURRENCY,
        "period": Column("VARCHAR", "closing, or the mean of the month, fiscal quarter or year"),
        "rate": Column("DOUBLE", "Units per unit of the base"),
        "base_per_unit": Column("DOUBLE", "Units of the base per unit; for a mean, not 1 / rate"),
        "fixings": Column("INTEGER", "How many fixings the rate is taken over"),
        "provider": _PROVIDER,
        "closed_at": Column("TIMESTAMP", "When the month was closed"),
        "note": Column("VARCHAR", "Why the rate is not over every fixing of its period"),
    },
)
ENTITY_CLOSES = Table(
    "fx_entity_closes",
    "The closes that name an entity, each beside those of the others.",
    ("entity", *CLOSES.key),
    {"entity": Column("VARCHAR", "The company whose close it is"), **CLOSES.columns},
)
# These have no key of their own, so Postgres has one more column.
RECORD_ID = "record_id"
_RECORD_ID = {RECORD_ID: Column("VARCHAR", "A digest that tells this record from any other")}
_ONLY_NAMED = Column("VARCHAR", "A bank or an import. It is null for a rate per euro")
_DIGITS = "DECIMAL(18,10)"
REVISIONS = Table(
    "fx_revisions",
    "Each change to a stored rate.",
    (RECORD_ID,),
    {
        "as_of": _AS_OF,
        "currency": _CURRENCY,
        "old_rate_per_eur": Column("DECIMAL(18,6)", "Units per euro before the change"),
        "new_rate_per_eur": Column("DECIMAL(18,6)", "And after it"),
        "old_source": Column("VARCHAR", "Where the old rate was read"),
        "new_source": Column("VARCHAR", "Where the new rate was read"),
        "revised_at": Column("TIMESTAMP", "When the rate changed"),
        "provider": _ONLY_NAMED,
        "base": _PAIR["base"],
        "quote": _PAIR["quote"],
        "old_rate": Column(_DIGITS, "A bank's or an imported rate before the change"),
        "new_rate": Column(_DIGITS, "And after it"),
        "old_until": Column("DATE", "An imported rate's last day before the change"),
        "new_until": Column("DATE", "And after it"),
        **_RECORD_ID,
    },
)
ACCEPTANCES = Table(
    "fx_acceptances",
    "Each day or rate that a person has released.",
    (RECORD_ID,),
    {
        "as_of": _AS_OF,
        "reason": Column("VARCHAR", "Why, in that person's words"),
        "rules": Column("VARCHAR", "The rules that it broke"),
        "digest": Column("VARCHAR", "The answer, as in fx_answers"),
        "accepted_at": Column("TIMESTAMP", "When it was released"),
        "currency": Column("VARCHAR", "Null for a whole day"),
        "rate_per_eur": Column("DOUBLE", "An extra currency's rate"),
        "provider": _ONLY_NAMED,
        "rate": Column("DOUBLE", "A bank's or an imported rate"),
        **_RECORD_ID,
    },
)
NO_FIXINGS = Table(
    "fx_no_fixings",
    "The open days on which, as a person recorded, a provider published nothing.",
    (RECORD_ID,),
    {
        "as_of": Column("DATE", "The day without a fixing"),
        "reason": Column("VARCHAR", "How that person knows"),
        "recorded_at": Column("TIMESTAMP", "When it was recorded"),
        "provider": Column("VARCHAR", "The ECB or a bank"),
        **_RECORD_ID,
    },
)
TRAINING_SET = Table(
    "training_set",
    "The rates that a challenger is trained and judged on.",
    ("as_of", "currency"),
    {"as_of": _AS_OF, "currency": _CURRENCY, "rate": Column("DOUBLE", "Units per FX_BASE")},
)
