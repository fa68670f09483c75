"""The shape of each asset's frame, declared once. Dagster types and checks derive from these."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pandera.pandas as pa
from pandera.errors import SchemaErrors

from fx_assets.rates.providers import ECB

# These are the limits of DECIMAL(18, 6), which holds every rate that the ECB has published.
SMALLEST, LARGEST = 10.0**-ECB.decimals, 1e12


def _is_code(codes: pd.Series) -> pd.Series:
    return codes.isin([code for code in codes.unique() if re.fullmatch("[A-Z]{3}", str(code))])


def _is_open(days: pd.Series) -> pd.Series:
    return days.isin([day for day in days.drop_duplicates() if ECB.is_open(day.date())])


def _is_past(frame: pd.DataFrame) -> pd.Series:
    # Changing the zone is slow, and the rows of one fetch share their time.
    positions, moments = pd.factorize(frame["fetched_at"], use_na_sentinel=False)
    local = pd.DatetimeIndex(moments, tz="UTC").tz_convert(ECB.zone).tz_localize(None)
    return frame["as_of"].le(local.to_numpy()[positions])


def _has_usd(frame: pd.DataFrame) -> pd.Series:
    # Only a day's first row fails, so that a day without USD is reported once.
    with_usd = frame["as_of"].isin(frame["as_of"][frame["currency"].isin(["USD"])])
    return with_usd | frame["as_of"].duplicated()


def _rule(name: str, demand: str, test: Callable[[Any], object]) -> pa.Check:
    return pa.Check(test, name=name, description=demand, ignore_na=False)


def _positive(description: str) -> pa.Column:
    finite = _rule("bad_rate", "must be positive and finite", lambda x: np.isfinite(x) & (x > 0))
    return pa.Column(float, finite, nullable=True, description=description)


def _text(description: str, *rules: pa.Check) -> pa.Column:
    return pa.Column(object, list(rules), description=description)


_ONE_RATE = _rule(
    "two_rates",
    "a day has one rate for a currency",
    lambda frame: ~frame.duplicated(["as_of", "currency"], keep=False),
)
_HAS_USD = _rule("no_usd", "a fixing must include USD", _has_usd)
_AS_OF = pa.Column(
    "datetime64[ns]",
    _rule("closed_day", "the ECB fixes no rates on a closed day", _is_open),
    description="The day of the fixing",
)
_CURRENCY = _text("ISO 4217 code", _rule("bad_code", "a code is three capital letters", _is_code))
_SOURCE = _text("bundled, frankfurter, ecb or file")
_FETCHED_AT = pa.Column("datetime64[ns]", description="When the source was read, in UTC")
_LOADED_AT = pa.Column("datetime64[ns]", description="When the value last changed, in UTC")
_RATE_PER_EUR = pa.Column(
    float,
    _rule(
        "bad_rate",
        "a rate must be a positive, finite number",
        lambda rates: rates.between(SMALLEST, LARGEST, inclusive="left"),
    ),
    # So that a missing rate fails the rule above, under its name.
    nullable=True,
    description="Units per euro: the ECB's own digits",
)

RAW_RATES = pa.DataFrameSchema(
    {
        "as_of": pa.Column("datetime64[ns]", description="The date that the source gave the row"),
        "base": _text("The base, as the source wrote it"),
        "currency": _text("The code, as the source wrote it"),
        "quote": _text("The rate, as the source wrote it"),
        "source": _SOURCE,
        "fetched_at": _FETCHED_AT,
    },
    name="RawRates",
    description="What the source said, bad values too.",
    strict=True,
)

VALIDATED_RATES = pa.DataFrameSchema(
    {
        "as_of": _AS_OF,
        "base": _text(
            "Always EUR",
            _rule("bad_base", "rates must be quoted per EUR", lambda base: base.isin(["EUR"])),
        ),
        "currency": _CURRENCY,
        "rate_per_eur": _RATE_PER_EUR,
        "source": _SOURCE,
        "fetched_at": _FETCHED_AT,
    },
    checks=[
        _ONE_RATE,
        _HAS_USD,
        _rule("future_day", "a day cannot be fixed before it comes", _is_past),
        _rule(
            "bad_euro",
            "a euro costs one euro",
            lambda frame: ~frame["currency"].isin(["EUR"]) | (frame["rate_per_eur"] == 1),
        ),
    ],
    name="ValidatedRates",
    description="Quotes per euro. A day that breaks one of these rules is never acceptable.",
    strict=True,
)

FX_RATES = pa.DataFrameSchema(
    {
        "as_of": _AS_OF,
        "currency": _CURRENCY,
        "rate": _positive("Units per US dollar, unrounded"),
        "usd_per_unit": _positive("US dollars per unit, unrounded"),
        "rate_per_eur": _RATE_PER_EUR,
        "source": _SOURCE,
        "loaded_at": _LOADED_AT,
    },
    checks=[_ONE_RATE, _HAS_USD],
    name="FxRates",
    description="One row for each fixing and currency, USD and EUR included.",
    strict=True,
)

RAW_EXTRA_RATES = pa.DataFrameSchema(
    {**RAW_RATES.columns, "source": _text("frankfurter-bdi")},
    name="RawExtraRates",
    description=RAW_RATES.description,
    strict=True,
)

EXTRA_QUOTES = pa.DataFrameSchema(
    {name: VALIDATED_RATES.columns[name] for name in ("base", "currency", "rate_per_eur")}
    | {"as_of": pa.Column("datetime64[ns]")},
    checks=[_ONE_RATE],
    name="ExtraQuotes",
    description="Quotes per euro. A rate that breaks one of these rules is never acceptable.",
    strict=True,
)

FX_EXTRA_RATES = pa.DataFrameSchema(
    {
        "as_of": _AS_OF,
        "currency": _CURRENCY,
        "rate_per_eur": pa.Column(
            float, _RATE_PER_EUR.checks, description="Units per euro: the provider's own digits"
        ),
        "provider": _text("BDI, for Banca d'Italia"),
        "loaded_at": _LOADED_AT,
    },
    checks=[_ONE_RATE],
    name="FxExtraRates",
    description="One row for each fixing and extra currency. The rates are indicative.",
    strict=True,
)

TRAINING_SET = pa.DataFrameSchema(
    {"as_of": _AS_OF, "currency": _CURRENCY, "rate": _positive("Units per FX_BASE")},
    checks=[_ONE_RATE],
    name="TrainingSet",
    description="The rates that a challenger is trained and judged on.",
    strict=True,
)


def violations(schema: pa.DataFrameSchema, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame's rows that break a rule, with its name in `rule` and its demand in `detail`."""
    broken = [frame.iloc[:0].assign(rule="", detail="")]
    try:
        schema.validate(frame, lazy=True, inplace=True)
    except SchemaErrors as errors:
        for error in errors.schema_errors:
            if not isinstance(error.check, pa.Check):
                raise
            rows = frame[~error.check_output]
            broken.append(rows.assign(rule=error.check.name, detail=error.check.description))
    return pd.concat(broken)
