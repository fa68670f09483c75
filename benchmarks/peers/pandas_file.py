"""A file converted with pandas and CurrencyConverter. It adds only the amount."""

import sys
from decimal import ROUND_HALF_UP, Decimal
from functools import partial

import pandas as pd
from currency_converter import CurrencyConverter

history, source, target, *style = sys.argv[1:]
converter = CurrencyConverter(
    history,
    decimal=True,
    fallback_on_missing_rate=True,
    fallback_on_missing_rate_method="last_known",
)
read, write = {
    "xlsx": (pd.read_excel, partial(pd.DataFrame.to_excel, engine="openpyxl")),
    "csv": (pd.read_csv, pd.DataFrame.to_csv),
    "parquet": (pd.read_parquet, pd.DataFrame.to_parquet),
}[source.rpartition(".")[2]]
day_format = None
if style == ["german"]:
    read = partial(read, sep=";", decimal=",", thousands=".", dtype={"day": str})
    write, day_format = partial(write, sep=";", decimal=","), "%d.%m.%Y"
frame = read(source)
days = pd.to_datetime(frame["day"], format=day_format).dt.date
frame["converted"] = [
    float(
        converter.convert(Decimal(str(amount)), code, "USD", day).quantize(
            Decimal("0.01"), ROUND_HALF_UP
        )
    )
    for amount, code, day in zip(frame["amount"], frame["currency"], days, strict=True)
]
write(frame, target, index=False)
