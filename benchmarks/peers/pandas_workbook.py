"""A workbook converted with pandas, openpyxl and CurrencyConverter. It adds only the amount."""

import sys
from decimal import ROUND_HALF_UP, Decimal

import pandas as pd
from currency_converter import CurrencyConverter

history, source, target = sys.argv[1:]
converter = CurrencyConverter(
    history,
    decimal=True,
    fallback_on_missing_rate=True,
    fallback_on_missing_rate_method="last_known",
)
frame = pd.read_excel(source, engine="openpyxl")
frame["converted"] = [
    float(
        converter.convert(Decimal(str(amount)), code, "USD", day).quantize(
            Decimal("0.01"), ROUND_HALF_UP
        )
    )
    for amount, code, day in zip(
        frame["amount"], frame["currency"], frame["day"].dt.date, strict=True
    )
]
frame.to_excel(target, index=False, engine="openpyxl")
