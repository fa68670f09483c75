"""Rates in the shape that the model reads."""

import pandas as pd


def wide(rates: pd.DataFrame) -> pd.DataFrame:
    """A row for each fixing and a column for each currency."""
    return rates.pivot(index="as_of", columns="currency", values="rate")
