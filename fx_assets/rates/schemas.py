"""The rules for each asset's frame. Dagster types and checks derive from these."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pandera.pandas as pa
from pandera.errors import SchemaErrors

from fx_assets.providers import ECB, Provider
from fx_assets.rates import tables
from fx_assets.rates.tables import Table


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


def _one_rate(*codes: str) -> pa.Check:
    key = ["as_of", *codes]
    demand = "a day has one rate for a currency"
    return _rule("two_rates", demand, lambda frame: ~frame.duplicated(key, keep=False))


def _fits(provider: Provider) -> pa.Check:
    """The limits are those of a DECIMAL of 18 digits, which holds every real rate."""
    limits = 10.0**-provider.decimals, 10.0 ** (18 - provider.decimals)
    demand = "a rate must be a positive, finite number"
    return _rule("bad_rate", demand, lambda rates: rates.between(*limits, inclusive="left"))


_ONE_RATE = _one_rate("currency")
_HAS_USD = _rule("no_usd", "a fixing must include USD", _has_usd)
_IS_POSITIVE = _rule("bad_rate", "must be positive and finite", lambda x: np.isfinite(x) & (x > 0))
_COLUMN_RULES = {
    "as_of": _rule("closed_day", "the ECB fixes no rates on a closed day", _is_open),
    "base": _rule("bad_base", "rates must be quoted per EUR", lambda base: base.isin(["EUR"])),
    "currency": _rule("bad_code", "a code is three capital letters", _is_code),
    "rate": _IS_POSITIVE,
    "usd_per_unit": _IS_POSITIVE,
    "rate_per_eur": _fits(ECB),
}
_TYPES = {"DATE": "datetime64[ns]", "TIMESTAMP": "datetime64[ns]", "VARCHAR": "object"}


def _schema(
    name: str, table: Table, *rules: pa.Check, by_column: Mapping[str, pa.Check] = _COLUMN_RULES
) -> pa.DataFrameSchema:
    """Without rules for the frame, there are none for its columns either."""
    columns = {
        column: pa.Column(
            _TYPES.get(kind, "float64"),
            by_column.get(column) if rules else None,
            # So that a missing rate fails its rule, under that rule's name.
            nullable=kind not in _TYPES or column == "until",
            description=meaning,
            metadata={"type": kind},
        )
        for column, (kind, meaning) in table.columns.items()
    }
    return pa.DataFrameSchema(
        columns, list(rules), name=name, description=table.description, strict=True
    )


VALIDATED_RATES = _schema(
    "ValidatedRates",
    tables.VALIDATED,
    _ONE_RATE,
    _HAS_USD,
    _rule("future_day", "a day cannot be fixed before it comes", _is_past),
    _rule(
        "bad_euro",
        "a euro costs one euro",
        lambda frame: ~frame["currency"].isin(["EUR"]) | (frame["rate_per_eur"] == 1),
    ),
)
TRAINING_SET = _schema("TrainingSet", tables.TRAINING_SET, _ONE_RATE)


def single_quotes(provider: Provider) -> pa.DataFrameSchema:
    """A rate that breaks one of these rules is never acceptable, but holds no other."""
    columns = {name: tables.RAW.columns[name] for name in ("as_of", "base", "currency")}
    table = tables.RAW._replace(columns=columns | {"rate": tables.RATES.columns["rate"]})
    home = provider.home
    rules = {
        "base": _rule("bad_base", f"rates must be quoted against {home}", lambda x: x.isin([home])),
        "currency": _COLUMN_RULES["currency"],
        "rate": _fits(provider),
    }
    return _schema("SingleQuotes", table, _ONE_RATE, by_column=rules)


def raw(provider: Provider) -> pa.DataFrameSchema:
    return _schema(f"Raw{provider.word.capitalize()}Rates", tables.RAW)


FX_RATES = _schema("FxRates", tables.RATES, _ONE_RATE, _HAS_USD)


def extra_rates(provider: Provider) -> pa.DataFrameSchema:
    return _schema(f"Fx{provider.word.capitalize()}Rates", tables.EXTRA, _ONE_RATE)


def bank_rates(provider: Provider) -> pa.DataFrameSchema:
    name, code = f"Fx{provider.word.capitalize()}Rates", _COLUMN_RULES["currency"]
    rules = {"base": code, "quote": code, "rate": _fits(provider)}
    return _schema(name, tables.PROVIDER_RATES, _one_rate("base", "quote"), by_column=rules)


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
